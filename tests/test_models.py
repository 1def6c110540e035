"""What holds for every kind of model: its name, its calls and its storage."""

import copy
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import evaluate, metrics

import redraft
from redraft import RedraftError, kinds, storage
from redraft.algebra import Monoid
from redraft.base import MODEL, BaseClassifier, Model
from redraft.features.records import from_records
from redraft.slots import Slots
from tests.released.files import read

EXPORTED = [getattr(redraft, name) for name in redraft.__all__]
MODELS = {found.kind: found for found in EXPORTED if isinstance(found, type) and issubclass(found, Model)}
CLASSIFIERS = [kind for kind, model in MODELS.items() if issubclass(model, BaseClassifier)]

BITS = np.random.default_rng(0).integers(0, 2, (40, 3)).astype(bool)
X = [{"size": 1, "a": a, "b": b, "c": c} for a, b, c in BITS.tolist()]
Y = (BITS[:, 0] | BITS[:, 2]).tolist()


def fresh(kind):
    return MODELS[kind]() if issubclass(MODELS[kind], Monoid) else MODELS[kind]("a")


def test_every_kind_is_a_class_at_the_top_of_the_package():
    assert MODELS.keys() == set(kinds.names())
    assert f'version = "{redraft.__version__}"' in (Path(__file__).parents[1] / "pyproject.toml").read_text()


def test_importing_the_package_and_listing_kinds_loads_no_model():
    code = (
        "import sys, redraft.kinds; redraft.kinds.names(); assert not {'numpy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("kind", MODELS)
def test_every_model_learns_copies_and_saves_alike(kind, tmp_path):
    model = fresh(kind)
    assert model.learn_many(X[:-1], Y[:-1]) is model
    assert model.learn_one(X[-1], Y[-1]) is None
    assert model.records == len(X)
    saved = model.to_bytes()
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    for twin in loaded, model.copy(), copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert twin.to_bytes() == saved
        assert twin.learn_many(X, Y).records == 2 * len(X)
    assert model.to_bytes() == saved
    assert model.empty().to_bytes() == model.clone().to_bytes() == fresh(kind).to_bytes()

    for data, message in (saved[:-1], "is damaged"), (b"a,b\n", "not a saved"), (b"", "not a saved"):
        with pytest.raises(RedraftError, match=message):
            type(model).from_bytes(data)
    with pytest.raises(RedraftError, match=f"saved {kind} model, not a"):
        MODELS["revwinn" if kind == "normal" else "normal"].from_bytes(saved)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_every_classifier_predicts_alike(kind):
    single, whole, expected = fresh(kind), fresh(kind), []
    labels = [None if at % 7 == 3 else label for at, label in enumerate(Y)]
    for x, y in zip(X, labels, strict=True):
        expected.append(single.predict_one(x))
        single.learn_one(x, y)
    table = pd.DataFrame(X, index=range(5, 45))
    replayed = whole.replay(table, labels)
    assert replayed.tolist() == expected
    assert whole.records == single.records == len(X) - labels.count(None)

    predictions, shares = whole.predict_many(table), whole.predict_proba_many(table)
    assert replayed.index.equals(table.index) and predictions.index.equals(table.index)
    assert predictions.tolist() == whole.predict_many(X).tolist() == list(map(single.predict_one, X))
    assert list(shares.columns) == whole.classes
    assert shares.to_dict("records") == [pytest.approx(single.predict_proba_one(x)) for x in X]

    for labels, message in (Y[1:], "40 records but 39 labels"), (None, "needs labels"):
        with pytest.raises(RedraftError, match=message):
            whole.learn_many(X, labels)
    score = evaluate.progressive_val_score(zip(X, Y, strict=True), whole.clone(), metrics.Accuracy())
    assert score.cm.n_samples >= len(X) - 1


def negated(array):
    return [*array[:2], (-np.frombuffer(array[2], array[0])).tobytes()]


def in_table(edit):
    def edited(summary):
        edit(table := storage.decode(summary["table"]))
        summary["table"] = storage.encode(table)

    return edited


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        ("naive-bayes", in_table(lambda t: t["moments"].update(count=negated(t["moments"]["count"])))),
        ("normal", in_table(lambda t: t.update(overflow=-1))),
        ("categorical", in_table(lambda t: t["entries"].update(field=negated(t["entries"]["field"])))),
        ("full-bayes", lambda s: s.update(counts=[-1, 3])),
        ("perceptron", lambda s: s.update(moments=negated(s["moments"]))),
        ("nearest-centroid", lambda s: s.update(table=negated(s["table"]))),
        ("decision-stump", lambda s: s.update(totals=negated(s["totals"]))),
        ("knn", lambda s: s.update(waiting=bytes(8))),
        ("multivariate-normal", lambda s: s.update(overflow=-1)),
        ("multivariate-categorical", lambda s: s.update(total=-1)),
        ("markov-chain", lambda s: s.update(overflow=-1)),
    ],
)
def test_a_right_checksum_does_not_excuse_an_impossible_value(kind, edit):
    saved = storage.unpack(fresh(kind).learn_many(X, Y).to_bytes())
    assert Monoid.from_bytes(storage.pack(1, saved)).records == len(X)
    edit(saved["state"]["summary"])
    with pytest.raises(RedraftError, match="damaged"):
        Monoid.from_bytes(storage.pack(1, saved))


def test_a_damaged_file_of_0_1_which_had_no_checksum_is_refused_or_opens():
    chance, refused = np.random.default_rng(0), 0
    cases = [case for case in read("models")["files"].values() if case["kind"] != "rule"]
    for case in cases * (500 if os.environ.get("FULL_TESTS") else 10):
        damaged = bytearray(case["file"])
        damaged[chance.integers(min(len(damaged), 600))] ^= int(chance.integers(1, 256))
        try:
            MODELS[case["kind"]].from_bytes(bytes(damaged))
        except RedraftError:
            refused += 1
    assert refused > len(cases)


def test_cells_that_a_plug_in_saved_with_0_1_keep_their_columns():
    cells = from_records(X[:1]).cells
    summary = {"cells": [["|V16", cells.shape, cells.tobytes()]]}
    old = {"kind": "mine", "options": {}, "records": 1, "version": 1, "classes": [], "summary": summary}
    state = MODEL.load(b"redraft model 1\n" + storage.encode(old)).state
    summary = storage.encode(storage.decode(state)["summary"])
    assert storage.decode(summary, dict[str, list[np.ndarray]])["cells"][0].tolist() == cells.tolist()


def test_slots_are_reused_and_their_rows_survive_growth():
    slots = Slots()
    slots.table[-1] = 99
    for number in range(20):
        assert slots.add(f"model {number}") == number
        assert slots.table[number] == 0
        slots.table[number] = number + 1
    slots.drop(7)
    assert (slots.add("again"), slots.table[7], slots.add("new")) == (7, 0, 20)
    assert (slots[7], slots[19], slots.table[19], slots.table[-1]) == ("again", "model 19", 20, 99)


def test_the_manuals_kind_that_does_not_merge_is_served_from_an_entry_point(tmp_path):
    blocks = (Path(__file__).parents[1] / "docs/guides/python.md").read_text().split("```")
    source = next(block for block in blocks if "class LastLabelPool" in block)
    (tmp_path / "last_label.py").write_text(source.removeprefix("python"))
    (info := tmp_path / "last_label-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: last-label\nVersion: 1\n")
    points = ["last-label = last_label:KIND", "misnamed = last_label:KIND", "broken = nowhere:KIND"]
    (info / "entry_points.txt").write_text("\n".join(["[redraft.models]", *points]))
    (tmp_path / "data.csv").write_text("x,label\n" + "1,true\n" * 5 + "1,false\n" * 5)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}

    def run(line):
        command = [sys.executable, "-m", "redraftd.cli", *line.split()]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    backtest = run("backtest data.csv --model last-label --json")
    assert json.loads(backtest.stdout)["mistakes"] == 2, backtest.stderr
    listed = run("models --json")
    facts = {facts["kind"]: facts for facts in json.loads(listed.stdout)}
    assert facts["last-label"]["served"] and not facts["last-label"]["mergeable"]
    assert '"broken" does not load' in listed.stderr and '"misnamed" gives a kind' in listed.stderr
    assert "does not merge" in run("train data.csv --model last-label --out model").stderr
