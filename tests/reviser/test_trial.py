"""An edit comes into force when records that it was not fitted to support it."""

import numpy as np
import pytest

from redraft.features.records import from_records
from redraft.revision.default.search.implication import implies, lies_within, without_dead
from redraft.rules import parse
from tests.reviser.streams import Run, flipped, holds, payments, records


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_edit_on_clean_labels_comes_quickly(seed):
    rows = payments(300, seed)
    revisions = Run("amount > 300").play(rows, holds("amount > 300 and verified", rows)).revisions
    assert revisions[-1].rule == "amount > 300 and verified"


def test_what_fits_only_the_first_records_is_never_published():
    run, first, later = Run("amount > 500"), payments(200), payments(2000, seed=1)
    labels = flipped(holds("amount > 500", first), 0.05)
    labels[np.flatnonzero(holds('country == "NG" and amount <= 500', first))[:6]] = True
    assert not run.play(first, labels).revisions
    assert not run.play(later, flipped(holds("amount > 500", later), 0.05)).revisions


def test_most_revisions_of_noisy_tenants_are_improvements():
    rule, truth = "amount > 500", "amount > 350 and verified or attempts > 6"
    rows, unseen, better = payments(12_000), payments(5000, seed=1), []
    verdicts = Run(rule, 20).play(rows, flipped(holds(truth, rows), 0.15), tenant=np.arange(12_000) % 20)
    for change in verdicts.revisions:
        new, old = (
            (holds(text, unseen) != holds(truth, unseen)).sum() for text in (change.rule, change.previous)
        )
        better.append(new < old)
    assert len(better) >= 20
    assert np.mean(better) >= 0.85


def test_late_labels_do_not_make_it_chase_a_day_that_is_over():
    """Each day has its own threshold, around the rule's."""
    draw, days, size = np.random.default_rng(0), 60, 300
    x = draw.normal(size=(days, size))
    labels = x + draw.normal(size=x.shape) / 3 > draw.normal(size=(days, 1)) / 2

    def mistakes(late):
        run, total = Run("x > 0"), np.zeros(2)
        for day in range(days):
            rows, seq = from_records(records(x=x[day])), day * size + np.arange(size)
            verdicts = run.play(rows, seq=seq + size)
            total += (verdicts.prediction != labels[day]).sum(), (verdicts.revised != labels[day]).sum()
            run.play(rows, labels[day], seq=seq, late=late)
        return total / ((x > 0) != labels).sum()

    (model, rule), (chasing, _) = mistakes(late=True), mistakes(late=False)
    print(f"of the frozen rule's mistakes: model {model:.3f}, rule {rule:.3f}, chasing {chasing:.3f}")
    assert rule < 1.01
    assert model - 1 < (chasing - 1) / 2


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("x > 165 and not v and x > 286", "not v and x > 286"),
        ("x > 7 or x > 6.88 or x >= 7 and v", "x > 6.88"),
        ('c == "a" and c != "b"', 'c == "a"'),
        ('c in ["a", "b"] or c == "a" and x < 3', 'c in ["a", "b"]'),
        ("x between 1 and 2 or x < 5", "x < 5"),
        ("x > 1 and x < 5", "x > 1 and x < 5"),
    ],
)
def test_dead_parts_go(text, needed):
    rule = parse(text)
    assert (" or " if " or " in text else " and ").join(
        map(str, without_dead(rule.parts, " or " in text))
    ) == needed


def test_an_implication_holds_on_every_record():
    rows = from_records([{"x": x} for x in (None, "a", "2", True, *np.arange(0, 4, 0.5).tolist())])
    texts = [f"x {op} {n}" for op in ("<", "<=", "==", "!=", ">=", ">") for n in (1, 2)]
    texts += [
        "x",
        "x is not null",
        "x in [1, 2]",
        "x not in [1, 2]",
        "x between 1 and 2",
        "x not between 1 and 2",
    ]
    fired = {parse(text): holds(text, rows) for text in texts}
    pairs = [(narrow, wide) for narrow in fired for wide in fired if implies(narrow, wide)]
    assert len(pairs) > 2 * len(texts)
    assert not [(narrow, wide) for narrow, wide in pairs if (fired[narrow] & ~fired[wide]).any()]


def test_a_term_that_cannot_fire_is_not_printed():
    run = Run("amount > 900 and amount < 1000 or attempts > 6")
    run.play(rows := payments(50), holds(run.rule, rows))
    buffer = run.pool._models[run.slots[0]].buffer
    rule = buffer.in_force().copy()
    rule["value"][1], rule["intact"][1] = 900, False
    assert run.pool._writer.word(buffer, rule).text == "attempts > 6"


def test_a_rule_lies_within_one_that_has_a_wider_form_of_each_term():
    old, new = parse("a > 500 and not b or c >= 4"), parse("a > 900 and not b or c >= 4")
    assert lies_within(new, old)
    assert not lies_within(old, new)
    assert not lies_within(parse("a > 900 or c >= 4"), old)
