"""Windows by their definition, over a plain list of the earlier records."""

import math
from dataclasses import dataclass

HOUR = 3_600_000


@dataclass
class Seen:
    time: int
    fields: dict
    label: bool | None = None


# Each window's function, value, keys, length and condition.
WINDOWS = {
    "count(by card within 1h)": ("count", None, ["card"], HOUR, None),
    "count(by card within 60m)": ("count", None, ["card"], HOUR, None),
    "count(by card, shop within 2d)": ("count", None, ["card", "shop"], 48 * HOUR, None),
    "count(by card within 5h where amount < 20)": ("count", None, ["card"], 5 * HOUR, 20),
    "sum(amount by card within 24h)": ("sum", "amount", ["card"], 24 * HOUR, None),
    "mean(amount by card within 3h)": ("mean", "amount", ["card"], 3 * HOUR, None),
    "min(amount by shop within 3h)": ("min", "amount", ["shop"], 3 * HOUR, None),
    "max(amount by shop within 9h where amount < 50)": ("max", "amount", ["shop"], 9 * HOUR, 50),
    "distinct(shop by card within 9h)": ("distinct", "shop", ["card"], 9 * HOUR, None),
    "since(by card)": ("since", None, ["card"], math.inf, None),
    "since(by shop within 2h)": ("since", None, ["shop"], 2 * HOUR, None),
    "since(by shop where amount < 5)": ("since", None, ["shop"], math.inf, 5),
    "positives(by shop within 12h)": ("positives", None, ["shop"], 12 * HOUR, None),
    "positive_streak(by shop within 12h)": ("positive_streak", None, ["shop"], 12 * HOUR, None),
    "positive_streak_age(by shop within 12h)": ("positive_streak_age", None, ["shop"], 12 * HOUR, None),
    "positive_rate(by card within 2d)": ("positive_rate", None, ["card"], 48 * HOUR, None),
}
# It always fires, so every prediction holds every window.
EVERY_WINDOW = " or ".join(["absent is null", *(f"{text} < 0" for text in WINDOWS)])


def window(earlier, now, function, subject, keys, within, below):
    if any(key not in now.fields for key in keys):
        return None
    found = [
        one
        for one in earlier
        if 0 <= now.time - one.time <= within
        and all(str(one.fields.get(key)) == str(now.fields[key]) for key in keys)
        and (below is None or one.fields.get("amount", below) < below)
    ]
    values = [one.fields[subject] for one in found if subject in one.fields]
    labelled = [one for one in sorted(found, key=lambda one: one.time) if one.label is not None]
    labels = [one.label for one in labelled]
    streak = [*reversed(labels), False].index(False)
    return {
        "count": lambda: len(found),
        "sum": lambda: sum(values),
        "mean": lambda: sum(values) / len(values) if values else None,
        "min": lambda: min(values, default=None),
        "max": lambda: max(values, default=None),
        "distinct": lambda: len(set(map(str, values))),
        "since": lambda: min(((now.time - one.time) / 1000 for one in found), default=None),
        "positives": lambda: sum(labels),
        "positive_streak": lambda: streak,
        "positive_streak_age": lambda: (now.time - labelled[-streak].time) / 1000 if streak else None,
        "positive_rate": lambda: sum(labels) / len(labels) if labels else None,
    }[function]()


def windows(earlier, now):
    """Those that are not missing."""
    found = {text: window(earlier, now, *definition) for text, definition in WINDOWS.items()}
    return {text: value for text, value in found.items() if value is not None}


def payment(draw):
    """Amounts are quarters, whose sums are exact in any order."""
    shop = draw.randrange(5)
    fields = {
        "card": f"c{int(draw.expovariate(0.2))}",
        "shop": draw.choice([shop, str(shop)]),
        "amount": draw.randrange(400) / 4,
    }
    return {name: value for name, value in fields.items() if draw.random() < 0.95}


def times(draw, count, disorder=0, start=1_700_000_000_000):
    """With ties, with gaps of exactly a window's length, and with pauses in which keys expire."""
    now = start
    for _ in range(count):
        now += draw.choices([0, 1, HOUR // 6, HOUR, 80 * HOUR], [20, 5, 60, 10, 0.5])[0]
        yield now - draw.randrange(disorder + 1) * HOUR // 2


def payments_and_labels(draw, count, disorder=0, label_topic=True):
    """Two tenants' messages, with repeats, late labels and corrections; and each record's windows."""
    messages, expected, records, earlier = [], {}, [], {"a": [], "b": []}
    for id, time in enumerate(times(draw, count, disorder)):
        tenant, seen = draw.choice("aaab"), Seen(time, payment(draw), draw.choice([None, None, False, True]))
        expected[tenant, id] = windows(earlier[tenant], seen)
        earlier[tenant].append(seen)
        sent = {"tenant": tenant, "id": id, "time": time, "features": seen.fields}
        records.append((sent, seen, {seen.label}))
        messages.append(("instances", sent | {"label": seen.label}))
        sent, seen, given = draw.choice(records[-20:])
        if (chance := draw.random()) < 0.1:
            messages.append(("instances", sent))
        elif chance < 0.5 and (label := draw.random() < 0.5) not in given:
            given.add(label)
            seen.label = label
            on_copy = (
                chance < 0.3 or not label_topic
            )  # of the record, so that it comes within a batch of records
            about = sent if on_copy else {"tenant": sent["tenant"], "id": sent["id"]}
            messages.append(("instances" if on_copy else "labels", about | {"label": label}))
    return messages, expected
