"""LLVM's part in compiling a kernel.

Numba links every function with all that it calls, optimises the whole and makes machine code for it. So a
function ten calls deep goes through LLVM ten times. Here only the kernel that Python calls does, once.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core import codegen


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a kernel that Python calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Then hide the callees: a name is unique only in one process, and the first one loaded wins."""
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class CalleeLibrary(Library):
    """The code of one function, as it was lowered."""

    def finalize(self) -> None:
        self._reload_init.update(*(library._reload_init for library in self._linking_libraries))
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """The function and all that it reaches, each once."""
        ours: list[Any] = [self]
        numbas: list[Any] = []
        for caller in ours:
            for library in caller._linking_libraries:
                found = ours if isinstance(library, CalleeLibrary) else numbas
                if library not in found:
                    found.append(library)
        module = self._final_module.clone()
        for library in ours[1:]:
            module.link_in(library._final_module, preserve=True)
        for library in numbas:
            module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr  # may be linked twice, and is dropped once inlined
        return module
