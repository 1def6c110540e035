"""One row of numbers per tenant, in an array that kernels update in place."""

from heapq import heappop, heappush
from typing import Any, TypeAlias

import numpy as np

from redraft.compiled import Array
from redraftd.config.model import MAX_CHALLENGERS
from redraftd.engine.events import Label

TenantNumbers: TypeAlias = Array  # rows of the table
Counts: TypeAlias = Array  # int64, one for each of some tenants
TenantTable: TypeAlias = Array  # of TENANT
TenantRow: TypeAlias = Any  # one item of it, as a kernel sees it
VerdictTable: TypeAlias = Array  # uint8 (records, VERDICTS): a class, or NO_VERDICT
CostTable: TypeAlias = Array  # float64 (records, 2): of a false positive and of a false negative

# The verdicts on a record: the one that was published as the prediction, the frozen rule's, the revised
# rule's, and then each learner's, the main model first.
DECIDED, BASELINE, REVISED, MODEL = range(4)
LEARNERS = 1 + MAX_CHALLENGERS
VERDICTS = MODEL + LEARNERS
NO_VERDICT = 255  # MAX_CLASSES leaves this byte free

ASIDE, PARKED = -2, -3  # in place of a slot

# What is counted for each verdict.
SCORES = "labelled", "mistakes", "true_positives", "false_positives", "false_negatives", "cost"
LABELLED, MISTAKES, TRUE_POSITIVES, FALSE_POSITIVES, FALSE_NEGATIVES, COST = range(6)

# A remembered record stands in one of its tenant's two queues.
WAITING, SETTLED = range(2)

COUNTERS = (
    "records",
    "revisions",
    "assumed",
    "censored",
    "expired",
    "overflowed",
    "unmatched",
    "repeats",
    "corrected",
    "fallbacks",
    "evicted",
    "flags",
    "held_back",
)

DELAY_BINS = 56  # half an octave each, which reaches 200 million events
CURVE_POINTS = 24  # a curve has half as many or more, which shows its bends

TENANT = np.dtype(
    [
        ("seq", np.int64),
        ("latest", np.int64),  # the highest event time that was not in the future
        ("seen_at", np.int64),  # the clock at its last record
        ("group", np.int32),  # its configuration
        ("first", np.int32, 2),  # the ends and the length of each queue in the record index
        ("last", np.int32, 2),
        ("queued", np.int32, 2),
        ("early", np.int32),  # labels that wait for their records
        ("timed", np.bool_),  # `latest` comes from times that its records stated
        ("noticed", np.int32),  # a bit for each notice that named it since its task started
        ("frozen", np.bool_),  # it predicts and counts, but does not learn
        ("paused", np.bool_),  # likewise, but for lack of memory
        ("pinned", np.bool_),  # its main model was set by a command, not by the file
        ("unsaved", np.bool_),  # changed since the last snapshot
        ("unpublished", np.bool_),  # changed since its last message on the mistakes topic
        ("revision", np.int64),
        ("learned", np.int64),  # records, by the main model
        ("grew_at", np.int64),  # what it had learned when its models last grew
        ("earlier_mistakes", np.int64),  # of the main models before this one
        ("saved_bytes", np.int64),
        ("scorecard_records", np.int64),  # since its scorecards began
        *((name, np.int64) for name in COUNTERS),
        ("recent", np.float64, 2),  # moving averages of the error of DECIDED and BASELINE
        ("slots", np.int32, LEARNERS),  # of its models, in their pools
        # join/frontier.py:
        ("passed", np.int32),  # the last waiting record that learning has gone past, or 0
        ("burst", np.int32),
        ("behind", np.bool_),
        # metrics/guard.py:
        ("fallback", np.uint8),
        ("guarded_since", np.int64),  # earlier records got their verdicts from another model
        ("guard_records", np.int64),
        ("guard_labels", np.int64),
        ("evidence", np.float64),
        ("evidence_variance", np.float64),
        ("leap_allowance", np.float64),  # the cost that a leap in flags may still risk
        ("averages", np.float64, 7),
        # join/label_feed.py, by whether the frozen rule flags a record, and then by class:
        ("feed_records", np.float64, 2),
        ("feed_labels", np.float64, (2, 2)),
        ("feed_halved_at", np.int64),
        ("last_labelled", np.int64, 2),  # the seq of the newest record with a label of each class
        ("slower_at", np.int64),  # its seq when a label last came later than any before
        ("unanswered", np.int64),  # records that fell due after the newest labelled one
        ("many_classes", np.bool_),
        ("missed_delays", np.float64, 2),  # of the labels of unflagged records, summed in bins
        ("delays", np.float64, (2, DELAY_BINS)),
        # join/sampling.py and metrics/confusion.py:
        ("sampled_until", np.int64),  # in its own time; 0 if its records were never sampled
        ("sample_one_in", np.int64),
        ("lent_flags", np.int64, (VERDICTS, 2)),
        ("lent_costs", np.float64, 2),
        ("settled_flags", np.int64, 2),  # flagged records that wait no longer, by label
        # metrics/curve.py:
        ("curve_points", np.int32),
        ("curve_halvings", np.int32),
        ("curve", np.float32, (CURVE_POINTS, 5)),
        # For each challenger, the mistakes of BASELINE and of MODEL on the same records; NaN if unknown.
        ("beside", np.float64, (LEARNERS, 2)),
        ("scores", np.float64, (VERDICTS, len(SCORES))),
    ],
    align=True,
)


class Tenants:
    def __init__(self) -> None:
        self.table = np.zeros(0, TENANT)
        self.names: list[str] = []  # "" where a tenant was deleted
        self.numbers: dict[str, int] = {}
        self.classes: dict[int, list[Label]] = {}  # those after false and true, for tenants that have any
        self._vacant: list[int] = []  # a heap

    def add(self, name: str) -> int:
        """Take the lowest vacant row. Journals hold these numbers, so a restored table must choose alike."""
        number = heappop(self._vacant) if self._vacant else len(self.names)
        self.reserve(number + 1)
        self.names[number], self.numbers[name], self.table["unsaved"][number] = name, number, True
        return number

    def reserve(self, rows: int) -> None:
        self.table = grown(self.table, rows)
        self.names += [""] * (rows - len(self.names))

    def reopen(self) -> None:
        """After stored rows were put back."""
        self._vacant = [number for number, name in enumerate(self.names) if not name]

    def remove(self, number: int) -> None:
        del self.numbers[self.names[number]]
        self.names[number] = ""
        self.classes.pop(number, None)
        self.table[number] = np.zeros((), TENANT)
        self.table["unsaved"][number] = True
        heappush(self._vacant, number)

    @property
    def used(self) -> TenantTable:
        return self.table[: len(self.names)]


def infer_beside(rows: TenantTable) -> None:
    """For counts that were stored without it. It is known where a challenger was scored on every record."""
    labelled, rivals = rows["scores"][:, MODEL:, LABELLED, None], rows["scores"][:, None, [BASELINE, MODEL]]
    known = np.where(labelled == rivals[..., LABELLED], rivals[..., MISTAKES], np.nan)
    rows["beside"] = np.where(labelled == 0, 0, known)


def grown(array: Array, length: int) -> Array:
    """`array` with room for `length` items; the new ones are zero. Nobody may hold a view of it."""
    if length > len(array):
        # In place, so that the allocator can move a large array's pages without copying them.
        array.resize(max(length, len(array) + len(array) // 16 + 16), refcheck=False)
    return array
