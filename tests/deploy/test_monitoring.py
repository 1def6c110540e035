"""A real Prometheus scrapes two real workers, with the Compose file's settings and the demo's feed."""

import json
import re
import sys
from importlib.util import find_spec
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from redraftd.broker import free_port
from tests.deploy.scraping import Page
from tests.deploy.tools import ALERTS, CHART, ROOT, need, program, run, running
from tests.support.deployment import Deployment
from tests.support.waiting import until
from tests.support.worker import COMMAND

ODD = 'it\'s "odd" \\ `x` .* $job {名}\n'
DASHBOARDS = {path.name: json.loads(path.read_text()) for path in (CHART / "dashboards").iterdir()}


class Prometheus:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"

    def get(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}"
        with build_opener(ProxyHandler({})).open(url) as response:
            return json.load(response)["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.get("query", query=query)["result"]]


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    program("prometheus")
    folder, prometheus = tmp_path_factory.mktemp("monitoring"), Prometheus()
    keys = yaml.safe_load((ROOT / "docker/compose/redraft.yaml").read_text())
    deployment = Deployment(
        broker.address, folder, **{key: keys[key] for key in keys.keys() - {"name", "kafka"}}
    )
    try:
        workers = [deployment.start().ready(), deployment.start().ready()]
        settings = yaml.safe_load((ROOT / "docker/compose/prometheus.yaml").read_text())
        settings["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
        settings["rule_files"] = [str(ALERTS)]
        settings["scrape_configs"][0]["static_configs"] = [{"targets": [one.url[7:] for one in workers]}]
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(settings))
        flags = "--config.file=prometheus.yaml", f"--web.listen-address={prometheus.address}"
        with running(folder / "prometheus.log", "prometheus", *flags, "--storage.tsdb.path=tsdb", cwd=folder):
            until(lambda: "ready to receive" in (folder / "prometheus.log").read_text())
            until(lambda: all(scrape(one)("tasks", state="running") == 2 for one in workers))
            until(lambda: len(prometheus.values("count_over_time(redraft_records_total[1m]) > 1")) == 2)
            feed = "demo", "--feed", "--config", deployment.path, "--rate", 2000, "--records", 1000
            run(*COMMAND, *feed, "--delay", 1)
            features = {"amount": 900, "verified": False}
            deployment.send([{"tenant": ODD, "features": features, "label": True}, b"not JSON"])
            until(lambda: prometheus.values("sum(redraft_labelled_total)") == [4001])
            until(lambda: len(prometheus.values("count_over_time(redraft_tenant_distance[1m]) > 1")) == 5)
            yield deployment, prometheus
    finally:
        deployment.close()


def scrape(worker):
    status, text = worker.request("/metrics")
    assert status == 200
    return Page(text)


def filled(query, tenant):
    """As Grafana fills the variables in."""
    variables = {"$namespace": ".*", "$job": "redraft", "$__rate_interval": "5m"}
    variables["${tenant:percentencode}"] = quote(tenant, safe="")
    return re.sub(r"\$\w+|\$\{.*?\}", lambda found: variables[found[0]], query)


@pytest.mark.parametrize("tenant", ["bookshop", ODD])
def test_every_dashboard_query_returns_data(site, tenant):
    _, prometheus = site
    for dashboard in DASHBOARDS.values():
        targets = [target for panel in dashboard["panels"] for target in panel.get("targets", ())]
        assert len(targets) > 20
        for target in targets:
            values = prometheus.values(filled(target["expr"], tenant))
            nothing_to_beat = tenant == ODD and target["expr"].startswith("1 - max")
            assert nothing_to_beat or (values and all(value == value for value in values)), target["expr"]


def test_the_tenant_variable_offers_every_name(site):
    (variable,) = [
        one for one in DASHBOARDS["redraft-tenant.json"]["templating"]["list"] if one["name"] == "tenant"
    ]
    series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"], "")).groups()
    names = site[1].get(f"label/{label}/values", **{"match[]": series})
    assert set(names) == {"airline", "arcade", "bookshop", "grocer", ODD}


def test_alerts_read_series_that_exist_and_are_quiet(site):
    _, prometheus = site
    for selector in set(re.findall(r"\w+\{job=.*?\}", ALERTS.read_text())):
        assert prometheus.values(selector), selector
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert {(rule["health"], rule["state"] == "firing") for rule in rules} == {("ok", False)}


def test_sums_stay_right_when_tenants_move(site):
    deployment, prometheus = site
    leaver, stayer = sorted(deployment.workers, key=lambda worker: -scrape(worker)("records_total"))
    wrong = sum(
        one.get("mistake", 0) for role in ("predictions", "outcomes") for one in deployment.read(role)
    )
    before = scrape(stayer)("records_total")
    leaver.stop()
    until(
        lambda: prometheus.values("sum(redraft_tasks{state='running'}) and count(redraft_tasks) == 2") == [4]
    )
    assert prometheus.values("sum(redraft_fleet_records)") == [4001]
    assert prometheus.values("sum(redraft_fleet_mistakes{verdict='decided'})") == [wrong]
    assert prometheus.values("count(redraft_tenant_records)") == [5]
    assert prometheus.values("redraft_records_total") == [before]

    # Tasks that go to a newcomer leave their counts behind, and take their series along.
    newcomer = deployment.start().ready()
    until(lambda: [scrape(one)("tasks", state="running") for one in (stayer, newcomer)] == [2, 2])
    old, new = scrape(stayer), scrape(newcomer)
    assert (old("records_total"), new("records_total")) == (before, 0)
    assert old("fleet_records") + new("fleet_records") == 4001
    assert len(old.tenants | new.tenants) == len(old.tenants) + len(new.tenants) == 5


def test_the_dashboards_are_what_the_script_writes(tmp_path):
    need("grafana-foundation-sdk", find_spec("grafana_foundation_sdk"))
    run(sys.executable, ROOT / "helm/dashboards", tmp_path)
    assert {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()} == DASHBOARDS
