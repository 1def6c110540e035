"""The mergeable kinds: their classes, and how the daemon serves them."""

from functools import cache
from inspect import getdoc
from typing import Annotated, Any

import msgspec

from redraft import catalogue
from redraft.algebra.monoid import Monoid
from redraft.algebra.pool import JointPool, MonoidPool
from redraft.errors import RedraftError
from redraft.pool import Kind, Pool

_Window = Annotated[int, msgspec.Meta(ge=1, le=10**15, description="Remember only this many records.")]
_Panes = Annotated[int, msgspec.Meta(ge=1, le=1024, description="A window forgets in this many steps.")]


def merges(name: str) -> bool:
    return not isinstance(catalogue.load(name), Kind)


def names() -> list[str]:
    return list(filter(merges, catalogue.names()))


def model(name: str) -> type[Monoid]:
    if not merges(name):
        raise RedraftError(f"{name} does not merge. Use `redraft backtest`, or a kind such as naive-bayes.")
    found = catalogue.load(name)
    if not (isinstance(found, type) and issubclass(found, Monoid) and getattr(found, "kind", None) == name):
        raise RedraftError(f'The plug-in for "{name}" must be a Kind, or a Monoid with `kind = "{name}"`.')
    return found


@cache
def kind(name: str) -> Kind:
    model_class = model(name)
    summary = (getdoc(model_class) or name).splitlines()[0]
    if model_class.publishes is None:
        return Kind(name, summary, model_class.Options, None)
    served = [("window", _Window | None, None), ("panes", _Panes, 16)]
    options = msgspec.defstruct("Options", served, bases=(model_class.Options,))

    def pool(rule: object, given: Any) -> Pool:
        own = msgspec.structs.asdict(given)
        window, panes = own.pop("window"), own.pop("panes")
        empty = model_class(**own)
        if window:
            return MonoidPool(empty, rule is not None, window, panes)
        generic = MonoidPool if model_class.run_each is Monoid.run_each else JointPool
        return empty.pool(rule is not None) or generic(empty, rule is not None)

    classifies = model_class.publishes == "prediction"
    answer = None if classifies else model_class.publishes
    return Kind(name, summary, options, pool, classifies, answer, model_class.adjustable)
