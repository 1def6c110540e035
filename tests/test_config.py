import pytest

from redraft.errors import RedraftError
from redraftd.config import load
from redraftd.engine.warm_up import warm_up


def loaded(tmp_path, text, **environment):
    (tmp_path / "redraft.yaml").write_text(text)
    return load(tmp_path / "redraft.yaml", environment)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "kafka: {bootstrap_server: x}",
            'Unknown key "kafka.bootstrap_server". Did you mean "bootstrap_servers"',
        ),
        ("model: {kind: revwinn, rules: a}", 'Unknown key "model.rules". Did you mean "rule"'),
        ("model: {kind: revwinn, costs: {false_negativ: 1}}", 'Did you mean "false_negative"'),
        ("model: {kind: revwinn}\ntenants: {acme: {modle: {}}}", 'Did you mean "model"'),
        ("model: {kind: naive-bays}", 'Did you mean "naive-bayes"'),
        ("model: {kind: revwinn, rule: a >}", r"model\.rule: "),
        ("model: {kind: revwinn, rule: a and b}", "revwinnc"),
        ("model: {kind: revwinn}\nmodel: {kind: revwinnc}", 'the key "model" twice'),
        ("labels: {wait: a month}", "not a duration"),
        ("http: {port: eighty}", "http.port"),
        ("name: [", "not valid YAML"),
        ("# name: shop", "is empty"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, text, message):
    with pytest.raises(RedraftError, match=message) as caught:
        warm_up(loaded(tmp_path, text))
    assert "\n" not in str(caught.value)


def test_the_environment_overrides_the_file(tmp_path):
    variables = {"REDRAFT_HTTP__PORT": "81", "REDRAFT_NAME": "fraud", "REDRAFT_PORT": "tcp://service:8000"}
    config = loaded(tmp_path, "http: {port: 80}\nkafka: {bootstrap_servers: 'k:1'}", **variables)
    assert (config.http.port, config.name, config.kafka.bootstrap_servers) == (81, "fraud", "k:1")
    assert loaded(tmp_path, "on_change: keep", REDRAFT_ON_CHANGE="restart").on_change == "restart"


def test_a_tenant_of_another_kind_inherits_the_rule_but_not_the_options(tmp_path):
    tenants = "tenants: {007: {model: {kind: naive-bayes}}, no: {model: {rule: b}}}"
    config = loaded(tmp_path, "model: {kind: rev-k-pdnf, k: 1, rule: a}\n" + tenants)
    assert config.setup("007").learners["model"].rule == "a"
    assert config.setup("no").learners["model"].options["k"] == 1
    assert config.setup("no").learners["model"].rule == "b"
