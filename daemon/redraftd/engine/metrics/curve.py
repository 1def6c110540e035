"""A tenant's losses so far against its labelled records, thinned to a fixed number of points."""

import numpy as np

from redraft.compiled import leaf
from redraftd.engine.tenants.table import BASELINE, COST, CURVE_POINTS, DECIDED, LABELLED, REVISED, TenantRow

FIELDS = "labelled", "seq", "cost", "baseline_cost", "revised_cost"  # with no costs set, a mistake costs 1
FIRST_GAP = 8  # labels between points; fewer would only draw noise


@leaf
def note(tenant: TenantRow, seq: int) -> None:
    """After a label is counted. When the curve is full, every second point goes and the gap doubles."""
    curve, count = tenant.curve, tenant.curve_points
    last = curve[count - 1, 0] if count else 0
    if tenant.scores[BASELINE, LABELLED] < last + (FIRST_GAP << tenant.curve_halvings):
        return
    curve[count, 0], curve[count, 1] = tenant.scores[BASELINE, LABELLED], seq
    for field, verdict in enumerate((DECIDED, BASELINE, REVISED)):
        curve[count, 2 + field] = tenant.scores[verdict, COST]
    tenant.curve_points += 1
    if tenant.curve_points == CURVE_POINTS:
        for place in range(CURVE_POINTS // 2):
            for field in range(curve.shape[1]):
                curve[place, field] = curve[2 * place + 1, field]
        tenant.curve_points //= 2
        tenant.curve_halvings += 1


def points(tenant: np.void) -> list[dict[str, float]]:
    """Up to the present. A point that withdrawn labels have left ahead of it is not shown."""
    scores = tenant["scores"]
    now = [scores[BASELINE, LABELLED], tenant["seq"], *scores[[DECIDED, BASELINE, REVISED], COST]]
    earlier = [point for point in tenant["curve"][: tenant["curve_points"]].tolist() if point[0] < now[0]]
    return [dict(zip(FIELDS, map(float, point), strict=True)) for point in (*earlier, now)]
