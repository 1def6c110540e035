"""The laws that every mergeable model obeys. `check_laws` names the one that fails."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from redraft.algebra.batch import Batch, as_rows
from redraft.algebra.monoid import Monoid

Part = tuple[Sequence[Any], Sequence[Any]]  # records and their labels


def check_laws(empty: Monoid, first: Part, second: Part, third: Part) -> None:
    """Check a model on three consecutive parts of a stream, any of which may be empty."""
    records, labels = [*first[0], *second[0], *third[0]], [*first[1], *second[1], *third[1]]
    a = _teach(empty.empty(), first, 0)
    b = _teach(empty.empty(), second, len(first[0]))
    c = _teach(empty.empty(), third, len(first[0]) + len(second[0]))
    before = [model.to_bytes() for model in (a, b, c)]

    assert_same(empty.empty() + a, a, "left identity")
    assert_same(a + empty.empty(), a, "right identity")
    merged = (a + b) + c
    assert_same(merged, a + (b + c), "associativity")
    if not empty.approximate:
        assert_same(merged, _teach(empty.empty(), (records, labels), 0), "homomorphism")
        assert_same(_teach(a.copy(), second, len(first[0])), a + b, "learning in place")

    loaded = type(empty).from_bytes(merged.to_bytes())
    assert loaded.to_bytes() == merged.to_bytes(), "save and load"
    for model in merged, loaded, empty.empty() + a, a + empty.empty(), a.copy():
        _teach(model, (records, labels), len(records))
    assert loaded.to_bytes() == merged.to_bytes(), "learning after a load"
    assert [model.to_bytes() for model in (a, b, c)] == before, "a + b changes neither side"
    if empty.publishes:
        _check_stream(empty, empty.empty().batch(as_rows(records), labels, 0), len(first[0]))


def _teach(model: Monoid, part: Part, start: int) -> Monoid:
    return model.take_in(model.batch(as_rows(part[0]), part[1], start))


def _check_stream(empty: Monoid, batch: Batch, cut: int) -> None:
    """What the daemon relies on, to the last bit: batch sizes, restarts and mere questions change nothing."""
    batch = batch._replace(learn=batch.learn & (batch.seq % 5 != 3))
    whole, resumed, unasked = empty.empty(), empty.empty(), empty.empty()
    answers = whole.run(batch)
    early = resumed.run(batch.cut(0, cut))
    resumed = type(empty).from_bytes(resumed.to_bytes())
    late = resumed.run(batch.cut(cut, batch.size))
    assert len(answers) == batch.size, "one answer for each record"
    both = empty.join([answers, early, late])
    assert_same(both[: batch.size], both[batch.size :], "cutting a stream", tolerance=0)
    assert resumed.to_bytes() == whole.to_bytes(), "the state after cutting a stream"
    unasked.run(batch.learned())
    assert unasked.to_bytes() == whole.to_bytes(), "answering changes nothing"


def assert_same(a: Any, b: Any, law: str = "equality", tolerance: float = 1e-7) -> None:
    """Models, or their parts, are equal but for rounding."""
    if isinstance(a, Monoid):
        assert (a.kind, a.options, a.classes) == (b.kind, b.options, b.classes), law
        assert_same(a.canonical(), b.canonical(), law, tolerance)
    elif isinstance(a, msgspec.Struct):
        assert_same(msgspec.structs.asdict(a), msgspec.structs.asdict(b), law, tolerance)
    elif isinstance(a, Mapping):
        assert a.keys() == b.keys(), f"{law}: {list(a)} != {list(b)}"
        for key in a:
            assert_same(a[key], b[key], f"{law}, {key}", tolerance)
    elif isinstance(a, list | tuple):
        assert len(a) == len(b), f"{law}: {len(a)} items != {len(b)}"
        for ours, theirs in zip(a, b, strict=True):
            assert_same(ours, theirs, law, tolerance)
    elif isinstance(a, float) or (isinstance(a, np.ndarray) and a.dtype.kind == "f"):
        assert np.shape(a) == np.shape(b), f"{law}: shape {np.shape(a)} != {np.shape(b)}"
        assert np.allclose(a, b, tolerance, tolerance, equal_nan=True), f"{law}: {a} != {b}"
    else:
        assert np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b, f"{law}: {a} != {b}"
