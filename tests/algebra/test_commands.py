import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from redraft.algebra import Monoid, registry
from redraft.algebra.laws import assert_same
from redraftd.cli import main
from tests.algebra.streams import mixed, numbers


@pytest.fixture
def redraft(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["redraft", *shlex.split(line)])
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                return str(stop.code)
        out, call.notes = capsys.readouterr()
        return out

    return call


@pytest.mark.parametrize("kind", ["naive-bayes", "bagging"])
def test_jobs_give_the_same_model(redraft, kind):
    table, y = mixed(3000)
    table.assign(label=y).to_parquet("all.parquet")
    for jobs in 1, 3:
        redraft(f"train all.parquet --model {kind} --out {jobs}.model --jobs {jobs}")
    assert_same(Monoid.load("1.model"), Monoid.load("3.model"))


def test_train_merge_and_predict(redraft):
    X, y = numbers(400)
    table = pd.DataFrame(X).assign(label=y)
    for name, part in {"a": table[:150], "b": table[150:], "all": table}.items():
        part.to_csv(f"{name}.csv", index=False)
        redraft(f"train {name}.csv --model naive-bayes --out {name}.model")
    redraft("merge a.model b.model --out ab.model")
    lines = redraft("predict ab.model all.csv").splitlines()
    assert [json.loads(line)["prediction"] for line in lines] == GaussianNB().fit(X, y).predict(X).tolist()

    redraft("train a.csv --model normal --out normal.model")
    assert json.loads(redraft("predict normal.model b.csv").splitlines()[0])["surprise"] > 0
    assert "naive-bayes and normal" in redraft("merge a.model normal.model --out bad.model")
    assert "not a saved Redraft model" in redraft("predict a.csv a.csv")
    assert "does not merge" in redraft("train a.csv --model rule --out bad.model")
    assert not list(Path().glob("bad*"))


def test_cv_agrees_with_scikit_learn(redraft):
    X, y = numbers(403)
    pd.DataFrame(X).assign(label=y).to_csv("all.csv", index=False)
    result = json.loads(redraft("cv all.csv --model naive-bayes --folds 7 --json"))
    expected = (cross_val_predict(GaussianNB(), X, y, cv=KFold(7)) != y).sum()
    assert (result["records"], result["mistakes"]) == (403, expected)
    assert redraft("cv all.csv --leave-one-out --shuffle") == redraft("cv all.csv --folds 403")
    order = np.random.default_rng(0).permutation(403).argsort()
    shuffled = (cross_val_predict(GaussianNB(), X[order], y[order], cv=KFold(7)) != y[order]).sum()
    assert json.loads(redraft("cv all.csv --folds 7 --shuffle --json"))["mistakes"] == shuffled
    assert "mean surprise" in redraft("cv all.csv --model multivariate-normal")


def test_an_id_is_not_learned_and_comes_back_with_its_prediction(redraft):
    X, y = numbers(300)
    table = pd.DataFrame(X).assign(label=y).sort_values("label")
    table.to_csv("plain.csv", index=False)
    table.assign(id=range(300)).to_csv("numbered.csv", index=False)
    assert redraft("cv numbered.csv --shuffle") == redraft("cv plain.csv --shuffle")
    redraft("train numbered.csv --out m")
    assert json.loads(redraft("predict m numbered.csv").splitlines()[7])["id"] == "7"
    redraft("train numbered.csv --model normal --option fields=id --out m")
    assert Monoid.load("m").mean == 149.5


def test_a_model_that_would_learn_nothing_is_refused(redraft):
    Path("pages.csv").write_text("page\nhome\nitem\n")
    assert 'Did you mean "page"' in redraft("train pages.csv --model markov-chain --option field=pge --out m")
    assert "no field of a type" in redraft("train pages.csv --model normal --out m")
    assert "no field of a type" in redraft("cv pages.csv --model normal --folds 2")
    assert not Path("m").exists()


@pytest.mark.parametrize(
    "model", ["knn --option capacity=20", "bagging --option 'base_options={capacity: 20}'"]
)
def test_training_and_merging_say_when_a_model_is_of_a_sample(redraft, model):
    X, y = numbers(100)
    pd.DataFrame(X).assign(label=y).to_csv("all.csv", index=False)
    for line in f"train all.csv --out m --model {model}", "merge m m --out both":
        redraft(line)
        assert "fitted to a sample of 20 records" in redraft.notes


@pytest.mark.parametrize("kind", ["naive-bayes", "decision-tree", "normal"])
def test_predicting_on_other_columns_is_pointed_out(redraft, kind):
    X, y = numbers(100)
    pd.DataFrame(X).assign(label=y).to_csv("all.csv", index=False)
    pd.DataFrame(X).add_prefix("other").to_csv("other.csv", index=False)
    redraft(f"train all.csv --model {kind} --out m")
    for name in "all", "other":
        assert len(redraft(f"predict m {name}.csv").splitlines()) == 100
        assert ("no fields" in redraft.notes) == (name == "other")


def test_a_reader_that_stops_early_causes_no_traceback(redraft):
    Path("all.csv").write_text("x\n" + "1\n2\n" * 20_000)
    redraft("train all.csv --model normal --out m")
    command = [sys.executable, "-m", "redraftd.cli", "predict", "m", "all.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"BrokenPipe" not in process.stderr.read()


@pytest.mark.parametrize("kind", ["decision-stump", "knn", "nearest-centroid", "bagging"])
def test_cv_of_other_classifiers_equals_retraining(redraft, kind):
    X, y = numbers(120, classes=2)
    X, y = pd.DataFrame(X.round(3)), y == 1
    X.assign(label=y).to_csv("all.csv", index=False)
    mistakes = 0
    for _, fold in KFold(3).split(X):
        model, first, end = registry.model(kind)(), fold[0], fold[-1] + 1
        model.learn_many(X[:first], y[:first]).learn_many(X[end:], y[end:], start=end)
        mistakes += (model.predict_many(X[first:end]) != y[first:end]).sum()
    assert json.loads(redraft(f"cv all.csv --model {kind} --folds 3 --json"))["mistakes"] == mistakes


def test_plans_are_printed(redraft):
    Path("sizes.csv").write_text("size\n3\n7\n5\n4\n12\n")

    def plan(model, key):
        redraft(f"train sizes.csv --out m --model {model}")
        lines = map(json.loads, redraft("predict m").splitlines())
        return [(line[key], line["records"], line["total"]) for line in lines]

    assert plan("bin-packing --option capacity=10", "bin") == [
        (0, [1, 0], 10),
        (1, [2, 3], 9),
        (None, [4], 12),
    ]
    assert plan("scheduling", "processor") == [(0, [4, 3], 16), (1, [1, 2, 0], 15)]
    assert "prints its plan" in redraft("predict m sizes.csv")


def test_a_part_with_only_zeros_and_ones_merges_with_more_classes(redraft):
    Path("a.csv").write_text("x,label\n0,0\n1,1\n")
    Path("b.csv").write_text("x,label\n2,2\n3,3\n")
    for line in "train a.csv --out a", "train b.csv --out b", "merge a b --out both":
        redraft(line)
    assert list(json.loads(redraft("predict both a.csv").splitlines()[0])["probabilities"]) == list("0123")


def test_a_model_that_does_not_classify_is_given_no_count_of_mistakes(redraft):
    Path("a.csv").write_text("x,label\n0,0\n1,1\n3,1\n")
    result = json.loads(redraft("backtest a.csv --model normal --rule x>2 --json --predictions p"))
    assert [result[key] for key in ("labelled", "mistakes", "baseline_mistakes")] == [3, None, None]
    last = json.loads(Path("p").read_text().splitlines()[-1])
    assert last["surprise"] > 0 and [last[key] for key in ("label", "mistake", "mistakes")] == [
        True,
        None,
        None,
    ]
    assert "Mistakes" not in redraft("backtest a.csv --model normal --rule x>2")
    assert "Frozen rule" in redraft("backtest a.csv --model normal --rule x>2 --challenger naive-bayes")
    assert (
        json.loads(redraft("backtest a.csv --model normal --rule x>2 --decide frozen --json"))["mistakes"]
        == 1
    )


def test_every_kind_is_listed_and_its_options_described(redraft):
    listed = json.loads(redraft("models --json"))
    assert {facts["kind"] for facts in listed} >= {"rule", *registry.names()}
    assert [(f["kind"], o["name"]) for f in listed for o in f["options"] if not o["description"]] == []
    assert "smoothing=1.0" in redraft("models naive-bayes")


def test_the_manuals_plug_in_works_through_its_entry_point(tmp_path):
    page = (Path(__file__).parents[2] / "docs/guides/python.md").read_text()
    source = next(
        block for block in re.findall(r"```python\n(.*?)```", page, re.S) if "class Uniform" in block
    )
    assert len(source.splitlines()) < 40
    (tmp_path / "uniform.py").write_text(source)
    (info := tmp_path / "uniform-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: uniform\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[redraft.models]\nuniform = uniform:Uniform\n")
    (tmp_path / "data.csv").write_text("amount\n1\n2\n3\n2\n")
    command = [sys.executable, "-m", "redraftd.cli", "train", "data.csv", "--model", "uniform", "--out", "m"]
    check = (
        "from redraft import kinds; from redraft.algebra import Monoid;"
        "assert Monoid.load('m').pdf({'amount': 2}) == 0.5; assert kinds.find('uniform').answer == 'surprise'"
    )
    for line in command, [sys.executable, "-c", check]:
        subprocess.run(line, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
