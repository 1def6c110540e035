"""How honest a revision's evidence is, and how fast many tenants are listed and steered. All data is simulated.

python -m benchmarks.review coverage [TENANTS]
python -m benchmarks.review fleet [TENANTS]
"""

import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.evidence import FIGURES, WORLDS, judged


def coverage(tenants=60):
    print("| Stream | Revisions | Intervals that held the truth: " + ", ".join(FIGURES) + " | Cost: said, true |")
    for name, world in WORLDS.items():
        said, truth = judged(world, tenants)
        held = ((said[..., 1] <= truth) & (truth <= said[..., 2])).mean(axis=0)
        shares = ", ".join(f"{share:.0%}" for share in held)
        print(f"| {name} | {len(said)} | {shares} | {said[:, 3, 0].mean():.1f}, {truth[:, 3].mean():.1f} |", flush=True)


if __name__ == "__main__":
    {"coverage": coverage}[sys.argv[1]](*map(int, sys.argv[2:]))
