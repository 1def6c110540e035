import json

import pytest
import yaml

from redraftd.config import Config, load
from tests.deploy.tools import CHART, EVERYTHING, ROOT, Release, attempt, run

GIB = 2**30


def loaded(release, root, secrets=None):
    """The configuration as a worker in that pod reads it."""
    variables = release.stage(root, secrets)
    variables = {name: f"{root}{value}" if value[0] == "/" else value for name, value in variables.items()}
    return load(root / release.container["args"][2][1:], variables)


@pytest.mark.parametrize("values", [{}, EVERYTHING])
def test_lint(values):
    done = attempt("helm", "lint", "--strict", CHART, "-f", "-", input=json.dumps(values))
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_the_chart_keeps_up_with_the_product():
    sections = json.loads((CHART / "values.schema.json").read_text())["properties"]["config"]["properties"]
    assert set(sections) == set(Config.__struct_fields__)
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert f'\nversion = "{version}"' in (ROOT / "pyproject.toml").read_text()


def test_the_configuration_arrives_unchanged(tmp_path):
    rule = 'note == "{{ .Release.Name }} $(HOME) \\"x\\": #" or\n  ' + " or ".join(["amount > 1e9"] * 20)
    tenants = {name: {"model": {"kind": "naive-bayes"}} for name in ("007", "no", "a.b", "名")}
    given = {"model": {"rule": rule}, "tenants": tenants, "limits": {"tenants": 123456789}}
    release = Release(config=given | {"http": {"host": "127.0.0.1", "port": 9000}})
    config = loaded(release, tmp_path)
    assert (config.model["rule"], set(config.tenants)) == (rule, set(tenants))
    assert config.limits.tenants == 123456789
    assert (config.http.host, config.http.port) == ("0.0.0.0", release.container["ports"][0]["containerPort"])
    assert len(config.http.secret("token")) >= 40


def test_pods_roll_when_the_configuration_changes_and_only_then():
    one, same, other = (Release(config={"model": {"rule": rule}}).pod for rule in "aab")
    assert one == same != other


def test_releases_share_nothing():
    releases = [Release(*where, **EVERYTHING) for where in (("a", "x"), ("b", "x"), ("a", "y"), ("1.a", "x"))]
    objects = [
        (one["kind"], one["metadata"]["namespace"], one["metadata"]["name"])
        for release in releases
        for one in release.objects
    ]
    assert len(set(objects)) == len(objects)
    assert len({yaml.safe_load(release.file)["name"] for release in releases}) == len(releases)
    theirs = releases[1].pod["metadata"]["labels"].items()
    assert not releases[0]["Service"]["spec"]["selector"].items() <= theirs


@pytest.mark.parametrize(
    ("limit", "size"), [("4Gi", 4 * GIB), ("1.5Gi", 1.5 * GIB), ("900M", 9e8), (2**34, 2**34)]
)
def test_memory_and_grace_follow_the_limit(limit, size, tmp_path):
    release = Release(resources={"limits": {"memory": limit}})
    config = loaded(release, tmp_path)
    assert config.limits.budget.memory == size
    assert release.pod["spec"]["terminationGracePeriodSeconds"] == 60 + 30 * (size // GIB)


def test_no_memory_limit_leaves_the_product_defaults(tmp_path):
    release = Release(resources={"limits": None}, prometheusRule={"enabled": True})
    assert loaded(release, tmp_path).limits == Config().limits


def test_existing_secrets_reach_their_settings(tmp_path):
    def named(**names):
        return {what: {"name": name} for what, name in names.items()}

    login = named(ca="authority", cert="user", keyPassword="lock", username="user", password="user")
    release = Release(
        config={
            "kafka": {"tls": True, "sasl": {"mechanism": "PLAIN"}},
            "input": {"registry": {"url": "https://registry.example"}},
        },
        secrets={"kafka": login, "registry": named(ca="other", token="api"), **named(apiToken="api")},
    )
    held = {
        "authority": {"ca.crt": "CA"},
        "other": {"ca.crt": "OTHER"},
        "user": {"tls.crt": "CERT", "tls.key": "KEY", "username": "ada", "password": "sesame"},
        "lock": {"password": "lock"},
        "api": {"token": "ticket"},
    }
    config = loaded(release, tmp_path, held)
    tls, sasl, registry = config.kafka.tls, config.kafka.sasl, config.input.registry
    assert [tls.secret(name) for name in ("ca", "cert", "key", "key_password")] == [
        "CA",
        "CERT",
        "KEY",
        "lock",
    ]
    assert (sasl.username, sasl.secret("password")) == ("ada", "sesame")
    assert (registry.tls.secret("ca"), registry.secret("token")) == ("OTHER", "ticket")
    assert config.http.secret("token") == "ticket"
    assert "Secret" not in release.kinds


def test_switches():
    optional = {"ServiceMonitor", "PrometheusRule", "ScaledObject", "TriggerAuthentication"}
    release = Release(**EVERYTHING)
    assert release.kinds - Release().kinds == optional
    assert "replicas" not in release["Deployment"]["spec"]
    (dashboards,) = [one for one in release.objects if "grafana_dashboard" in one["metadata"]["labels"]]
    assert {name: json.loads(text) for name, text in dashboards["data"].items()} == {
        path.name: json.loads(path.read_text()) for path in (CHART / "dashboards").iterdir()
    }


def test_the_console_is_off_until_asked_for_and_then_needs_its_own_token(tmp_path):
    assert not [one for one in Release().objects if "console" in one["metadata"]["name"]]
    values = {
        "config": {"kafka": {"sasl": {"mechanism": "PLAIN", "username": "ada"}}},
        "secrets": {"kafka": {"password": {"name": "daemon"}}},
        "console": {"enabled": True, "kafka": {"password": {"name": "operator"}}},
    }
    workers, console = Release(**values), Release(part="redraft-console", **values)
    config = loaded(console, tmp_path, {"operator": {"password": "sesame"}})
    assert config.kafka.sasl.secret("password") == "sesame"
    assert len({config.console.secret("token"), config.http.secret("token"), None}) == 3
    assert "console-token" not in json.dumps(workers.pod) and "operator" not in json.dumps(workers.pod)
    assert console.container["args"][-1] == f"http://{workers['Service']['metadata']['name']}:8000"
    labels = console.pod["metadata"]["labels"].items()
    assert console["Service"]["spec"]["selector"].items() <= labels
    assert not workers["Service"]["spec"]["selector"].items() <= labels
    (callers,) = workers["NetworkPolicy"]["spec"]["ingress"]
    assert callers["from"][-1]["podSelector"]["matchLabels"].items() <= labels
    assert "ingress" not in console["NetworkPolicy"]["spec"]


def test_the_console_behind_a_proxy_has_no_token_and_rolls_no_worker(tmp_path):
    settings = {"url": "https://rules.example", "proxy": {"addresses": "10.0.0.7", "user_header": "X-User"}}
    values = {"console": {"enabled": True}, "config": {"console": settings}}
    config = loaded(Release(part="redraft-console", **values), tmp_path)
    assert config.console.proxy.user_header == "X-User" and not config.console.has("token")
    assert Release(**values).pod == Release().pod


def test_keda_logs_in_as_the_workers_do():
    release = Release(**EVERYTHING)
    (trigger,) = release["ScaledObject"]["spec"]["triggers"]
    wanted = {"consumerGroup": "risk.fraud", "topic": "risk.fraud.instances", "lagThreshold": "100000"}
    assert (wanted | {"tls": "enable", "sasl": "scram_sha512"}).items() <= trigger["metadata"].items()
    login = release["TriggerAuthentication"]["spec"]
    assert {one["parameter"]: one["name"] for one in login["secretTargetRef"]} == {
        "ca": "authority",
        "password": "user",
    }
    (username,) = login["configMapTargetRef"]
    assert release["ConfigMap"]["data"][username["key"]] == "ada"

    plain = Release(
        keda={"enabled": True}, config={"kafka": {"bootstrap_servers": ["a:1", "b.far:2", "[::1]:3"]}}
    )
    (trigger,) = plain["ScaledObject"]["spec"]["triggers"]
    assert {"tls": "disable", "sasl": "none"}.items() <= trigger["metadata"].items()
    assert trigger["metadata"]["bootstrapServers"] == "a.risk.svc:1,b.far:2,[::1]:3"  # KEDA runs elsewhere
    assert "authenticationRef" not in trigger


def test_a_release_alerts_on_itself_alone(tmp_path):
    settings = {"enabled": True, "disabled": ["RedraftLagging"], "alertLabels": {"team": "risk"}}
    rules = Release(prometheusRule=settings)["PrometheusRule"]["spec"]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")
    alerts = {rule["alert"]: rule for group in rules["groups"] for rule in group["rules"]}
    for rule in alerts.values():
        assert rule["expr"].count("{") == rule["expr"].count('{job="fraud-redraft", namespace="risk"') > 0
        assert rule["labels"]["team"] == "risk"
    assert "RedraftLagging" not in alerts


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("replicaCount=3", "replicaCount"),
        ("config.modle.rule=a", "modle"),
        ("config.kafka.bootstrap_servers=", "Set config.kafka.bootstrap_servers"),
        ("config.kafka.sasl.password=sesame", "readable in a ConfigMap"),
        ("config.http.token=sesame", "readable in a ConfigMap"),
        ("config.console.token=sesame", "readable in a ConfigMap"),
        ("config.limits.waiting_bytes=3000000000", "over half"),
        ("resources.limits.memory=100Mi", "at least 512Mi"),
        ("secrets.kafka.password.name=user", "needs config.kafka.sasl.mechanism"),
        ("secrets.registry.ca.name=authority", "needs config.input.registry.url"),
        ("keda.enabled=true,config.topics.tasks=3", "would stay idle"),
        ("keda.enabled=true,config.kafka.tls.ca_file=/ca.pem", "KEDA cannot use"),
    ],
)
def test_refusals(settings, said):
    done = attempt("helm", "template", CHART, "--set", settings)
    assert done.returncode and said in done.stderr and "sesame" not in done.stderr


def test_the_compose_file_is_whole():
    found = json.loads(
        run("docker-compose", "-f", ROOT / "docker/compose.yaml", "config", "--format", "json")
    )
    for service in found["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert all((ROOT / one["source"]).exists() for one in service["volumes"] if one["type"] == "bind")
    (server,) = load(ROOT / "docker/compose/redraft.yaml", {}).kafka.servers
    assert f"://{server}" in found["services"]["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
