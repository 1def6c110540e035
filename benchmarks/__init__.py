"""Redraft beside its peers. `python -m benchmarks` runs them all; docs/benchmarks.md has the figures."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it, whose code some of these call
