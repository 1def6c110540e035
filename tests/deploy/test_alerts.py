import re

import yaml

from tests.deploy.scraping import Scraped
from tests.deploy.tools import ALERTS, ROOT, run
from tests.support.cluster import Cluster
from tests.support.steering import REVWINN, stream

UNIT_TESTS = ROOT / "tests/deploy/alerts.test.yaml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def test_promtool_passes_the_unit_tests():
    run("promtool", "test", "rules", UNIT_TESTS)


def test_every_alert_has_tests_and_a_runbook_entry():
    cases = [
        case for test in yaml.safe_load(UNIT_TESTS.read_text())["tests"] for case in test["alert_rule_test"]
    ]
    names = [rule["alert"] for rule in RULES]
    assert {(case["alertname"], "exp_alerts" in case) for case in cases} == {
        (name, fires) for name in names for fires in (True, False)
    }
    assert re.findall(r"^## (\w+)$", (ROOT / "docs/guides/runbook.md").read_text(), re.MULTILINE) == names
    assert all(rule["annotations"]["runbook_url"].endswith(f"#{rule['alert'].lower()}") for rule in RULES)


def test_promtool_passes_the_metrics():
    cluster = Cluster(model=REVWINN, challengers={"other": REVWINN | {"rule": "a"}})
    cluster.send("instances", *stream(0, 1000))
    text = Scraped(cluster).scrape().text
    run("promtool", "check", "metrics", input=text)
