"""Models that de5f195 saved open and answer as they did. All but the default kind learn on as they did."""

import json
import subprocess
import sys
from unittest.mock import ANY

import pytest

from redraft import kinds
from redraft.algebra import Monoid
from tests.released import asking
from tests.released.files import assert_holds, read
from tests.support.cluster import DAY
from tests.support.steering import detail, order

MODELS = read("models")
PROBES, MORE = MODELS["probes"], MODELS["more"]
RULE_FACTS = ("rule", "revision", "pending", "pending_rule")
# With nothing learned, the probabilities are this version's prior, and only the verdicts must stay.
MODELS["files"]["rule, fresh"]["answers"] = [
    [verdict, ANY, *rest] for verdict, _, *rest in MODELS["files"]["rule, fresh"]["answers"]
]
for answer in MODELS["served"]["rule, fresh"]["answers"]:
    del answer["probability"]


@pytest.mark.parametrize("name", MODELS["files"])
def test_a_saved_file(name, tmp_path):
    case, path = MODELS["files"][name], tmp_path / "model"
    path.write_bytes(case["file"])
    model_class = asking.python_class(case["class"])
    model = model_class.load(path)
    assert_holds(asking.answers(model, PROBES), case["answers"])
    if case["class"].startswith("redraft.revision."):
        assert model.rule == case["rule"]
    else:
        assert type(Monoid.load(path)) is model_class

    model = model_class.from_bytes(model.to_bytes())
    assert_holds(asking.answers(model, PROBES), case["answers"])
    asking.learn(model, MORE)
    if case["kind"] != "rule":
        assert_holds(asking.answers(model, PROBES), case["answers after more"])


@pytest.mark.parametrize("name", MODELS["served"])
def test_a_served_model(name):
    """The bytes that the kind's pool saved, within an export."""
    case = MODELS["served"][name]
    cluster = asking.imported(case["export"])
    cluster.snapshot()
    cluster.restart()
    facts = {key: value for key, value in case["model"].items() if key in RULE_FACTS}
    assert_holds(detail(cluster)["models"]["model"], facts)
    assert_holds(asking.verdicts(cluster, "acme", PROBES), case["answers"])

    cluster.tick(31 * DAY)  # until their wait is over, the probes hold back the records after them
    predictions = asking.published(cluster, "instances", MORE, "predictions")
    assert len(predictions) == len(MORE)
    if case["kind"] != "rule":
        guarded = ("prediction", "mistake", "mistakes") if cluster.counts()["fallbacks"] else ()
        released = [{key: one[key] for key in one if key not in guarded} for one in case["answers to more"]]
        assert_holds(predictions, released)


def test_a_pending_revision_can_be_approved():
    case = MODELS["served"]["rule, pending"]
    outcome = order(asking.imported(case["export"]), "approve", revision=case["model"]["pending"])
    assert (outcome["status"], outcome["rule"]) == ("applied", case["model"]["pending_rule"])


def test_a_file_from_redraft_train(tmp_path):
    (tmp_path / "model").write_bytes(MODELS["trained"]["file"])
    (tmp_path / "probes.jsonl").write_text("\n".join(map(json.dumps, PROBES)))
    command = [sys.executable, "-m", "redraftd.cli", "predict", tmp_path / "model", tmp_path / "probes.jsonl"]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert_holds(list(map(json.loads, lines)), MODELS["trained"]["answers"])


def test_every_kind_is_still_there():
    assert {case["kind"] for case in MODELS["files"].values()} <= set(kinds.names())
