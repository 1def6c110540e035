import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from redraft.algebra import registry
from redraft.algebra.laws import check_laws

numbers = st.integers(-3, 6) | st.integers(-4000, 4000).map(lambda n: n / 100)
texts = st.sampled_from(["a", "b", "c", "d", "é", ""])
records = st.fixed_dictionaries(
    {},
    optional={
        "x": numbers,
        "y": numbers | st.none(),
        "colour": texts,
        "flag": st.booleans(),
        "mixed": numbers | texts | st.booleans(),
    },
)
parts = st.lists(st.tuples(records, st.sampled_from([True, False, "maybe"])), max_size=8).map(
    lambda pairs: ([x for x, _ in pairs], [y for _, y in pairs])
)


@pytest.mark.parametrize("kind", registry.names())
@settings(
    max_examples=500 if os.environ.get("FULL_TESTS") else 20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(parts, parts, parts)
def test_laws(kind, first, second, third):
    model = registry.model(kind)
    for options in model.examples:
        check_laws(model(**options), first, second, third)
