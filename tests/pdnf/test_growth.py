"""A short version of benchmarks/bounds.py."""

import pytest

from benchmarks.bounds import mistakes
from redraft import pdnf


@pytest.mark.parametrize("k", [0, 1])
def test_mistakes_grow_with_log_n_and_with_the_distance(k):
    counts = {(n, e): mistakes(k, n, e, seed=0) for n, e in [(48, 4), (192, 4), (48, 16)]}
    for (n, e), count in counts.items():
        assert count <= (pdnf.revkpdnf_bound(n, k, e) if k else pdnf.revwinn_bound(n, e))
    assert 1 < counts[192, 4] / counts[48, 4] < 2
    assert 3 < counts[48, 16] / counts[48, 4] < 5
    assert mistakes(k, 48, 4, seed=0, scratch=True) > 4 * counts[48, 4]
