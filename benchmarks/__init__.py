"""Redraft beside its peers. `python -m benchmarks` runs them all; docs/benchmarks.md has the figures."""
