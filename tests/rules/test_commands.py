import json
import random
from itertools import product

import pytest
import yaml

from redraft.errors import RedraftError
from redraft.rules import parse
from redraftd.cli.rule import rule as app
from tests.rules import reference


@pytest.fixture
def run(capsys):
    def run(*words):
        app(list(map(str, words)), result_action="return_value", exit_on_error=False)
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in words else out

    return run


@pytest.fixture
def sample(tmp_path):
    chance = random.Random(0)
    lines = [
        f"t-{chance.getrandbits(40)},{1700000000 + 60 * i},{chance.uniform(0, 1000):.2f},"
        f"{chance.choice(['DE', 'FR', 'a: b #c'])},{chance.choice(['true', 'false'])},eu,{i % 2}"
        for i in range(500)
    ]
    (path := tmp_path / "sample.csv").write_text(
        "\n".join(["id,at,amount,country,verified,zone,label", *lines])
    )
    return path


def test_check(run):
    report = run("check", "a and b or c and d or x > 2 and x < 1", "--json")
    assert [(f["kind"], f["part"]) for f in report["findings"]] == [("contradictory", "x > 2 and x < 1")]
    assert (report["simplified"], report["k"], report["limits"]) == ("a and b or c and d", 2, {})
    assert "Smallest k: 1." in run("check", "-- a comment\na or b and c", "--strict")
    with pytest.raises(SystemExit, match="1"):
        run("check", "a and a", "--strict")


def test_a_conjunction_gets_a_k_that_the_reviser_takes(run):
    report = run("check", "a and b", "--json")
    assert (report["k"], report["bound_per_edit"]) == (0, 9 * 2 + 3 * 2 + 3)  # 4 literals, 4 projections
    assert "with k = 1 " in run("check", "a and b")
    assert run("convert", "a and b", "--to", "k-pdnf", "--json")["k"] == 1


def test_check_names_its_limits(run):
    rule = " and ".join(f"(a{i} or b{i})" for i in range(20))
    report = run("check", rule, "--seconds", "1e-9", "--json")
    assert (report["k"], set(report["limits"])) == (None, {"findings", "terms", "k"})
    assert "Raise --seconds" in run("check", rule, "--seconds", "1e-9")


def test_check_refuses(run, capsys, sample):
    with pytest.raises(RedraftError, match='Did you mean "amount"'):
        run("check", "amuont > 1", "--data", sample, "--json")
    assert json.loads(capsys.readouterr().out)["valid"] is False


def test_check_finds_nested_fields(run, tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"card": {"country": "DE"}}\n')
    assert run("check", "card.country == 'DE'", "--data", path, "--json")["valid"]


def test_diff(run):
    report = run("diff", "power > 8500 or hot", "power > 9000 or hot", "--json")
    assert report["edits"] == ["changed power > 8500 to power > 9000"]
    assert 8500 < report["only_old"]["power"] <= 9000
    assert (report["only_old"]["hot"], report["only_new"], report["equivalent"]) == (False, None, False)
    assert run("diff", "x in [1, 2]", "x = 2 OR x = 1", "--json")["equivalent"] is True
    assert run("diff", "x + 1 > 2", "x > 1", "--json")["equivalent"] is None


def test_diff_prints_text_as_text(run):
    out = run("diff", 'x == "[red]a"', 'x == "\\u009b2J"')
    assert '- x == "[red]a"' in out
    assert '+ x == "\\u009b2J"' in out
    assert all(line.isprintable() for line in out.splitlines())


def test_convert(run):
    text = "(a or b) and c or not a and d"
    forms = [parse(run("convert", text, "--to", to)) for to in ("sql", "rule", "dnf", "k-pdnf")]
    forms.append(parse(run("convert", text, "--to", "k-pdnf", "--k", 3)))
    *tests, otherwise = run("convert", text, "--to", "decision-list").splitlines()
    tests = [line.removeprefix("if ").split(" then ") for line in tests] + [("true", otherwise.split()[1])]
    for a, b, c, d in product([False, True], repeat=4):
        record = {"a": a, "b": b, "c": c, "d": d}
        answers = {reference.value(form, record) for form in forms}
        answers.add(next(then == "true" for test, then in tests if reference.value(parse(test), record)))
        assert answers == {((a or b) and c) or (not a and d)}


def test_a_decision_list_ends_at_the_item_that_always_holds(run):
    assert run("convert", "true", "--to", "decision-list") == "else true\n"


def test_convert_refuses(run):
    with pytest.raises(RedraftError, match="not 1-projective"):
        run("convert", "a and b or c and d", "--to", "k-pdnf", "--k", 1)
    with pytest.raises(RedraftError, match="more than 100,000"):
        run("convert", " and ".join(f"(a{i} or b{i})" for i in range(99)), "--to", "dnf")


def test_variables(run, sample):
    listed = yaml.safe_load(run("variables", sample, "--rule", "amount > 512.5"))["model"]["variables"]
    assert listed[0] == "amount > 512.5"
    assert [parse(text).other.value for text in listed[1:5]] == pytest.approx([200, 400, 600, 800], abs=50)
    assert set(listed[5:]) == {'country == "DE"', 'country == "FR"', 'country == "a: b #c"', "verified"}
    report = run("variables", sample, "--exclude", "amount", "--categories", 1, "--json")
    assert (len(report["variables"]), set(report["skipped"])) == (2, {"id", "at", "zone"})
    assert run("variables", sample, "--exclude", "amount,country", "--json")["variables"] == ["verified"]
