"""The windows that Redraft derives by itself, for keys such as a card or a terminal."""

from collections.abc import Sequence

from redraft.history.plan import Plan, placeholder
from redraft.rules import tree as t
from redraft.rules import windows

MAX_MEASURES = 3  # each adds a series to every key
USUAL = "30d"  # the length over which a key's habits show
RECENT = "7d"  # over which an outlier is remembered, since its label may take that long
BURSTS = "1h", "1d"
# Labels come hours or weeks late, and a window has only those that came before it ends.
LABELLED = "3d", "14d", USUAL


def plan_for(
    rules: Sequence[t.Rule],
    entities: Sequence[str] = (),
    measures: Sequence[str] = (),
    skipped: Sequence[str] = (),
) -> Plan | None:
    """The windows of some rules, and those of each entity, with its habits in the numeric `measures`.

    Further measures are found in each record, among the fields that are not `skipped`.
    """
    wanted = [window for rule in rules for window in windows(rule)]
    ratios: list[tuple[t.Operand, t.Window]] = []
    named = [name for name in dict.fromkeys(measures) if name not in entities][:MAX_MEASURES]
    unnamed = max(MAX_MEASURES - len(named), 1) if entities else 0
    subjects = [*map(t.Field, named), *map(placeholder, range(unnamed))]
    # A field whose series a rule keeps is not found as well, or each of its events would be added twice.
    kept = [one.subject.name for one in wanted if isinstance(one.subject, t.Field)]
    for entity in entities:
        key = (t.Field(entity),)
        wanted += [t.window("count", None, key, within) for within in (*BURSTS, USUAL)]
        wanted += [t.window("since", None, key, USUAL), t.window("positives", None, key, LABELLED[1])]
        wanted += [t.window(name, None, key, USUAL) for name in ("positive_streak", "positive_streak_age")]
        wanted += [t.window("positive_rate", None, key, within) for within in LABELLED]
        wanted += [t.window("distinct", t.Field(other), key, "1d") for other in entities if other != entity]
        for subject in subjects:
            mean, peak = t.window("mean", subject, key, USUAL), t.window("max", subject, key, RECENT)
            wanted += mean, peak
            ratios += (subject, mean), (peak, mean)
    return Plan(wanted, ratios, unnamed, [*skipped, *entities, *named, *kept]) if wanted else None
