"""Mistakes on simulated streams against the paper's bounds, as n and the revision distance grow.

python benchmarks/bounds.py [--plot docs/images/bounds.png]
"""

import argparse
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from redraft import pdnf
from redraft.revision import RevKPDNF, RevWinn

LITERALS = 32  # that a target has outside its projections
ROUNDS = 6000
SEEDS = 5
SIZES = {0: (64, 128, 256, 512, 1024, 2048), 1: (64, 128, 256, 512, 1024), 2: (40, 56, 80, 112, 160)}
DISTANCES = (1, 2, 4, 8, 12, 16)
FIXED_N, FIXED_DISTANCE = 64, 4


class Result(NamedTuple):
    revising: float  # mean mistakes
    scratch: float
    worst: int  # of the revising runs
    bound: int


def mistakes(k: int, n: int, distance: int, seed: int, scratch: bool = False) -> int:
    """One run. k = 0 stands for RevWinn, whose target is a disjunction.

    Otherwise the first k variables choose one of 2**k conjunctions. The starting rule lacks `distance` of the
    target's literals. About half of the records are positive.
    """
    rng = np.random.default_rng(seed)
    relevant = range(k + 1, k + 1 + LITERALS)

    def formula(literals: range) -> pdnf.DNF | pdnf.PDNF:
        if k == 0:
            return pdnf.DNF(n, ([i] for i in literals))
        branches = enumerate(pdnf.formulas.projections(k, k))
        return pdnf.PDNF.of(n, k, ((rho, literals[place :: 2**k]) for place, rho in branches))

    target, start = formula(relevant), formula(relevant[: LITERALS - distance])
    assert pdnf.distance(start, target) == distance
    density = np.full(n, 0.5 if k else 1 - 0.5 ** (1 / LITERALS))
    if k:
        density[k : k + LITERALS] = 0.5 ** (2**k / LITERALS)
    points = rng.random((n, ROUNDS)) < density[:, None]
    terms = (target.dnf() if k else target).terms
    labels = np.any([np.all([points[abs(i) - 1] == (i > 0) for i in term], axis=0) for term in terms], axis=0)

    names = [f"x{i}" for i in range(1, n + 1)]
    rule = None if scratch else pdnf.Variables(names).text(start)
    model = RevKPDNF(rule, k=k) if k else RevWinn(rule)
    return int(np.count_nonzero(model.replay(pa.table(list(points), names), labels) != labels))


def measure(k: int, n: int, distance: int) -> Result:
    revising = [mistakes(k, n, distance, seed) for seed in range(SEEDS)]
    scratch = [mistakes(k, n, distance, seed, scratch=True) for seed in range(SEEDS)]
    bound = pdnf.revkpdnf_bound(n, k, distance) if k else pdnf.revwinn_bound(n, distance)
    return Result(float(np.mean(revising)), float(np.mean(scratch)), max(revising), bound)


def name(k: int) -> str:
    return f"Rev-{k}-PDNF" if k else "RevWinn"


def plot(sweeps: dict[tuple[int, str], dict[int, Result]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6.4), layout="constrained")
    panels = figure.subplots(2, len(SIZES))
    for (k, axis), results in sweeps.items():
        panel = panels[int(axis == "distance"), k]
        for field, label, style in (
            ("bound", "bound for revising", {"color": "0.35", "linestyle": "--"}),
            ("scratch", "from scratch", {"color": "#d55e00", "marker": "s"}),
            ("revising", "revising", {"color": "#0072b2", "marker": "o"}),
        ):
            panel.plot(list(results), [getattr(r, field) for r in results.values()], label=label, **style)
        if axis == "n":
            panel.set_xscale("log")
            panel.minorticks_off()
            panel.set(title=f"{name(k)}, distance {FIXED_DISTANCE}", xlabel="variables n (log scale)")
        else:
            panel.set(title=f"{name(k)}, n = {FIXED_N}", xlabel="revision distance")
        panel.set_xticks(list(results), list(map(str, results)))
        panel.set(ylim=0, ylabel="" if k else "mistakes")
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", help="where to save the picture")
    path = parser.parse_args().plot
    sweeps = {}
    for k, sizes in SIZES.items():
        sweeps[k, "n"] = {n: measure(k, n, FIXED_DISTANCE) for n in sizes}
        sweeps[k, "distance"] = {distance: measure(k, FIXED_N, distance) for distance in DISTANCES}
    for (k, axis), results in sweeps.items():
        x = np.log2(list(results)) if axis == "n" else np.array(list(results))
        y = [result.revising for result in results.values()]
        unit = "doubling of n" if axis == "n" else "edit"
        print(
            f"{name(k)}: {np.polyfit(x, y, 1)[0]:.1f} mistakes per {unit}",
            f"(R² {np.corrcoef(x, y)[0, 1] ** 2:.3f}),",
            f"at most {max(result.worst / result.bound for result in results.values()):.0%} of the bound",
        )
        for value, result in results.items():
            print(f"  {axis} {value}: {result}")
    if path:
        plot(sweeps, path)


if __name__ == "__main__":
    main()
