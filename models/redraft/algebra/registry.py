"""Every mergeable model, by kind.

A built-in model is a file in one of PACKAGES, named after its kind. Files that start with an underscore hold
shared parts. Other packages add models through the entry-point group `redraft.models`.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from inspect import getdoc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from redraft.errors import RedraftError, suggestion
from redraft.pool import Kind, Pool

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from redraft.algebra.monoid import Monoid

PACKAGES = ("classifiers", "distributions", "structures")
GROUP = "redraft.models"

_Window = Annotated[int, msgspec.Meta(ge=1, le=10**15, description="Remember only this many records.")]
_Panes = Annotated[int, msgspec.Meta(ge=1, le=1024, description="A window forgets in this many steps.")]


@cache
def _built_in() -> dict[str, str]:
    return {
        module.name.replace("_", "-"): f"redraft.{package}.{module.name}"
        for package in PACKAGES
        for module in pkgutil.iter_modules([str(Path(__file__).parent.parent / package)])
        if not module.name.startswith("_")
    }


@cache
def _plug_ins() -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=GROUP)}


def names() -> list[str]:
    return list(_built_in() | _plug_ins())


@cache
def model(name: str) -> "type[Monoid]":
    from redraft.algebra.monoid import Monoid

    if name in _built_in():
        found = list(vars(import_module(_built_in()[name])).values())
    elif name in _plug_ins():
        try:
            found = [_plug_ins()[name].load()]
        except Exception as error:
            raise RedraftError(f'The plug-in for "{name}" does not load: {error!r}') from error
    else:
        raise RedraftError(
            f'There is no mergeable kind "{name}".{suggestion(name, names())} `redraft models` lists them.'
        )
    for value in found:
        if isinstance(value, type) and issubclass(value, Monoid) and getattr(value, "kind", None) == name:
            return value
    raise RedraftError(f'The model "{name}" must be a subclass of Monoid with `kind = "{name}"`.')


@cache
def kind(name: str) -> Kind:
    model_class = model(name)
    summary = (getdoc(model_class) or name).splitlines()[0]
    if model_class.publishes is None:
        return Kind(name, summary, model_class.Options, None)
    served = [("window", _Window | None, None), ("panes", _Panes, 16)]
    options = msgspec.defstruct("Options", served, bases=(model_class.Options,))

    def pool(rule: object, given: Any) -> Pool:
        from redraft.algebra.pool import MonoidPool

        own = msgspec.structs.asdict(given)
        window, panes = own.pop("window"), own.pop("panes")
        empty = model_class(**own)
        quick = None if window else empty.pool(rule is not None)
        return quick or MonoidPool(empty, rule is not None, window, panes)

    classifies = model_class.publishes == "prediction"
    return Kind(name, summary, options, pool, classifies, None if classifies else model_class.publishes)


def exporter(package: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports `NaiveBayes` from naive_bayes.py when it is asked for."""

    def export(attribute: str) -> Any:
        for name, module in _built_in().items():
            if (
                module.startswith(package)
                and attribute[0].isupper()
                and name.replace("-", "") == attribute.lower()
            ):
                if package.endswith("classifiers"):
                    import_module("redraft.algebra.classifier").join_river()
                return model(name)
        raise AttributeError(f"module {package!r} has no attribute {attribute!r}")

    return export
