"""The rule that comes back, and what is said about it."""

import numpy as np
import pytest

from redraft.errors import RedraftError
from redraft.rules import parse, terms
from tests.reviser.streams import Run, flipped, holds, payments, revised


@pytest.mark.parametrize(
    ("rule", "truth"),
    [
        ("amount > 850 or attempts >= 7", "amount > 900 or attempts >= 7"),
        ("amount > 500 and attempts >= 6", "amount > 500 and attempts >= 4"),
        ("amount between 100 and 450", "amount between 100 and 600"),
        ("amount not between 50 and 900", "amount not between 50 and 700"),
        ("amount > 500", "amount > 500 and not verified"),
        ("amount > 500 and verified and attempts < 4", "amount > 500 and attempts < 4"),
        ('amount > 900 or device == "new"', "amount > 900"),
        ("amount > 900", 'amount > 900 or country == "NG"'),
        ("amount > 900", "amount > 900 or device is null"),
        ('country == "BR" and verified', 'country in ["BR", "NG"] and verified'),
        ('country in ["BR", "IN", "NG"] and verified', 'country in ["BR", "NG"] and verified'),
        ('country not in ["DE", "FR"] and verified', 'country not in ["DE", "FR", "US"] and verified'),
        ('country not in ["DE", "FR"] and verified', 'country != "DE" and verified'),
        ("verified and (amount > 700 or attempts > 6)", "verified and (amount > 500 or attempts > 6)"),
        ("amount / attempts > 200", "amount / attempts > 200 and verified"),
        ('device like "n%" or amount > 800', 'device like "n%" or amount > 1000'),
        (None, "amount > 700"),
        ("amount / attempts > 200", "amount / attempts > 300"),
        ("abs(age - 40) between 5 and 10", "abs(age - 40) between 5 and 15"),
        ("not (amount > 500 or verified)", "not (amount > 700 or verified)"),
        ("not (amount between 100 and 450 or verified)", "not (amount between 100 and 600 or verified)"),
        (
            "verified and (amount > 900 or attempts > 5 and age < 40)",
            "verified and (amount > 900 or attempts > 3 and age < 40)",
        ),
    ],
)
def test_the_truth_comes_back_in_the_experts_words(rule, truth):
    assert revised(rule, truth) == truth


@pytest.mark.parametrize("noise", [0.05, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_noise_leaves_a_right_rule_unchanged(noise, seed):
    rule = 'amount > 900 and not verified or country in ["BR", "NG"] and attempts >= 5'
    assert revised(rule, rule, 10_000, noise, seed) == rule


@pytest.mark.parametrize(("noise", "most"), [(0.005, 2), (0.05, 6)])
def test_a_right_rule_is_seldom_touched_on_the_way(noise, most):
    rule, touched = "amount > 500 and not verified or attempts >= 7", 0
    for seed in range(50):
        rows = payments(1000, seed)
        touched += bool(Run(rule).play(rows, flipped(holds(rule, rows), noise, seed)).revisions)
    assert touched <= most


@pytest.mark.parametrize(
    ("rule", "truth"),
    [
        ("mcc == 7995", "mcc in [7995, 5812]"),
        ("mcc in [7995, 5812, 4829]", "mcc in [7995, 4829]"),
        ("amount > 900", "amount > 900 or mcc == 5999"),
        ("amount > 300", "amount > 300 and mcc != 5999"),
        ("type_id in [1, 2]", "type_id in [1, 2, 4]"),
        ("days_to_due_date > 10", "days_to_due_date > 20"),
        ("amount > 900", "amount > 900 or has_id"),
    ],
)
def test_numeric_codes_and_fields_that_only_sound_like_ids(rule, truth):
    draw, run = np.random.default_rng(9), Run(rule)
    rows = payments(
        3000,
        mcc=draw.choice([4829, 5411, 5541, 5812, 5999, 6011, 7995], 3000),
        type_id=draw.integers(0, 7, 3000),
        days_to_due_date=draw.integers(0, 40, 3000),
        has_id=draw.random(3000) < 0.2,
    )
    verdicts = run.play(rows, holds(truth, rows))
    run.slots[0] = run.pool.add(run.saved())
    assert run.facts()["rule"] == truth
    for change in verdicts.revisions:
        assert (verdicts.revised == holds(change.rule, rows))[verdicts.revision == change.revision].all()


def test_a_missing_term_is_found_through_noise_without_flapping():
    rows = payments(20_000)
    truth = holds('amount > 900 or country == "NG" and attempts > 4', rows)
    verdicts = Run("amount > 900").play(rows, flipped(truth, 0.1))
    assert np.mean(verdicts.revised[5000:] != truth[5000:]) < 0.002
    assert len(verdicts.revisions) <= 5


@pytest.mark.parametrize("seed", range(4))
def test_each_printed_revision_is_the_rule_that_runs(seed):
    rule = 'amount between 200 and 700 and (verified or age < 30) or country in ["DE", "FR"] and attempts > 5'
    rows, draw = payments(3000, seed), np.random.default_rng(seed)
    labels = rows.numbers("amount") / 400 + draw.normal(size=3000) / 4 > holds("device != 'new'", rows) + 0.5
    verdicts = Run(rule).play(rows, labels)
    assert [change.revision for change in verdicts.revisions] == list(range(1, len(verdicts.revisions) + 1))
    texts = [rule] + [change.rule for change in verdicts.revisions]
    assert len(texts) > 2
    assert [change.previous for change in verdicts.revisions] == texts[:-1]
    for number, text in enumerate(texts):
        assert str(parse(text)) == text
        during = verdicts.revision == number
        assert (verdicts.revised == holds(text, rows))[during].all()
    for row in range(0, 3000, 50):
        assert bool(verdicts.terms[row]) == verdicts.revised[row]
        assert all(holds(term, rows)[row] for term in verdicts.terms[row])


def test_a_revision_counts_what_it_fixes_and_causes():
    rows = payments(900)
    labels = flipped(holds("amount > 300 and verified", rows), 0.05)
    revisions = Run("amount > 300").play(rows, labels).revisions
    assert revisions[-1].rule == "amount > 300 and verified"
    for change in revisions:
        before, after = (
            (holds(text, rows) == labels)[: change.step + 1] for text in (change.previous, change.rule)
        )
        assert (change.fixes, change.causes) == ((after & ~before).sum(), (before & ~after).sum())
        assert change.evidence == change.step + 1


def test_a_revision_can_wait_for_approval():
    rows, run = payments(2000), Run("amount > 500", approve="manual")
    verdicts = run.play(rows, holds("amount > 500 and verified", rows))
    waiting = verdicts.revisions[-1]
    assert waiting.pending
    assert (verdicts.revised == holds("amount > 500", rows)).all()
    assert not verdicts.revision.any()
    assert (run.facts()["rule"], run.facts()["pending"]) == ("amount > 500", waiting.revision)

    run.slots[0] = run.pool.add(run.saved())
    with pytest.raises(RedraftError, match=f"but revision {waiting.revision} is"):
        run.pool.approve(run.slots[0], waiting.revision + 1)
    approved = run.pool.approve(run.slots[0], waiting.revision)
    assert approved.changes == ["added verified to amount > 500"]
    assert (approved.rule, approved.pending) == ("amount > 500 and verified", False)
    assert (run.play(rows).revised == holds(approved.rule, rows)).all()
    assert (run.facts()["pending"], run.facts()["distance"]) == (None, 1)
    with pytest.raises(RedraftError, match="No revision"):
        run.pool.approve(run.slots[0], waiting.revision)


def test_the_fields_that_overruled_the_rule_are_named():
    rows, run = payments(2000), Run("amount > 900", approve="manual", explain=True)
    verdicts = run.play(rows, holds('amount > 900 or country == "NG"', rows))
    overruled = verdicts.prediction != verdicts.revised
    assert not any(verdicts.overruled[row] for row in np.flatnonzero(~overruled))
    named = [verdicts.overruled[row][0] for row in np.flatnonzero(overruled)[20:]]
    assert named.count("country") > 0.9 * len(named) > 100


def test_a_term_survives_when_what_it_blocks_is_never_labelled():
    rows, run = payments(40_000), Run("attempts >= 7 or amount > 1200")
    blocked = holds("attempts >= 7", rows)
    verdicts = run.play(rows, blocked | holds("amount > 2000", rows), learn=~blocked)
    assert verdicts.prediction[blocked].all()
    assert terms(parse("attempts >= 7"))[0] in terms(parse(run.facts()["rule"]))
    assert run.facts()["revision"] > 0


def test_a_very_long_rule_is_kept_and_extended():
    rule = " or ".join(f"amount == {number}.25 and attempts == 9" for number in range(400))
    assert revised(rule, 'country == "NG"', 1000) == rule + ' or country == "NG"'
