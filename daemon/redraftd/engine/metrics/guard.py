"""The last guard: a tenant falls back on the frozen rule while its own verdicts cannot be trusted.

It weighs labels when they are learned, which is in the records' order, so a batch that is sorted by class
does not mislead it. That can be weeks later, so it also watches the share of records that are flagged.
"""

from typing import Any

import numpy as np

from redraft.compiled import leaf
from redraftd.engine.steps import Step
from redraftd.engine.tenants.table import TenantRow

TRUSTED, WORSE, LEAP = range(3)
REASONS = {
    TRUSTED: "the tenant's own verdicts have earned their place again",
    WORSE: "the tenant's own verdicts cost clearly more than the frozen rule's",
    LEAP: "the tenant's share of flags leapt, and the labels do not justify that",
}

# A cumulative sum of the cost beyond the frozen rule's, in standard deviations of a verdict that breaks even.
# With equal costs, 13 losses in a row fall back, and 7 wins in a row earn the place again.
FALL_SIGMAS, RETURN_SIGMAS = 3.5, 2.5
FADE = 0.001  # of the sum at each disagreement, so that a long past cannot hide a sudden failure

QUICK, SLOW = 200, 5000  # records over which shares are averaged
LEAP_MARGIN = 0.05  # of all records, which is beyond the noise of the quick average
LEAP_RETURN = 0.75  # of the limit, so that a share close to it does not flap
# An attack comes as a burst of true flags. So a leap may risk this share of the cost that the verdicts have
# saved, up to so many false alarms, before the tenant falls back.
RISKED_SHARE, MOST_RISKED = 0.5, 200
PROPOSED, FROZEN, POSITIVE_NOW, POSITIVE_USUALLY, MISS_COST, ALARM_COST, CORRECTIONS = range(
    7
)  # in `averages`
RUN_OF_CORRECTIONS = 50  # within about QUICK labels, which routine corrections do not reach


def entry(tenant: str, step: Step) -> dict[str, Any]:
    """The message of the rules topic for a step at which the guard turned."""
    state = int(step["fallback"])
    return {
        "tenant": tenant,
        "command": "fall-back" if state else "resume",
        "who": "guard",
        "why": REASONS[state],
        "time": int(step["time"]),
        "status": "applied",
        "record_seq": int(step["record"]),
    }


def reset(tenant: np.void) -> None:
    """Give a new model a clean slate."""
    tenant["fallback"] = tenant["evidence"] = tenant["evidence_variance"] = tenant["averages"][PROPOSED] = 0
    tenant["guarded_since"], tenant["leap_allowance"] = tenant["seq"], 0


@leaf
def watch_flags(tenant: TenantRow, proposed: bool, frozen: bool, alarm_cost: float, miss_cost: float) -> None:
    """Note a new record's verdicts."""
    averages = tenant.averages
    tenant.guard_records += 1
    averages[PROPOSED] += (proposed - averages[PROPOSED]) / QUICK
    averages[FROZEN] += (frozen - averages[FROZEN]) / min(tenant.guard_records, QUICK)
    averages[ALARM_COST] += (alarm_cost - averages[ALARM_COST]) / min(tenant.guard_records, QUICK)
    averages[MISS_COST] += (miss_cost - averages[MISS_COST]) / min(tenant.guard_records, QUICK)
    # A flag pays only where a positive is likely enough, so this many flags for each positive is the most
    # that any right model could raise.
    flags_per_positive = 1 + averages[MISS_COST] / max(averages[ALARM_COST], 1e-9)
    justified = flags_per_positive * max(averages[POSITIVE_NOW], averages[POSITIVE_USUALLY])
    limit = max(2 * averages[FROZEN], justified) + LEAP_MARGIN
    if tenant.fallback == TRUSTED and averages[PROPOSED] > limit and tenant.guard_labels:
        if tenant.leap_allowance <= averages[ALARM_COST]:
            _turn(tenant, LEAP)
        elif proposed and not frozen:
            tenant.leap_allowance -= alarm_cost
    elif tenant.fallback == LEAP and averages[PROPOSED] < LEAP_RETURN * limit:
        _turn(tenant, TRUSTED)


@leaf
def weigh_label(
    tenant: TenantRow, proposed: bool, frozen: bool, label: bool, alarm_cost: float, miss_cost: float
) -> None:
    """Note a label that is learned, with the verdicts that its record got when it came."""
    tenant.guard_labels += 1
    tenant.averages[CORRECTIONS] *= 1 - 1 / QUICK
    for place, span in (POSITIVE_NOW, QUICK), (POSITIVE_USUALLY, SLOW):
        tenant.averages[place] += (label - tenant.averages[place]) / min(tenant.guard_labels, span)
    if proposed == frozen:
        return
    # The sum is of evidence for a change: against the verdicts while they stand, and for them otherwise.
    has_fallen = tenant.fallback == WORSE
    stake = miss_cost if label else alarm_cost
    allowance = tenant.leap_allowance + RISKED_SHARE * (stake if proposed == label else -stake)
    most = MOST_RISKED * tenant.averages[ALARM_COST]
    tenant.leap_allowance = min(max(allowance, -most), most)
    evidence = stake if (proposed == label) == has_fallen else -stake
    # Where one error is far dearer, it takes many of the other to balance it, and one of it proves nothing.
    kept = 1 - FADE * min(alarm_cost, miss_cost) / max(alarm_cost, miss_cost, 1e-9)
    tenant.evidence = max(kept * tenant.evidence + evidence, 0.0)
    variance = max(alarm_cost * miss_cost, evidence * stake) + kept**2 * tenant.evidence_variance
    tenant.evidence_variance = variance if tenant.evidence else 0.0
    if tenant.evidence > (RETURN_SIGMAS if has_fallen else FALL_SIGMAS) * np.sqrt(variance):
        _turn(tenant, TRUSTED if has_fallen else WORSE)
        tenant.evidence = tenant.evidence_variance = 0.0


@leaf
def note_correction(tenant: TenantRow, seq: int) -> None:
    """A run of corrections changes the model, so the verdicts that it gave before say nothing of it now."""
    tenant.averages[CORRECTIONS] += 1
    if tenant.averages[CORRECTIONS] >= RUN_OF_CORRECTIONS:
        tenant.guarded_since, tenant.evidence, tenant.evidence_variance = seq, 0.0, 0.0
        if tenant.fallback == WORSE:
            _turn(tenant, TRUSTED)


@leaf
def _turn(tenant: TenantRow, state: int) -> None:
    tenant.fallback = state
    tenant.fallbacks += state != TRUSTED
