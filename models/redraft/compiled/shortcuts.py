"""Quicker ways to the same answers, which stand in for Numba's own only while a kernel is compiled."""

import gc
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from numba.core import base, types
from numba.core.targetconfig import ConfigStack

_get_call_type, _get_abi_sizeof = types.BaseFunction.get_call_type, base.BaseContext.get_abi_sizeof
_calls: dict[tuple[Any, ...], tuple[Any, Any]] = {}
_sizes: dict[Any, int] = {}


def _call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """Numba tries dozens of templates for an operator, in each round of inference and again to lower it."""
    key = function, tuple(arguments), tuple(dict(keywords).items()), ConfigStack().top().nrt
    if key not in _calls:
        signature: Any = _get_call_type(function, context, arguments, keywords)
        _calls[key] = signature, function._impl_keys[signature.args]
    signature, implementation = _calls[key]
    function._impl_keys[signature.args] = implementation
    return signature


def _size(context: Any, kind: Any) -> int:
    if kind not in _sizes:
        _sizes[kind] = _get_abi_sizeof(context, kind)
    return _sizes[kind]


_SHORTCUTS = (
    (types.BaseFunction, "get_call_type", _call_type),
    (base.BaseContext, "get_abi_sizeof", _size),
    (base, "_has_loc", cache(base._has_loc)),
    (types.Record, "__repr__", lambda record: record.name),  # for errors that Numba raises and catches
)


def with_shortcuts(work: Callable[[], Any]) -> Any:
    """Do some compiling. The caller holds Numba's lock."""
    with ExitStack() as undo:
        for owner, name, shortcut in _SHORTCUTS:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, shortcut)
        if gc.isenabled():  # Numba's passes make millions of objects, and little garbage
            undo.callback(gc.enable)
            gc.disable()
        return work()


# CPython keeps frames in chunks of 16 KB, and maps and unmaps one whenever a call crosses a chunk's end, as
# Numba's deep recursion does all the time. A frame of just over 1 MB gets a chunk of 2 MB, which holds all.
with_shortcuts.__code__ = with_shortcuts.__code__.replace(co_stacksize=2**17)
