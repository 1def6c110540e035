"""A saved model outlives changes to the code, and no bytes with a valid checksum can harm a kernel."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

import redraft
from redraft.errors import RedraftError
from redraft.features.rows import hash_texts
from redraft.revision.default.encoding.keys import key_of
from redraft.rules import parse, tree
from redraft.storage import pack, unpack
from tests.released.files import read
from tests.reviser.streams import Run, flipped, holds, payments

RULE = 'amount / attempts > 200 and not verified or country in ["BR", "NG"] and attempts > 5'
TRUTH = 'amount / attempts > 120 and not verified or device == "new" and age < 30'
FULL = bool(os.environ.get("FULL_TESTS"))


def stream(count, seed):
    rows = payments(count, seed)
    return rows, flipped(holds(TRUTH, rows), 0.03, seed)


@pytest.fixture(scope="module")
def saved():
    run = Run(RULE)
    run.play(*stream(1500, 0))
    assert "amount / attempts > 120" in run.facts()["rule"]
    return run.saved()


def reopened(saved, rule=RULE):
    run = Run(rule, explain=True)
    run.slots[0] = run.pool.add(saved)
    return run


def column(model, part, name):
    """One column of an unpacked model, read by its schema alone. Writing to it changes the model."""
    size, columns = model["schema"][part]
    (kind, *shape), at = columns[name][0].split("x"), columns[name][1]
    rows = model["parts"][part] = bytearray(model["parts"][part])
    row = np.dtype(
        {"names": ["c"], "formats": [(kind, (*map(int, shape),))], "offsets": [at], "itemsize": size}
    )
    return np.frombuffer(rows, row)["c"]


def test_columns_are_found_by_name_and_a_new_one_starts_from_its_default(saved):
    older = unpack(saved)
    size, columns = older["schema"]["stream"]
    columns = {name: (kind, at + 8) for name, (kind, at) in columns.items() if name != "cost"}
    older["schema"]["stream"] = size + 8, columns | {"retired": ("<i8", 0)}
    column(older, "rule", "fixes")[:] = 77
    older["parts"]["stream"] = b"\xff" * 8 + older["parts"]["stream"][:24] + b"\xff" * 16 + bytes(size - 40)
    model = unpack(reopened(pack(1, older)).saved())
    assert column(model, "stream", "learned") == 1500
    assert column(model, "stream", "cost").tolist() == [[1, 1]]
    assert column(model, "rule", "fixes") == 77


def test_a_member_that_the_model_lacks_starts_from_its_prior(saved):
    older, whole = unpack(saved), unpack(saved)
    older["schema"] = {part: rest for part, rest in older["schema"].items() if not part.startswith("linear")}
    older["parts"] = {part: older["parts"][part] for part in older["schema"]}
    stacker = older["schema"]["stacker"]
    stacker[1] = {name: place for name, place in stacker[1].items() if "linear" not in name}
    run = reopened(pack(1, older))
    model = unpack(run.saved())
    assert set(column(model, "linear.field_weights", "variance")) == {1}
    assert column(model, "stacker", "mean.linear") == 0.6
    assert column(model, "stacker", "cov.linear.neighbours") == 0
    assert column(model, "stacker", "mean.neighbours") == column(whole, "stacker", "mean.neighbours")
    assert run.facts() == reopened(saved).facts()
    rows, labels = stream(500, 1)
    assert (run.play(rows, labels).prediction != labels).mean() < 0.08


NEW_MEMBER = """
from redraft.compiled import inner
from redraft.revision.default.state.schema import COUNT, struct

@inner
def _predict(tenant, record):
    record.inputs.base_rate = tenant.base_rate.positives / (tenant.stream.learned + 1)

@inner
def _learn(tenant, record):
    tenant.base_rate.positives += record.label

BASE_RATE = Member(
    name="base_rate", inputs={"base_rate": (0, 0.1)}, state=struct(positives=COUNT),
    predict=_predict, learn=_learn,
)
MEMBERS = (BASE_RATE, """
GO_ON = """
import sys
from tests.reviser.test_saved import *
run, (rows, labels) = reopened(sys.stdin.buffer.read()), stream(500, 1)
assert (run.play(rows, labels).prediction != labels).mean() < 0.08
model = unpack(run.saved())
assert column(model, "base_rate", "positives") == labels.sum()
assert (column(model, "stream", "learned"), column(model, "stream", "added")) == (2000, 7)
"""


@pytest.mark.skipif(not FULL, reason="it compiles the kind afresh")
def test_code_with_another_member_and_another_column_goes_on(saved, tmp_path):
    kind = shutil.copytree(Path(redraft.__file__).parent, tmp_path / "redraft") / "revision" / "default"
    member = "from redraft.revision.default.ensemble.member import Member" + NEW_MEMBER
    for file, old, new in [
        (kind / "ensemble" / "members.py", "MEMBERS = (", member),
        (kind / "state" / "stream.py", "learned=COUNT,", 'added=column("i4", default=7), learned=COUNT,'),
    ]:
        file.write_text(file.read_text().replace(old, new))
    path = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{Path(__file__).parents[2]}"}
    subprocess.run([sys.executable, "-c", GO_ON], input=saved, env=os.environ | path, check=True)


def test_another_printer_changes_nothing(saved, monkeypatch):
    rows, labels = stream(500, 1)
    expected = reopened(saved).play(rows, labels)
    monkeypatch.setattr(tree.Node, "__str__", lambda node: repr(node))
    monkeypatch.setattr("redraft.revision.default.search.wording._show", str)  # past its cache
    run = reopened(saved)
    assert "Arithmetic(" in run.facts()["rule"]
    assert run.play(rows, labels).probability.tolist() == expected.probability.tolist()


@pytest.mark.parametrize(
    "formula",
    ["(a + 1) / (b * `c d`) - -2.5", "-(a - (b - 1e-07)) % abs(`in`)", 'length(coalesce(`\\u200b`, "é\\n"))'],
)
def test_a_formula_keeps_the_key_that_stored_models_know_it_by(formula):
    assert key_of(parse(f"{formula} > 1").subject) == hash_texts(["\0" + formula])[0]


def test_a_rule_keeps_the_signature_that_stored_models_know_it_by():
    """If this fails, a node or one of its fields was renamed, or rules are split into other terms."""
    rule = (
        "a / 2 > abs(b) and not c or d in [1, 2] and e not between 3 and 4 or f is null and g like 'x%' "
        "or (h > 1) is not true and (i == 'j' or k)"
    )
    assert unpack(Run(rule).saved())["expert"].hex() == "7ad60c68036f710f"


def test_the_first_format_opens_under_another_printer_but_not_under_another_rule(monkeypatch):
    file = read("models")["files"]["rule, intricate"]["file"]
    released = msgspec.msgpack.decode(file.partition(b"\n")[2])
    dump, rule = released["model"], released["rule"]
    expected = reopened(dump, rule).saved()
    for other in "amount > 1", rule.replace("country", "region"), rule.replace("items <= 2", "items <= 3"):
        with pytest.raises(RedraftError, match="another starting rule"):
            reopened(dump, other)
    with pytest.raises(RedraftError, match="damaged"):
        reopened(dump[:-8], rule)
    monkeypatch.setattr(tree.Node, "__str__", lambda node: repr(node))
    monkeypatch.setattr("redraft.revision.default.search.wording._show", str)
    assert reopened(dump, rule).saved() == expected


def test_a_model_of_another_rule_or_format_is_refused(saved):
    for other in "amount > 1", RULE.replace("BR", "DE"):
        with pytest.raises(RedraftError, match="another starting rule"):
            reopened(saved, other)
    for data in b"", b"x" * 9000, saved[:-8], saved + b"\0", b"RDRULE\0\2" + bytes(3000), pack(1, {}):
        with pytest.raises(RedraftError, match="damaged"):
            reopened(data)


@pytest.mark.parametrize(
    ("part", "name", "value", "cause"),
    [
        ("stream", "learned", -5, "stream.learned is out of range"),
        ("linear.field_weights", "mean", np.nan, "linear.field_weights.mean is out of range"),
        ("rule.draft", "field", 200, "its rule is inconsistent"),
        ("vocabulary.levels", "field", -1, "its vocabulary is inconsistent"),
        ("memory.values", "", np.nan, "its memory is inconsistent"),
        ("stacker", "cov.linear.linear", -1, "its covariance is inconsistent"),
    ],
)
def test_an_impossible_value_is_named(saved, part, name, value, cause):
    model = unpack(saved)
    column(model, part, name)[:] = value
    with pytest.raises(RedraftError, match=cause):
        reopened(pack(1, model))


def extremes(dtype):
    if dtype.kind == "f":
        return [np.nan, np.inf, np.finfo(dtype).min, -1e9, -1, 0, 1e-30, 1, 1e9, 1e30, np.finfo(dtype).max]
    limits = np.iinfo(dtype)
    return [
        n for n in (limits.min, -5, -1, 0, 1, 2, 49, 129, 2**58, limits.max) if limits.min <= n <= limits.max
    ]


def damaged_copies(saved, draw):
    """With each column at each extreme, in one row or in all, and then with stray bytes anywhere."""
    for part, (_, columns) in unpack(saved)["schema"].items():
        for name in columns:
            kind = np.dtype(columns[name][0].split("x")[0].replace("b", "u"))
            for value in extremes(kind):
                values = column(model := unpack(saved), part, name).view(kind)
                values[draw.integers(min(len(values), 6)) if draw.random() < 0.5 else ...] = value
                yield (part, name, value), pack(1, model)
    for attempt in range(5000 if FULL else 300):
        model = unpack(saved)
        part = draw.choice([*model["parts"]])
        rows = model["parts"][part] = bytearray(model["parts"][part])
        rows[draw.integers(min(len(rows), 400))] = draw.integers(256)
        if attempt % 10 == 0:
            size, columns = model["schema"][part]
            columns[draw.choice([*columns])][1] = int(draw.integers(2 * size))
        if attempt % 50 == 1:
            model[draw.choice(["fields", "levels", "exemplars"])] += int(draw.integers(-9, 9))
        yield (part, attempt), pack(1, model)


def test_a_damaged_model_is_refused_or_harmless(saved):
    run, rows = Run(RULE, approve="manual"), payments(1500, 2)
    run.slots[0], run.taken = run.pool.add(saved), 1500
    run.play(rows, holds(f"{TRUTH} or age > 60", rows))
    run.pool.reject(run.slots[0], run.facts()["pending"])  # so that it has rejected edits to damage
    saved = run.saved()
    run, (rows, labels), opened, refused = Run(RULE, explain=True), stream(70, 1), 0, 0
    run.reopens = False  # a count that starts at its limit may pass it
    labels[20:] ^= True  # which sets off the search and the drift alarm
    for damage, data in damaged_copies(saved, np.random.default_rng(0)):
        try:
            run.slots[0] = run.pool.add(data)
        except RedraftError:
            refused += 1
            continue
        run.taken = 1500
        probability = run.play(rows, labels).probability
        assert ((probability >= 0) & (probability <= 1)).all(), damage
        assert run.facts()["rule"], damage
        run.pool.drop(run.slots[0])
        opened += 1
    assert min(opened, refused) > 300
