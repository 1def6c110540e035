"""Machine code on disk, under a digest of everything that went into it."""

import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import caching, sigutils, types
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.types import containers


class ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """For NUMBA_CACHE_LOCATOR_CLASSES: reads the kernels baked into an image, and writes none."""

    def ensure_cache_path(self) -> None:
        pass


class _LastResort(ReadOnlyLocator):
    """Where no folder can be written, Numba would refuse even to import a kernel."""


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _LastResort)

    def get_filename_base(self, name: str, abi: str) -> str:
        """Not Numba's own names: an index that it left here may pickle a class that has since moved."""
        return f"kernel-{super().get_filename_base(name, abi)}"


class _Index(caching.IndexDataCacheFile):  # type: ignore[misc]
    def save(self, key: Any, code: Any) -> None:
        """Name the file after its key, and list it once it is written.

        Numba lists the first free number, and then writes that file. If it is killed in between, or another
        process takes the same number, the key leads to other code.
        """
        name = self._data_name(int.from_bytes(sha256(repr(key).encode()).digest()[:8]))
        self._save_data(name, code)
        self._save_index(self._load_index() | {key: name})


class Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba looks only at a kernel's own file, though it compiles in kernels and constants from others."""

    _impl_class = _CacheFiles

    def __init__(self, dispatcher: CPUDispatcher) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Index(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[str, Any]:
        arguments, _ = sigutils.normalize_signature(signature)
        return fingerprint(self._dispatcher, *arguments), codegen.magic_tuple()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Stored code needs only the runtime. Numba would import its whole compiler, and SciPy, first."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if isinstance(self._impl.locator, _LastResort):
            _ask_for_a_folder()
        elif isinstance(self._impl.locator, ReadOnlyLocator):
            print(f"Compiled {self._name}, which the image lacks.", file=sys.stderr)
        else:
            super().save_overload(signature, compiled)


@cache
def _ask_for_a_folder() -> None:
    print("Compiled code cannot be kept. Set NUMBA_CACHE_DIR to a writable folder.", file=sys.stderr)


def fingerprint(*values: object) -> str:
    """A digest of all that Numba would compile in, followed through imports from any package.

    A function counts by its module's source and by what it names. A constant counts by its value, so an
    edit elsewhere in the module that supplies it recompiles nothing.
    """
    return sha256("\n".join(_describe(values, set())).encode()).hexdigest()


def _describe(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    if isinstance(value, CPUDispatcher):
        yield repr(value.targetoptions)
    if isinstance(value, tuple | containers.BaseTuple):
        yield from _describe(getattr(value, "instance_class", type(value)), seen)
        for item in value:
            yield from _describe(item, seen)
        yield "end"
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, int | float | complex | str | bytes | Enum | np.generic | np.dtype | types.Type):
        yield repr(value)
    elif isinstance(value, type):
        yield f"{value.__module__}.{value.__qualname__} {getattr(value, '_fields', '')}"
        yield repr([getattr(value, "_field_defaults", ""), getattr(value, "__members__", "")])
    else:
        function = inspect.unwrap(value)
        yield getattr(function, "__name__", type(function).__name__)
        is_source = isinstance(function, FunctionType) and not function.__module__.startswith(_LIBRARIES)
        if is_source and function not in seen:
            seen.add(function)
            yield source_digest(function.__code__.co_filename)
            yield from _describe(_named_by(function), seen)


_LIBRARIES = ("numba.", "numpy", "llvmlite.")  # Numba has its own versions of their functions


def _named_by(function: FunctionType) -> tuple[object, ...]:
    """Its defaults, its closure, the globals that it names, and the attributes of modules among those."""
    names = _names_in(function.__code__)
    values = [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            is_module = isinstance(value, ModuleType)
            if is_module and not value.__name__.startswith(_LIBRARIES) and vars(value) not in scopes:
                scopes.append(vars(value))
            values.append(value)
    return tuple(values)


def _names_in(code: CodeType) -> list[str]:
    nested = (name for inside in code.co_consts if isinstance(inside, CodeType) for name in _names_in(inside))
    return [*code.co_names, *nested]


@cache
def source_digest(file: str) -> str:
    return sha256(Path(file).read_bytes()).hexdigest() if Path(file).is_file() else file
