"""The model's verdicts and probabilities."""

import numpy as np
import pytest

from redraft.features.records import from_records
from tests.reviser.streams import Run, flipped, holds, payments, records


@pytest.mark.parametrize("costs", [(np.nan, np.nan), (1, 500), (500, 1)])
@pytest.mark.parametrize(
    "rule", [None, "true", "not (amount > 500 or device != 'new') or age * 2 < attempts"]
)
def test_with_no_labels_it_is_the_experts_rule(rule, costs):
    rows = payments(500)
    verdicts = Run(rule).play(rows, costs=costs)
    assert (verdicts.prediction == holds(rule, rows)).all()
    assert (verdicts.revised == holds(rule, rows)).all()
    assert np.isfinite(verdicts.probability).all()


def test_probabilities_are_calibrated_and_close_to_the_true_ones():
    draw = np.random.default_rng(0)
    x = draw.normal(size=(10, 20_000))
    chance = 1 / (1 + np.exp(1 - draw.normal(size=10) @ x))
    labels = draw.random(20_000) < chance
    rows = from_records(records(**{f"x{n}": column for n, column in enumerate(x)}))
    said = Run("x0 > 0").play(rows, labels).probability
    assert np.abs(said - chance)[2000:].mean() < 0.05
    for tenth in range(10):
        among = (said * 10).astype(int) == tenth
        assert abs(said[among].mean() - labels[among].mean()) < 0.04


def test_a_curved_boundary_is_learned_without_a_rule():
    x, y = np.random.default_rng(0).normal(size=(2, 4000))
    labels = np.sin(2 * x) * y > 0
    verdicts = Run(None).play(from_records(records(x=x, y=y)), labels)
    assert np.mean((verdicts.prediction != labels)[2000:]) < 0.07


@pytest.mark.parametrize("noise", [0.02, 0.2, 0.4])
def test_it_costs_little_when_nothing_beats_the_rule(noise):
    rule, rows = "amount > 500 and not verified", payments(5000)
    labels = flipped(holds(rule, rows), noise)
    assert (Run(rule).play(rows, labels).prediction != labels).sum() <= 1.03 * (
        holds(rule, rows) != labels
    ).sum() + 3


def test_very_young_tenants_do_no_worse_than_the_rule():
    rule, rows = "amount > 500 and not verified", payments(12_000)
    labels = flipped(holds("amount > 700", rows), 0.02)
    verdicts = Run(rule, 3000).play(rows, labels, tenant=np.arange(12_000) // 4)
    assert (verdicts.prediction != labels).sum() <= 1.03 * (holds(rule, rows) != labels).sum()


def test_it_follows_drift_and_says_so():
    run, before, after = Run("amount > 600"), payments(10_000), payments(600, seed=1)
    run.play(before, flipped(holds("amount > 600", before), 0.02))
    assert run.facts()["drift"] < 0.3
    truth = holds("attempts > 5", after)
    verdicts = run.play(after, flipped(truth, 0.02))
    assert np.mean((verdicts.prediction != truth)[300:]) < 0.02
    assert np.mean((verdicts.revised != truth)[300:]) < 0.04
    assert run.facts()["drift"] > 0.3


def test_late_labels_do_not_teach_it_to_repeat_the_last_one():
    draw = np.random.default_rng(0)
    labels = np.cumsum(draw.random(6000) < 0.02) % 2 == 1
    signal = labels + draw.normal(size=6000) / 2
    rows, run, late = from_records(records(signal=signal)), Run(None), []
    for start in range(0, 6000, 500):
        part = np.arange(start, start + 500)
        late.append(run.play(rows.take(part), seq=part + start).prediction)
        run.play(rows.take(part), labels[part], seq=part + start, late=True)
    alone = np.mean((signal > 0.5) != labels)
    assert np.mean((np.concatenate(late) != labels)[1000:]) < alone + 0.04
    assert np.mean(Run(None).play(rows, labels).prediction != labels) < alone / 2


def fraud(count, seed, sharp):
    """0.5% positives, and a rule of about 20% precision that catches most of them."""
    rule, rows, draw = (
        "amount > 1250 and not verified",
        payments(count, seed),
        np.random.default_rng([seed, 2]),
    )
    fired = holds(rule, rows)
    if sharp:
        labels = fired & holds("device == 'new'", rows) & (draw.random(count) < 0.8)
    else:
        labels = fired & (draw.random(count) < 1 / (1 + np.exp(8.5 - 1.4 * rows.numbers("attempts"))))
    labels |= holds("country == 'NG' and age > 69", rows) | (draw.random(count) < 0.0003)
    assert 0.004 < labels.mean() < 0.0065
    assert 0.15 < labels[fired].mean() < 0.27
    return rule, rows, labels, fired


@pytest.mark.parametrize("sharp", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_rare_positives_keep_the_experts_recall_with_fewer_false_alarms(seed, sharp):
    rule, rows, labels, fired = fraud(60_000, seed, sharp)
    flagged = Run(rule).play(rows, labels).prediction == 1
    assert (flagged & labels).sum() >= (fired & labels).sum()
    assert (flagged & ~labels).sum() < 0.85 * (fired & ~labels).sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_rule_that_catches_every_rare_positive_loses_none_when_it_is_narrowed(seed):
    rule, rows = "amount > 1150 and not verified", payments(40_000, seed)
    fired = holds(rule, rows)
    labels = fired & holds("device == 'new'", rows) & (np.random.default_rng([seed, 3]).random(40_000) < 0.8)
    flagged = Run(rule).play(rows, labels).prediction == 1
    assert flagged[labels].all()
    assert (flagged & ~labels).sum() < 0.4 * (fired & ~labels).sum()


def test_false_alarms_are_dropped_once_recall_is_far_above_the_experts():
    rule, rows, draw = "amount > 1250 and not verified", payments(60_000, 0), np.random.default_rng(4)
    fired = holds(rule, rows)
    labels = fired & (draw.random(rows.size) < 0.03) | holds("country == 'NG' and age > 67", rows)
    flagged, late = Run(rule).play(rows, labels).prediction == 1, np.arange(rows.size) >= 30_000
    assert labels.mean() < 0.01
    assert (flagged & labels)[late].sum() > 2 * (fired & labels)[late].sum()
    assert (flagged & ~labels)[late].sum() < 0.1 * (fired & ~labels)[late].sum()


@pytest.mark.parametrize("miss", [3, 50, "amount"])
def test_costs_lower_the_total_cost(miss):
    rule, rows, labels, fired = fraud(60_000, 0, sharp=False)
    costs = np.ones((rows.size, 2)) * (20, 1) if miss == "amount" else np.ones((rows.size, 2))
    costs[:, 1] = rows.numbers(miss) if miss == "amount" else miss
    verdicts = Run(rule).play(rows, labels, costs=costs)
    stakes = np.where(labels, costs[:, 1], costs[:, 0])
    assert stakes[verdicts.prediction != labels].sum() < 0.9 * stakes[fired != labels].sum()
    assert stakes[verdicts.revised != labels].sum() < stakes[fired != labels].sum()


def test_a_young_tenant_soon_knows_that_positives_are_rare():
    rows, rule = payments(8000), "amount > 1200"
    labels = np.random.default_rng(0).random(8000) < 0.002
    said = Run(rule, 80).play(rows, labels, tenant=np.arange(8000) // 100).probability
    assert said[~holds(rule, rows) & (np.arange(8000) % 100 >= 20)].mean() < 0.01
