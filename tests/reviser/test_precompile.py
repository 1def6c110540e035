"""A first backtest compiles some kernels ahead of need, which helps only if they are the same kernels."""

from redraft.revision import Reviser
from redraft.revision.default import precompile


def test_what_is_compiled_ahead_is_what_a_model_runs():
    Reviser("amount > 5").learn_one({"amount": 7, "country": "fr"}, True)
    kernels = precompile.step.advance, precompile.best_edit, precompile.encode
    before = [kernel.signatures for kernel in kernels]
    precompile.compile_loop()
    precompile.compile_search()
    precompile.compile_encoding()
    assert [kernel.signatures for kernel in kernels] == before
