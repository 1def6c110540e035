"""Learners that start from a rule and revise it. They are imported when first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from redraft.revision.revisers import Reviser, RevKPDNF, RevWinn, RevWinnC

__all__ = ["RevKPDNF", "RevWinn", "RevWinnC", "Reviser"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("redraft.revision.revisers"), name)
