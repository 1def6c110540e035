"""Every kind of model, by name. A kind's module is imported only when it is asked for."""

from importlib import import_module

from redraft.errors import RedraftError, suggestion
from redraft.pool import Kind

_REVISERS = {
    "rule": "redraft.revision.rule",
    "revwinn": "redraft.revision.revwinn",
    "revwinnc": "redraft.revision.revwinnc",
    "rev-k-pdnf": "redraft.revision.revkpdnf",
}


def names() -> list[str]:
    from redraft.algebra import registry

    return [*_REVISERS, *registry.names()]


def find(name: str) -> Kind:
    if name in _REVISERS:
        kind: Kind = import_module(_REVISERS[name]).KIND
        return kind
    from redraft.algebra import registry

    if name not in registry.names():
        raise RedraftError(
            f'There is no kind "{name}".{suggestion(name, names())} `redraft models` lists them.'
        )
    return registry.kind(name)
