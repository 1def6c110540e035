"""From a probability to a verdict: what errors cost, and when the model may overrule the rule."""

import numpy as np

from redraft.compiled import Array, Struct, accessor, array_at, inner, leaf
from redraft.revision.default.state.schema import COUNT, Component, TableSpec, column, line_at, struct
from redraft.revision.default.state.stream import LEAST_COST

# Set by trial, to hold the expert's recall on rare positives at the price of more false alarms.
# With no costs given, a miss costs more as the share of positives falls from COMMON to RARE.
COMMON, RARE = 0.018, 0.01
KEEP_COST = 80.0  # of a rare positive that the expert's rule catches
FIND_COST = 2.0  # of one that it does not
# KEEP_COST falls while the model has caught more than the expert: by 1/10 for each positive, to a quarter.
LEAST_URGENCY, AMPLE_SURPLUS = 0.25, 10.0
# From there both fade, until at this surplus every mistake counts as 1: about 200 positives are counted, so
# recall is then 15 points above the expert's. They come back if the surplus shrinks.
SAFE_SURPLUS = 30.0
FEW_POSITIVES, FEW_NEGATIVES = 25, 6000  # with fewer of both, nothing says which alarms are safe to drop

# Set by trial. A larger lead protects a young tenant's rule from chance, and delays the ensemble's gains.
LEAST_LEAD = 0.5  # mistakes that the model must have saved before it overrules the rule
DEEPEST = 8.0  # and the most that it can fall behind

# A gamma prior of the share of positives where the expert's rule is silent. A rule that is nearly right
# misses about half as many records as it flags. The shape is that of Jeffreys's prior.
MISSES_PER_FLAG, SHAPE = 0.5, 0.5
USUAL_FLAGGED_SHARE = 0.2  # before any record, and with no rule
RAREST_MISS = 0.001  # before any label, since a rule that never fires may just be wrong

COST_SPAN = 1000.0  # records in the average cost: about as many as the memory holds
NUDGE = 1e-6  # keeps the probability on the side of the verdict

DECISION = Component(
    name="decision",
    state=struct(
        lead=("f8", 2),  # what the ensemble would have saved by overruling a rule that is silent, or fires
        recall_deficit=column("f8", -1e30, 1e30),  # positives that only the expert caught, less the reverse
        passes=COUNT,  # negatives on which the expert's rule was silent
    ),
    tables={"doubted": TableSpec(np.dtype("u1"), lambda capacity: capacity.conditions)},
)


@accessor
def doubted_of(tenant: Struct) -> Array:
    """For each term, whether a label has ever spoken against it."""
    return array_at(line_at(tenant, tenant.extents.doubted, 0), (tenant.capacity.conditions,), np.uint8)


@inner
def miss_factor(tenant: Struct, baseline: bool) -> float:
    """How many false alarms a miss is worth, beyond any costs that were given."""
    if tenant.stream.priced:
        return 1.0
    share = (tenant.stream.seen[1] + 0.5) / (tenant.stream.seen[0] + tenant.stream.seen[1] + 1)
    return cost_of_rare_miss(share, tenant.decision.recall_deficit, baseline)


@leaf
def cost_of_rare_miss(share: float, deficit: float, baseline: bool) -> float:
    """For this share of positives, and a `recall_deficit`."""
    rarity = min(max((COMMON - share) / (COMMON - RARE), 0.0), 1.0)
    rarity *= min(max((SAFE_SURPLUS + deficit) / (SAFE_SURPLUS - AMPLE_SURPLUS), 0.0), 1.0)
    if baseline:
        urgency = 1 + deficit if deficit > 0 else max(1 + deficit / AMPLE_SURPLUS, LEAST_URGENCY)
        return 1 + rarity * rarity * KEEP_COST * urgency
    return 1 + rarity * (FIND_COST - 1)


@inner
def _has_earned_trust(tenant: Struct, fires: bool) -> bool:
    """Whether overruling the draft has paid: in this direction, or well in both and not badly in this."""
    seen, cost, leads = tenant.stream.seen, tenant.stream.cost, tenant.decision.lead
    least, lead = LEAST_LEAD * min(cost[0], cost[1]), leads[int(fires)]
    if tenant.dispersion.late and min(seen[0], seen[1]) == 0:  # the other class may be weeks behind
        return False
    unguided = tenant.capacity.atoms == 0 and seen[0] > 0 and seen[1] > 0  # no expert to defer to
    proven = unguided or leads[0] + leads[1] > 3 * least
    return bool(lead > (-3 * least if proven else least))


@inner
def temper(tenant: Struct, record: Struct, unlabelled: Array) -> None:
    """Until the expert's rule has missed a positive, hold the probability where it is silent to the prior's.

    The members would need hundreds of labels to learn that positives are rare. `unlabelled` is as in ADVICE.
    """
    passes, flags, learned = tenant.decision.passes, tenant.dispersion.counts[1], tenant.stream.learned
    if passes + flags != learned or record.baseline or record.drafted or record.advice.followed:
        return
    records = learned + unlabelled[0] + unlabelled[1]
    share = (flags + unlabelled[1] + 2 * USUAL_FLAGGED_SHARE) / (records + 2)
    prior = max(MISSES_PER_FLAG * (share if tenant.capacity.atoms else USUAL_FLAGGED_SHARE), RAREST_MISS)
    excess = record.probability * (SHAPE / prior + passes) / SHAPE
    record.probability /= np.sqrt(1 + excess * excess)  # a soft limit, which keeps records in their order


@inner
def decide(tenant: Struct, record: Struct, alarm_cost: float, miss_cost: float) -> None:
    """Take the cheaper verdict, unless that overrules the draft without the evidence to do so."""
    plain = np.isnan(miss_cost)
    if plain:
        alarm_cost, miss_cost = 1.0, miss_factor(tenant, record.baseline)
    record.preferred = record.probability * miss_cost > (1 - record.probability) * alarm_cost
    trusted, doubted = _has_earned_trust(tenant, record.drafted), doubted_of(tenant)
    for place in range(record.fired_count):  # what a term blocks may never get a label
        trusted &= doubted[record.fired[place]] > 0
    # Trees have seen more than this tenant's memory holds, but too few rare positives to risk recall on.
    may_drop = record.advice.positive_share > COMMON or -tenant.decision.recall_deficit >= SAFE_SURPLUS
    trusted |= record.advice.followed and (record.preferred or not plain or may_drop)
    record.prediction = record.preferred if trusted else record.drafted
    if plain and record.baseline and miss_cost > FIND_COST:  # the expert's recall is at stake
        record.prediction |= record.preferred or (
            tenant.stream.seen[1] < FEW_POSITIVES and tenant.stream.seen[0] < FEW_NEGATIVES
        )
    if plain and miss_cost == 1 and record.prediction != record.preferred:
        record.probability = 0.5 + (NUDGE if record.prediction else -NUDGE)


@inner
def keep_score(tenant: Struct, record: Struct, alarm_cost: float, miss_cost: float) -> float:
    """Note how the verdicts fared, and return the cost of getting this record wrong."""
    stream, label = tenant.stream, record.label
    stream.priced = not np.isnan(miss_cost)
    if not stream.priced:
        alarm_cost = miss_cost = 1.0
    rate = 1 / min(stream.learned + 1, COST_SPAN)
    stream.cost[0] += rate * (max(alarm_cost, LEAST_COST) - stream.cost[0])
    stream.cost[1] += rate * (max(miss_cost, LEAST_COST) - stream.cost[1])
    if record.preferred != record.drafted:
        side, stake = int(record.drafted), miss_cost * miss_factor(tenant, record.baseline)
        stake = stake if label else alarm_cost
        lead = tenant.decision.lead[side] + (stake if record.preferred == label else -stake)
        tenant.decision.lead[side] = max(lead, -DEEPEST * max(stream.cost[0], stream.cost[1]))
    if label:
        tenant.decision.recall_deficit += int(record.baseline) - int(record.prediction)
    tenant.decision.passes += not (label or record.baseline)
    doubt(tenant, record)
    stream.seen[int(label)] += 1
    return miss_cost if label else alarm_cost


@inner
def doubt(tenant: Struct, record: Struct) -> None:
    for place in range(0 if record.label else record.fired_count):
        doubted_of(tenant)[record.fired[place]] = True


@inner
def reset(tenant: Struct) -> None:
    tenant.decision.lead[0] = tenant.decision.lead[1] = tenant.decision.recall_deficit = 0
    tenant.decision.passes = 0
    for term in range(tenant.capacity.conditions):
        doubted_of(tenant)[term] = False
