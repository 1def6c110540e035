"""The decorators that make a function a kernel."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.registry import CPUDispatcher

from redraft.compiled.cache import Cache, source_digest
from redraft.compiled.calls import stub_for
from redraft.compiled.pipeline import CalleeCompiler, Compiler

Function = TypeVar("Function", bound=Callable[..., Any])
_COMPILING = "numba:compile"


def kernel(function: Function) -> Function:
    """Compile `function` on first use and keep the machine code on disk."""
    return _compile(_Kernel, function, nogil=True)


def leaf(function: Function) -> Function:
    """A kernel that neither allocates nor returns an array, and so counts no references.

    Numba counts references atomically, which can cost more than a small function's own work.
    """
    return _compile(_Kernel, function, nogil=True, _nrt=False)


def inner(function: Function) -> Function:
    """A leaf that only kernels call. It is compiled once for all integer types."""
    return _compile(_Inner, function, _nrt=False)


def inlined(function: Function) -> Function:
    """An inner kernel that is copied into each caller, for loops where a call costs as much as the work."""
    return _compile(_Inner, function, _nrt=False, forceinline=True)


def accessor(function: Function) -> Function:
    """An inner kernel that makes or returns an array, which Numba allows only where it counts references."""
    return _compile(_Inner, function, _nrt=True)


def separate(function: Function) -> Function:
    """A leaf that is compiled on its own, and not into each caller. It returns one number, or nothing.

    That suits a large function with several callers, or one that many runs never reach (see `lazily`).
    """
    return _compile(_Separate, function, nogil=True, _nrt=False)


def compile_for(function: Callable[..., Any], *examples: object) -> None:
    """Compile a kernel for arguments of these examples' types."""
    if isinstance(function, _Kernel):
        function.compile(tuple(map(function.typeof_pyval, examples)))


def when_compiling(callback: Callable[[], None]) -> AbstractContextManager[None]:
    """Within this context, call back again and again while a kernel that is not in the cache is compiled."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            callback()

        def on_end(self, _: Any) -> None:
            pass

    return cast(AbstractContextManager[None], event.install_listener(_COMPILING, Listener()))


@contextmanager
def compiled_beside(
    function: Callable[..., Any], module: str, meanwhile: Callable[[], None]
) -> Iterator[None]:
    """If anything has to be compiled in this context, a second process compiles `function`.

    That process runs `module`, which must compile the function, and leaves the machine code in the cache.
    When this one comes to need the function, it calls `meanwhile` and then waits.
    """
    with ExitStack() as stack:

        def start() -> None:
            if isinstance(function, _Kernel) and not (function.is_called or function.compiler):
                command = sys.executable, "-P", "-m", module
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                function.compiler, function.meanwhile = stack.enter_context(process), meanwhile
                stack.callback(function.compiler.kill)

        with when_compiling(start):
            yield


_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _compile(dispatcher: Callable[..., Any], function: Function, **options: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    source_digest(function.__code__.co_filename)  # now, in case the file is replaced before the first call
    return cast(Function, dispatcher(function, _OPTIONS | options))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """What Python calls."""

    def __init__(self, function: FunctionType, targetoptions: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=targetoptions, pipeline_class=Compiler)
        self._cache = Cache(self)
        self.is_called = False
        self.compiler: subprocess.Popen[bytes] | None = None
        self.meanwhile: Callable[[], None] = lambda: None

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_

    @cached_property
    def _callee(self) -> "_Callee":
        return _Callee(self.py_func, self.targetoptions)

    def compile(self, signature: Any) -> Any:
        self.is_called = True
        self.meanwhile()
        while self.compiler and self.compiler.poll() is None:
            with event.trigger_event(_COMPILING):
                time.sleep(0.05)
        return super().compile(signature)

    def add_overload(self, compiled: Any) -> None:
        super().add_overload(compiled)
        for prepare in compiled.reload_init or ():  # Numba calls these only for code from the cache
            prepare()


class _Separate(_Kernel):
    @cached_property
    def _callee(self) -> "_Callee":
        options = self.targetoptions | {"forceinline": True}  # or the arguments are passed twice
        return _Inner(cast(FunctionType, stub_for(self.py_func)), options)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """What another kernel calls. It has no machine code, and no copy for each constant argument."""

    def __init__(self, function: FunctionType, targetoptions: dict[str, Any]) -> None:
        options = targetoptions | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=CalleeCompiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(self._general, arguments)), keywords)

    def add_overload(self, compiled: Any) -> None:
        self.overloads[compiled.signature.args] = compiled

    def _general(self, kind: Any) -> Any:
        return getattr(kind, "literal_type", kind)


class _Inner(_Callee):
    def _general(self, kind: Any) -> Any:
        kind = super()._general(kind)
        return types.int64 if isinstance(kind, types.Integer) and kind != types.uint64 else kind
