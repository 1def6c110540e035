"""The commands as an operator runs them, against workers on a real broker."""

import itertools
import json
import re

import cramjam
import pytest
from cyclopts import App
from kafka.record import MemoryRecords

from redraft import storage
from redraft.errors import RedraftError
from tests.support.cluster import Cluster, late, record
from tests.support.steering import REVWINN, command, exported, laid_bare, stream
from tests.support.waiting import until

TOPICS = {"tasks": 2}


@pytest.fixture
def run(capsys):
    app = App()
    for name in "tenant", "explain", "tail", "replay":
        app.command(f"redraftd.cli.{name}:{name}", name=name)

    def run(d, *words):
        capsys.readouterr()
        app([*map(str, words), "--config", str(d.path)], result_action="return_value", exit_on_error=False)
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in words else out

    return run


def state(worker, tenant):
    """Its export, or None if there is no such tenant."""

    def answer():
        status, text = worker.request(f"/v1/tenants/{tenant}/export")
        return status in (200, 404) and [json.loads(text).get("content")]

    return until(answer)[0]


def stored(d, broker):
    """Every value in the state topic's segments, committed or not, with nothing left compressed."""
    segments, found = MemoryRecords(d.stored_bytes(broker, "state")), []
    chunks = [one for batch in segments if not batch.is_control_batch for one in batch if one.value]
    for chunk in chunks:
        data = chunk.value[1:]
        if chunk.key != b"head":
            assert chunk.value[0] & 1, "a block in several chunks would have to be joined"
            data = bytes(cramjam.zstd.decompress(data)) if chunk.value[0] & 2 else data
        found.append(laid_bare(data) if storage.version_of(data) else data)
    return b" ".join(found)


def test_each_command_survives_a_crash_and_a_rebalance(deploy, broker):
    """Each command has a tenant of its own. The same events, on tasks that never stop, say what to expect."""
    keys = {"model": REVWINN, "tenants": {"approved": {"model": {"kind": "rule", "approve": "manual"}}}}
    d, twin = deploy(**keys, topics=TOPICS), Cluster(2, **keys)
    first = d.start()
    twin.send("instances", *stream(1, 30, tenant="source"))
    scripts = {
        "ruled": [("set-rule", {"rule": "e"})],
        "frozen": [("freeze", {})],
        "thawed": [("freeze", {}), ("unfreeze", {})],
        "approved": [],
        "reset": [("reset", {})],
        "rolled": [("reset", {}), ("rollback", {"checkpoint": 1})],
        "imported": [("import", {"file": exported(twin, "source"), "replace": True})],
        "secret-name": [("set-rule", {"rule": "secret_rule > 1"}), ("delete", {})],
    }
    kept = list(scripts)[:-1]
    waiting = record("secret-id", None, "secret-name", {"secret-field": "secret-value"})
    twin.out.clear()

    def both(role, values, sink):
        twin.send(role, *values)
        d.send(values, role, **({"key": b"any", "partition": 1} if role == "control" else {}))
        return lambda: d.read(sink, len(twin.out[sink]))

    def feed(seed, tenants, *more):
        records = [one for tenant in tenants for one in stream(seed, 30, "cd", tenant)]
        both("instances", [*records, *more], "predictions")()

    feed(2, scripts, waiting, *stream(9, 400, "cd", "approved"))
    scripts["approved"] = [("approve", {"revision": twin.out["rules"][-1]["revision"]})]
    orders = [command(name, tenant, **more) for tenant, script in scripts.items() for name, more in script]
    until(lambda: 'tenant="secret-name"' in first.request("/metrics")[1])
    assert all(word in stored(d, broker) for word in (b"secret-name", b"secret-value", b"secret-id"))
    both("control", orders, "rules")()
    first.kill()
    keys["model"] = REVWINN | {"rule": "a or f"}
    d.configure(**keys), twin.restart(**keys)
    unread = both("control", orders[:-2], "rules")  # these wait in Kafka for the next worker
    second = d.start()
    unread()
    feed(3, kept)
    third = d.start().ready()
    until(lambda: third.logs("restored"))
    feed(4, kept)
    for worker in second, third:
        assert [state(worker, name) for name in kept] == [exported(twin, name)["content"] for name in kept]
        assert state(worker, "secret-name") is None

    def told(messages, *fields):
        return sorted(tuple(one.get(field, 0) for field in ("tenant", "seq", *fields)) for one in messages)

    outcomes, expected = (
        [one for one in said if "command" in one] for said in (d.read("rules"), twin.out["rules"])
    )
    assert told(outcomes, "command", "status") == told(expected, "command", "status")
    assert {one["command"] for one in outcomes if one["status"] == "applied"} >= {
        one["command"] for one in orders
    }
    assert {name for line in second.logs("outdated") for name in line["tenants"]} >= {"frozen", "thawed"}
    assert told(d.read("predictions"), "prediction") == told(twin.out["predictions"], "prediction")
    assert [one.value for one in d.records("mistakes") if one.key == b"secret-name"][-1] is None
    assert "secret" not in second.request("/metrics")[1] + third.request("/metrics")[1]

    until(lambda: d.compact(broker, "state", b"never written") or b"secret" not in stored(d, broker), 60)
    assert all(name.encode() in stored(d, broker) for name in kept)


def test_an_operators_day(deploy, run, tmp_path):
    d = deploy(model={"kind": "revwinn", "rule": "a or x > 5"}, topics=TOPICS)
    name, why = "a/\x1b[2Jb", ("--why", "a test", "--who", "ada")
    d.send([record("one", None, name, {"a": False, "x": 9}), record("text", True, name, {"x": "much"})])
    d.send([*stream(1, 20, tenant="other"), record("worse", "maybe", name)])
    with pytest.raises(RedraftError, match="No worker answered"):
        run(d, "tenant", "set-rule", "early", "b", "--create", *why, "--wait", 0.1)
    worker = d.start()
    url = "--url", worker.url
    d.read("dead-letters", 2)

    said = run(d, "tenant", "set-rule", name, "a or x == 'much'", *why)
    assert 'Revision 0 is in force: a or x == "much"' in said
    assert "\x1b" not in said
    with pytest.raises(RedraftError, match="no such tenant"):
        run(d, "tenant", "freeze", "nobody", *why)

    assert run(d, "replay", *why, "--dry-run", "--json")["found"] == 2
    assert run(d, "replay", *why, "--cause", "type") == (
        "Replayed 1 dead letter. Any that is refused again becomes a new dead letter.\n"
    )
    assert run(d, "replay", *why, "--json") == {"found": 1, "replayed": 1, "repeated": 1, "unusable": 0}
    assert [said["id"] for said in d.read("predictions", 22) if said["tenant"] == name] == ["one", "text"]
    assert len(d.records("instances")) == 23
    d.read("dead-letters", 3)
    letters = list(map(json.loads, run(d, "tail", "dead-letters", "--no-follow").splitlines()))
    assert [(one["cause"], one["key"]) for one in letters] == [
        (cause, name) for cause in ("type", "label", "label")
    ]

    d.send([late("one", False, name)], "labels")
    d.read("outcomes", 1)
    found = run(d, "explain", name, "one", "--json")
    assert (found["rule"], found["record"]["features"]) == ("a or x > 5", {"a": False, "x": 9})
    assert [(term["term"], term["fired"]) for term in found["terms"]] == [("a", False), ("x > 5", True)]
    assert [outcome["mistake"] for outcome in found["outcomes"]] == [True]
    assert re.search(
        r'set-rule by ada: a test.*Fired: +x == "much"', run(d, "explain", name, "text"), re.DOTALL
    )

    run(d, "tenant", "freeze", "other", *why)
    run(d, "tenant", "export", "other", "--out", file := tmp_path / "other.json", *url)
    assert file.stat().st_mode & 0o077 == 0
    assert run(d, "tenant", "import", file, "--tenant", "copy", *why, "--json")["seq"] == 22
    assert "It is frozen" in run(d, "tenant", "show", "copy", *url)
    assert "Returned to checkpoint 1" in run(d, "tenant", "rollback", name, "--checkpoint", 1, *why)
    assert run(d, "tenant", "show", name, *url, "--json")["setup"]["model"]["rule"] == "a or x > 5"
    assert [entry["command"] for entry in run(d, "tenant", "history", name, "--json")] == [
        "set-rule",
        "rollback",
    ]
    large = Cluster(model=REVWINN | {"exclude": [f"field {n:0200}" for n in range(7000)]})
    large.send("instances", *stream(1, 5, tenant="other"))
    assert file.write_text(json.dumps(exported(large, "other"))) > 2**20
    run(d, "tenant", "import", file, "--replace", *why)
    assert state(worker, "other")["model"] == exported(large, "other")["content"]["model"]
    run(d, "tenant", "delete", "other", *why)
    assert [one["tenant"] for one in run(d, "tenant", "list", "--json")] == [name, "copy", "early"]
    assert re.search(r"copy +20 +20 .* frozen", run(d, "tenant", "list"))
    assert json.loads(run(d, "tail", "--tenant", "other", "--since", "1h", "--limit", 1))["id"] == "1-0"


def test_many_tenants_are_selected_and_deleted_at_once(deploy, run):
    d = deploy(model=REVWINN, topics=TOPICS)
    d.send([record(label=True, tenant=f"pay_{n}") for n in range(300)] + stream(0, 5, tenant="pay_real"))
    d.send([record(label=True)])
    d.start().ready()
    d.read("predictions", 306)
    junk = "--match", "pay_*", "--where", "records <= 1"
    assert run(d, "tenant", "delete", *junk, "--dry-run", "--why", "ids").startswith(
        "Would delete 300 tenants."
    )
    assert len(run(d, "tenant", "list", *junk, "--json")) == 300
    with pytest.raises(RedraftError, match='"recods"'):
        run(d, "tenant", "delete", "--where", "recods <= 1", "--why", "ids")
    with pytest.raises(RedraftError, match="Name one tenant"):
        run(d, "tenant", "delete", "--why", "ids")
    assert run(d, "tenant", "delete", *junk, "--why", "ids") == "Delete for 300 tenants: 300 applied.\n"
    until(lambda: [one["tenant"] for one in run(d, "tenant", "list", "--json")] == ["acme", "pay_real"])
    with pytest.raises(RedraftError, match="Refused retry for 2 tenants"):
        run(d, "tenant", "retry", "--match", "*", "--why", "nothing is set aside")


def test_a_shared_revision_is_approved_explained_and_rolled_back(deploy, run):
    d = deploy(model={"rule": "a", "approve": "manual"}, sharing=True, topics=TOPICS)
    d.start().ready()
    seeds, who = itertools.count(), ("--who", "ada", "--why", "a test")

    def teach():
        d.send(stream(seed := next(seeds), 20, tenant=f"shop-{seed}"))
        return any(one["tenant"] == "_shared" for one in d.read("rules"))

    def verdict_once(id, wanted):
        def agrees():
            d.send([record(name := f"{id}-{next(seeds)}", None, "new", {"a": False, "c": True})])
            said = until(lambda: [one for one in d.read("predictions") if one["id"] == name])[0]
            return said["revised"] == wanted and name

        return until(agrees)

    until(teach)
    assert "Revision 1 is in force: a or c" in run(d, "tenant", "approve", "_shared", 1, *who)
    explained = run(d, "explain", "new", verdict_once("approved", True))
    assert re.search(r"Shared revision 1: a or c.*Fired: +c", explained, re.DOTALL)
    run(d, "tenant", "rollback", "_shared", "--revision", 0, *who)
    verdict_once("undone", False)
    assert "revision 1 (pending)" in run(d, "tenant", "history", "_shared")


def test_a_reviewers_day(deploy, run, tmp_path):
    d = deploy(model={"rule": "a", "approve": "manual", "costs": {"false_negative": 7}}, topics=TOPICS)
    names, why = ["shop1", "shop2", "shop3", "mill"], ("--why", "a test", "--who", "ada")
    d.send([one for name in names for one in stream(0, 100, tenant=name)])
    url = "--url", d.start().ready().url
    d.read("rules", 4)
    said = run(d, "tenant", "pending", "mill", *url)
    assert all(part in said for part in ("    + c\n", "  catches  ", "It would catch the positive 0-"))
    digest = re.search(r"revision 1, digest (\w+)", said)[1]
    with pytest.raises(RedraftError, match="not the one that you saw"):
        run(d, "tenant", "reject", "mill", 1, "--digest", "0" * 16, *why)
    assert "Revision 1 is rejected" in run(d, "tenant", "reject", "mill", 1, "--digest", digest, *why)

    shops = "tenant", "approve", "--match", "shop*", *url, *why
    assert "shop3, revision 1: added the term c" in run(d, *shops, "--dry-run")
    (listed := tmp_path / "listed.json").write_text(
        json.dumps(run(d, *shops, "--dry-run", "--json")), "utf-16"
    )
    run(d, "tenant", "reset", "shop2", *why)
    d.send(stream(1, 200, "ad", "shop2"))
    until(lambda: "a or d" in [one["rule"] for one in run(d, "tenant", "pending", *url, "--json")])
    with pytest.raises(RedraftError, match="Refused approve for 1 tenant"):
        run(d, "tenant", "approve", "--listed", listed, *why)
    rules = [run(d, "tenant", "show", name, *url, "--json")["rule"] for name in names]
    assert rules == ["a or c", "a", "a or c", "a"]
    assert "Approve for 1 tenant: 1 applied." in run(d, *shops)
    assert run(d, "tenant", "pending", *url) == "No revision is waiting for approval.\n"

    misses = sum(one["label"] and not one["features"]["a"] for one in stream(0, 100))
    shown = run(d, "tenant", "show", "mill", *url)
    assert re.search(
        rf"\nfrozen rule +100 +{misses} +0 +{misses} +{7 * misses}\nrevised rule .*\nmodel ", shown
    )
    assert "For each 1,000 records" in run(d, "tenant", "history", "mill")
