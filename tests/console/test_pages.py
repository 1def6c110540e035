"""What the pages say, against what the engine published."""

import re
import socket

import pytest

from redraftd.console import drafts, wording
from redraftd.pages import rules
from tests.engine import test_sharing as sharing
from tests.support.steering import detail, order, stream
from tests.support.waiting import until

NAMES = [
    "<img src=x>",
    "a/b",
    "..",
    ".",
    "%2F",
    "a b?c#d&e=f+g",
    "é\n\u202e",
    "\"'",
    "{{ 7 * 7 }}",
    "名" * 256,
]
WHY = {"why": "a test"}


def test_any_name_stays_text_and_its_links_work(site):
    for count, name in enumerate(NAMES, 2):
        site.cluster.send("instances", *stream(1, count, tenant=name))
    pages = [site.get("/?order=records")]
    for count, link in enumerate(reversed(pages[0].links("/tenant")), 2):
        pages.append(shown := site.get(link))
        assert f" {count} records, of which" in shown.text
        pages += [site.get(shown.links(path)[0]) for path in ("/edit", "/rollback", r"/record\?")]
        pages.append(site.post(pages[-1].form("/record")[0], {"values": '{"a": "<img src=x>"}'}))
    assert len(pages) == 1 + 5 * len(NAMES)
    for shown in pages:
        assert shown.status == 200
        assert "<img" not in shown.html and "\u202e" not in shown.html


@pytest.mark.parametrize(
    ("decide", "reason"), [("rule", "once a revision is approved"), ("frozen", "only scored")]
)
def test_no_saving_is_explained_while_the_original_rule_decides(open_site, decide, reason):
    site = open_site(model={"rule": "a", "approve": "manual", "decide": decide})
    site.teach()
    for path in "/", "/tenant?tenant=acme":
        assert re.search(f"Mistakes saved None (yet )?Verdicts come .{{,80}}{reason}", site.get(path).text)


def test_the_fleet_adds_up_searches_and_pages(site):
    for number in range(60):
        site.cluster.send("instances", *stream(number, 5 + number, tenant=f"Shop-{number:02}"))
    site.teach("waits")
    said, shown = site.cluster.out["predictions"], site.get("/")
    saved = sum((one["baseline"] != one["label"]) - one["mistake"] for one in said)
    assert f"61 tenants sent {len(said):,} records" in shown.text
    assert f"Mistakes saved {saved:,} " in shown.text
    assert f"Caught {sum(one['prediction'] and one['label'] for one in said):,} " in shown.text
    assert shown.links("/tenant")[0] == "/tenant?tenant=waits"

    def names(query):
        return [link.partition("=")[2] for link in site.get(f"/?{query}").links("/tenant")]

    paged = [name for offset in (0, 25, 50) for name in names(f"order=records&offset={offset}")]
    assert paged == ["waits", *(f"Shop-{number:02}" for number in reversed(range(60)))]
    assert names("search=sHOP-1&order=name") == [f"Shop-{number}" for number in range(10, 20)]
    order(site.cluster, "delete", "Shop-10")
    assert len(names("search=shop-1")) == 9
    waiting = {entry["tenant"] for entry in site.cluster.out["rules"] if entry.get("pending")}
    for concern in "any", "pending":
        assert {name for at in (0, 25, 50) for name in names(f"concern={concern}&offset={at}")} == waiting
    for query in "order=size", "concern=x", "offset=-1", "offset=" + "9" * 12:
        assert site.get(f"/?{query}").status == 400


def test_the_curve_passes_through_the_published_counts(site):
    site.teach(seeds=range(20))
    said, curve = site.cluster.out["predictions"], site.workers.ask("/acme/overview")[1]["curve"]
    assert 12 <= len(curve) <= 24 and curve[-1]["labelled"] == len(said)
    for point in curve:
        so_far = said[: int(point["labelled"])]
        for key, verdict in (
            ("cost", "prediction"),
            ("baseline_cost", "baseline"),
            ("revised_cost", "revised"),
        ):
            assert point[key] == sum(one[verdict] != one["label"] for one in so_far)


def test_a_stale_or_repeated_approval_changes_nothing(site):
    site.teach()
    action, fields = site.get("/review").form("/revision")
    order(site.cluster, "delete")  # so that another revision gets the same number
    site.teach(truth="ae", seeds=range(20, 32))
    fresh_action, fresh = site.get("/review").form("/revision")
    assert (fresh_action, fresh["digest"] == fields["digest"]) == (action, False)

    refused = site.post(action, fields | WHY | {"decision": "approve"})
    assert (refused.status, detail(site.cluster)["rule"]) == (409, "a")
    assert "was not applied" in refused.text and "Added e" in refused.text
    for broken in {"digest": ""}, {"why": " "}, {"decision": ""}:
        assert site.post(action, fresh | WHY | {"decision": "approve"} | broken).status == 400
    once, twice = (site.post(action, fresh | WHY | {"decision": "approve"}) for _ in range(2))
    assert "already been done" in site.get(twice.headers["Location"]).text
    assert (once.status, detail(site.cluster)["rule"]) == (303, "a or e")


def test_a_draft_is_applied_only_as_it_was_tried(site):
    site.teach()
    tried = site.post("/edit?tenant=acme", {"rule": "old: a\r\nnew one: c"})
    action, fields = tried.form("/edit")
    fields |= WHY | {"action": "apply", "rule": "old: a\r\nnew one: c"}
    assert site.post(action, fields | {"rule": "b"}).status == 409
    order(site.cluster, "set-rule", rule="d")
    again = site.post(action, fields)
    assert (again.status, detail(site.cluster)["rule"]) == (409, "d")
    assert [site.post(action, fields | again.form("/edit")[1]).status for _ in range(2)] == [303, 303]
    assert detail(site.cluster)["rules"] == {"old": "a", "new one": "c"}
    assert "old: a\nnew one: c</textarea>" in site.get(action).html


def test_the_editor_points_at_faults(site):
    site.teach(seeds=range(2))
    shown = site.post("/edit?tenant=acme", {"rule": "one: a\ntwo: b && <c>"})
    assert shown.status == 400
    assert "Line 2." in shown.text and "two: b <mark>&amp;</mark>&amp; &lt;c&gt;" in shown.html
    assert "Two rules have this name" in site.post("/edit?tenant=acme", {"rule": "x: a\nx: b"}).text
    assert '"amuont"' in site.post("/edit?tenant=acme", {"rule": "a or amuont > 5"}).text
    assert "Paste one JSON object" in site.post("/record?tenant=acme", {"values": "a = 1"}).text


@pytest.mark.parametrize(
    "rule",
    [
        'note == "x: y" or a and (b or c)',
        {"plain name": 'note == "x: y"', 'odd: "name"\n': "a or b", "rule": "c", "7": "false"},
    ],
)
def test_the_editor_reads_back_what_it_shows(rule):
    assert drafts.read(drafts.written(rule)) == rule


def test_a_diff_gives_a_changed_line_whole_before_and_after():
    lines = rules.diff_lines("days > 14 and age < 35 or a or b", "days > 3 and age < 62 or a or c")
    assert [(line.status, "".join(dict(line.pieces))) for line in lines if line.status != "note"] == [
        ("before", "days > 14 and age < 35"),
        ("after", "days > 3 and age < 62"),
        ("kept", "a"),
        ("removed", "b"),
        ("added", "c"),
    ]


def test_a_rollback_shows_the_rule_that_it_returns_to(open_site):
    site = open_site(model={"rule": "a"})
    site.teach()
    order(site.cluster, "set-rule", rule="e")
    order(site.cluster, "set-rule", rule="f")
    for link in site.get("/tenant?tenant=acme").links("/rollback")[:3]:
        before, shown = detail(site.cluster)["rule"], site.get(link)
        action, fields = shown.form("/rollback")
        assert site.post(action, fields | WHY).status == 303
        after = detail(site.cluster)["rule"]
        for term in set(after.split(" or ")) - set(before.split(" or ")):
            assert f"Added {term} " in shown.text
        assert after != before or "It stays as it is" in shown.text


def test_it_says_when_kafka_or_a_worker_is_down(open_site):
    with socket.socket() as silent:  # a port of our own, at which nothing listens
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        site = open_site(kafka=address)
        site.teach()
        until(lambda: "Kafka is not answering" in site.get("/").text)
        action, fields = site.get("/review").form("/revision")
        assert "Nothing was done" in site.post(action, fields | WHY | {"decision": "approve"}).text

        site.cluster.send("instances", *(stream(1, 1, tenant=f"t{number}")[0] for number in range(20)))
        first = site.workers.statuses[0]
        first.owners = [first.url, f"http://{address}"] * 2
        shown = site.get("/")
        assert "A worker is down" in shown.text and "About 50% of the tenants" in shown.text
        pages = [site.get(f"/tenant?tenant=t{number}") for number in range(20)]
        assert {(page.status, "A worker is down" in page.text) for page in pages} == {
            (200, False),
            (503, True),
        }
        alone = open_site({"workers": f"http://{address}"})
        assert "workers are not answering" in alone.get("/").text


def test_a_verdict_is_put_down_to_the_budget_only_where_the_budget_changed_it(open_site):
    site = open_site(model={"rule": "a", "budget": "10%", "budget_scope": "tenant"})
    site.teach(seeds=range(4))
    said = site.cluster.out["predictions"]
    blamed = ["budget" in wording.because(one, "model") for one in said]
    assert any(blamed) and blamed == [one["prediction"] != one["model"] for one in said]
    assert "a budget of 10%" in site.get("/tenant?tenant=acme").text


def test_the_queue_says_when_a_revision_passes_the_budget(open_site):
    site = open_site(model={"rule": "a", "approve": "manual", "budget": "10%"})
    site.teach()
    assert "More than the budget of 10%" in site.get("/review").text


def test_the_shared_rule_heads_the_queue(open_site):
    site = open_site(model=sharing.MODEL | {"approve": "manual"}, sharing=True)
    sharing.teach(site.cluster, sharing.stream(1, 600))
    shown = site.get("/review")
    assert "The rule that all tenants share" in shown.text and "Clearly better" in shown.text
    action, fields = shown.form("/revision")
    assert site.post(action, fields | WHY | {"decision": "approve"}).status == 303
    assert 'country == "NG"' in site.get("/tenant?tenant=shop-0").text


@pytest.mark.parametrize(
    ("model", "label"),
    [
        ({"rule": "a", "costs": {"false_negative": 5}, "always": "f"}, True),
        ({}, None),
        ({"rule": "a", "budget": "5%"}, True),
        ({"kind": "revwinn", "rule": "a or b", "decide": "frozen"}, False),
        ({"kind": "naive-bayes"}, "spam"),
        ({"kind": "normal"}, None),
    ],
)
def test_every_page_suits_other_models(open_site, model, label):
    site = open_site(model=model)
    site.cluster.send("instances", *(one | {"label": label} for one in stream(1, 20)))
    of = "?tenant=acme"
    pages = [site.get(path + of) for path in ("/", "/review", "/revision", "/tenant", "/edit")]
    pages += [site.get(f"/rollback{of}&checkpoint=0"), site.post(f"/record{of}", {"values": '{"a": true}'})]
    pages.append(site.post(f"/edit{of}", {"rule": "count(by card within 1h) > 5"}))
    assert [page.status for page in pages] == [200] * len(pages)
    assert ("Cost of mistakes so far" in pages[3].text) == ("costs" in model)
    assert "Apply this rule" in pages[-1].text and "Catches" not in pages[-1].text
