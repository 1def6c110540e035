"""Models that merge, and what follows from that: online and parallel training, cross-validation, windows."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Batch": "batch",
    "Classifier": "classifier",
    "Distribution": "distribution",
    "Free": "free",
    "Monoid": "monoid",
    "Settings": "monoid",
    "SklearnClassifier": "sklearn",
    "Window": "window",
    "check_laws": "laws",
    "cross_validate": "validation",
    "leave_one_out": "validation",
    "train": "parallel",
    "train_stream": "parallel",
}


def __getattr__(name: str) -> Any:
    """Import on first use, since listing the kinds should not load Numba or scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
