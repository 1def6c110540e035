"""A first backtest compiles the loop in a second process, which helps only if it is the same loop."""

from redraft.revision import Reviser
from redraft.revision.default import precompile, step


def test_the_second_process_compiles_what_a_model_runs():
    Reviser("amount > 5").learn_one({"amount": 7, "country": "fr"}, True)
    before = list(step.advance.signatures)
    precompile.advance_nothing()
    assert step.advance.signatures == before
