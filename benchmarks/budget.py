"""What a budget catches, beside the best fixed threshold in hindsight on the same probabilities.

    python -m benchmarks.budget [SET ...]

Labels come late, as in `benchmarks.sharing`. A set's rare form keeps one positive in twenty.
"""

import sys

import numpy as np

from benchmarks.sharing import MODES, backtest
from benchmarks.tenant_sets import KEPT_ASIDE, TUNED_ON, TenantSet

BUDGET = 0.05
RARE = 0.05


def best_catches(probabilities: np.ndarray, labels: np.ndarray) -> int:
    """Of the thresholds that stay within the budget. None can part two records that tie."""
    order = np.argsort(-probabilities)
    ends = np.flatnonzero(np.diff(probabilities[order]))
    return int(labels[order].cumsum()[ends[ends < BUDGET * len(labels)]].max(initial=0))


def measure(data: TenantSet, options: list[str]) -> str:
    said, *_ = backtest(data, [*options, "--budget", str(BUDGET)])
    labels, flags = data.table.label.to_numpy(), said.prediction.to_numpy()
    caught, best = int(labels[flags].sum()), best_catches(said.probability.to_numpy(), labels)
    return f"flagged {flags.mean():.2%}, caught {caught:,} of {best:,} ({caught / best:.1%})"


def main() -> None:
    for make in (one for one in (*TUNED_ON, *KEPT_ASIDE) if one.__name__ in sys.argv[1:] or not sys.argv[1:]):
        data = make()
        kept = (data.table.label == 0) | (np.random.default_rng(0).random(len(data.table)) < RARE)
        runs = {mode: (data, MODES[mode]) for mode in ("apart", "shared")}
        for name, run in (
            runs | {"rare, apart": (data._replace(table=data.table[kept]), MODES["apart"])}
        ).items():
            print(f"{make.__name__}, {name}: {measure(*run)}", flush=True)


if __name__ == "__main__":
    main()
