"""The store against the definition, and past the point where it is exact."""

import random

import numpy as np
import pytest

from redraft.errors import RedraftError
from redraft.features.records import from_records
from redraft.history.derived import without_derived
from redraft.history.entities import plan_for
from redraft.history.panes import PANES_PER_WINDOW
from redraft.history.plan import EXACT
from redraft.history.store import EXPORTED, Store, opened
from redraft.history.stream import peek, push
from redraft.rules import parse
from redraft.rules.spelling import DERIVED
from redraft.rules.tree import Field
from tests.history import reference
from tests.history.reference import HOUR, WINDOWS, Seen


def plan_of(*windows):
    return plan_for([parse(f"{window} > 0") for window in windows])


def values_in(rows):
    records = map(rows.record, range(rows.size))
    return [{name[1:]: value for name, value in one.items() if name[0] == DERIVED} for one in records]


def pushed(store, plan, records, times, labels=None, seq=1, tenant=0):
    classes = np.array(
        [-1 if label is None else label for label in labels or [None] * len(records)], np.int64
    )
    return push(store, plan, tenant, from_records(records), np.array(times, np.int64), classes, seq)


def reopened(store, saved):
    pages = list(store.pages())
    saved[:] = [saved[number] if page is None else page.copy() for number, page in enumerate(pages)]
    copy = Store()
    copy.clocks = store.clocks.copy()
    for number, page in enumerate(saved):
        copy.place(number, page)
    copy.reopen()
    return copy


@pytest.mark.parametrize(("seed", "disorder"), [(0, 0), (1, 0), (2, 3), (3, 40)])
def test_every_function_is_its_definition_across_cuts_and_copies(seed, disorder):
    draw, plan, store, saved, found = random.Random(seed), plan_of(*WINDOWS), Store(), [], []
    stream = [
        Seen(time, reference.payment(draw), draw.choice([None, False, True]))
        for time in reference.times(draw, 400, disorder)
    ]
    while batch := stream[len(found) : len(found) + draw.randint(1, 40)]:
        columns = zip(*((one.fields, one.time, one.label) for one in batch), strict=True)
        found += values_in(pushed(store, plan, *map(list, columns), seq=1 + len(found)))
        if (upheaval := draw.random()) < 0.3:
            store = reopened(store, saved)
        elif upheaval < 0.5:
            history = opened(store.export(0)[0])
            store.erase(0)
            store.adopt(0, history)
        elif upheaval < 0.7:
            assert not store.trim(2**30).any()
    assert found == [reference.windows(stream[:at], one) for at, one in enumerate(stream)]


@pytest.mark.parametrize("named", [[], ["total"]])
def test_amounts_are_found_in_each_record_and_have_their_definitions_values(named):
    draw, store, found = random.Random(0), Store(), []
    plan = plan_for([], ["card"], named, skipped=["fee"])
    ranked = ["TX amount", "total", "unitPrice", "bytes_in"]
    stream = []
    for number in range(150):
        names = draw.sample([*ranked, "age", "price_id", "fee.amount"], draw.randint(0, 7))
        fields = {"card": draw.randrange(3)} | {name: draw.randint(1, 99) for name in names}
        stream.append(Seen(10**12 + number * 9 * HOUR, fields))
    while batch := stream[len(found) : len(found) + draw.randint(1, 9)]:
        records, times = [one.fields for one in batch], [one.time for one in batch]
        found += values_in(pushed(store, plan, records, times, seq=1 + len(found)))

    earlier = []
    for now, values in zip(stream, found, strict=True):
        others = [name for name in ranked if name in now.fields and name not in named][: 3 - len(named)]
        expected, own = (
            {},
            {name: now.fields[name] for name in ("card", *named, *others) if name in now.fields},
        )
        for name in *named, *others:
            field, key = Field(name), "by card within"
            mean = reference.window(earlier, now, "mean", name, ["card"], 30 * 24 * HOUR, None)
            most = reference.window(earlier, now, "max", name, ["card"], 7 * 24 * HOUR, None)
            usual, peak = f"mean({field} {key} 30d)", f"max({field} {key} 7d)"
            expected |= {usual: mean, peak: most, f"{peak} / {usual}": most and most / mean}
            expected[f"{field} / {usual}"] = mean and name in own and own[name] / mean
        assert {name: value for name, value in values.items() if "mean" in name or "max" in name} == {
            name: value for name, value in expected.items() if value
        }
        earlier.append(Seen(now.time, own))


def test_an_export_over_its_limit_has_the_latest_keys_and_counts_the_others():
    plan, store, copy, size = plan_of("count(by card within 1h)"), Store(), Store(), 5000
    cards, times = [{"card": card} for card in range(size)], np.full(size, 10**12)
    pushed(store, plan, cards, times)
    data, left_out = store.export(0, 100_000)
    copy.adopt(0, history := opened(data))
    assert 99_900 < history.words.nbytes <= 100_000
    counts = peek(copy, plan, 0, from_records(cards), times).numbers(plan.names[0])
    assert counts.tolist() == [0] * left_out + [1] * (size - left_out)


def test_a_busy_key_is_exact_up_to_the_limit_and_then_lacks_one_pane_at_most():
    streak, age = "positive_streak(by card within 1h)", "positive_streak_age(by card within 1h)"
    names = [f"{function} by card within 1h)" for function in ("sum(x", "max(x", "distinct(x")]
    plan, size = (
        plan_of(
            streak, age, "count(by card within 1h)", "positives(by card within 1h)", "since(by card)", *names
        ),
        30_000,
    )
    times = 10**12 + 500 * np.arange(size)
    times[-1500:] += 10_000 * np.arange(1500)  # it calms down
    rows = pushed(Store(), plan, [{"card": 1, "x": x} for x in range(size)], times, [True] * size)
    count, positives, since, total, most, distinct = (
        rows.numbers(DERIVED + name)
        for name in ("count(by card within 1h)", "positives(by card within 1h)", "since(by card)", *names)
    )
    at = np.arange(size)
    true, least = (
        at - np.searchsorted(times, times - span) for span in (HOUR, HOUR - HOUR // PANES_PER_WINDOW)
    )
    assert ((least <= count) & (count <= true)).all()
    assert (count < true).any()
    for calm in slice(EXACT + 1), slice(-500, None):
        assert np.array_equal(count[calm], true[calm])
        assert np.array_equal(distinct[calm], true[calm])
    assert np.array_equal(positives, count)
    assert np.array_equal(rows.numbers(DERIVED + streak), count)
    assert np.array_equal(rows.numbers(DERIVED + age)[1:], (times - times[at - count.astype(int)])[1:] / 1000)
    assert np.array_equal(total, count * (2 * at - count - 1) / 2)
    assert np.array_equal(most[1:], at[:-1])
    assert np.array_equal(since[1:], np.diff(times) / 1000)
    assert (abs(distinct - count) <= 0.12 * count).all()


def test_a_trim_takes_the_oldest_keys_of_the_largest_tenant_and_counts_them():
    plan, store, size = plan_of("count(by card within 1h)"), Store(), 50_000
    cards, times = [{"card": card} for card in range(size)], np.full(size, 10**12)
    pushed(store, plan, cards[:100], times[:100], tenant=1)
    pushed(store, plan, cards, times)
    limit = store.size // 2
    evicted = store.trim(limit)
    counts = [
        peek(store, plan, tenant, from_records(cards), times).numbers(plan.names[0]) for tenant in (0, 1)
    ]
    assert store.size <= 1.1 * limit
    assert counts[0].tolist() == [0] * evicted[0] + [1] * (size - evicted[0])
    assert (evicted[1], counts[1].sum()) == (0, 100)


def test_a_store_of_many_pages_shrinks_grows_and_is_copied():
    plan, store, saved, size = plan_of("count(by card within 1h)"), Store(), [], 150_000
    cards, times = from_records([{"card": card} for card in range(size)]), np.full(size, 10**12)
    for turn, limit in enumerate([2**20, 2**23, 2**30]):
        push(store, plan, 0, cards, times, np.full(size, -1), 1 + turn * size)
        reopened(store, saved)
        store.trim(limit)
        counts = [
            peek(one, plan, 0, cards, times).numbers(plan.names[0]) for one in (store, reopened(store, saved))
        ]
        assert np.array_equal(*counts)
    assert set(counts[0]) == {1, 2, 3}


def test_idle_keys_take_no_memory_and_an_erased_tenant_leaves_nothing():
    plan, store = plan_of("sum(x by card within 1h)"), Store()
    for day in range(40):
        cards = [{"card": 2000 * day + card, "x": 1234.5} for card in range(2000)]
        pushed(store, plan, cards, [10**12 + day * 24 * HOUR] * 2000, seq=1 + 2000 * day)
    assert store.size < 1_000_000
    pushed(store, plan, [{"card": 1, "x": 1}], [10**12], tenant=1)
    store.erase(0)
    assert all(1234.5 not in page.view(float) for page in store.pages())


@pytest.mark.parametrize(("word", "value"), [(3, 2**60), (3, 0), (4, 2**16 * 9 + 2**32), (4, 2**16 + 2**33)])
def test_an_export_with_impossible_lengths_is_refused(word, value):
    pushed(store := Store(), plan_of("since(by card)"), [{"card": 1}], [10**12])
    history = opened(store.export(0)[0])
    history.words[word] = value
    with pytest.raises(RedraftError, match="impossible length"):
        opened(EXPORTED.dump(history))


def test_a_field_cannot_pose_as_a_window():
    rows = without_derived(from_records([{DERIVED + "since(by card)": 1, "note": DERIVED}]))
    assert rows.record(0) == {"note": DERIVED}
