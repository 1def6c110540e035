"""Numba's compiler, less the passes that kernels do not need.

So a kernel cannot hold a nested function, a comprehension, `with`, `yield`, `literal_unroll`, or a `raise`
whose message is not constant.
"""

from types import FunctionType
from typing import Any

from numba.core import analysis, compiler, ir, ir_utils, ssa, typed_passes, untyped_passes
from numba.core.targetconfig import ConfigStack
from numba.core.types import containers
from numba.cpython import builtins
from numba.extending import intrinsic

from redraft.compiled.libraries import CalleeLibrary, Library
from redraft.compiled.lowering import Lowering
from redraft.compiled.shortcuts import with_shortcuts


class Compiler(compiler.CompilerBase):  # type: ignore[misc]
    library_class = Library

    def compile_extra(self, function: FunctionType) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)

    def _compile_core(self) -> Any:
        with ConfigStack().enter(self.state.flags.copy()):
            with_shortcuts(self._run_passes)
        return self.state.cr

    def _run_passes(self) -> None:
        state = self.state
        untyped_passes.TranslateByteCode().run_pass(state)
        untyped_passes.FixupArgs().run_pass(state)
        _call_intrinsics(state.func_ir)
        analysis.rewrite_semantic_constants(state.func_ir, state.args)
        analysis.dead_branch_prune(state.func_ir, state.args)
        untyped_passes.GenericRewrites().run_pass(state)
        state.func_ir = ssa.reconstruct_ssa(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        typed_passes.NopythonTypeInference().run_pass(state)
        state.func_ir = typed_passes.PreLowerStripPhis()._strip_phi_nodes(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        if state.flags.nrt:  # a leaf has no array expressions to fuse, and no references to drop
            typed_passes.NopythonRewrites().run_pass(state)
            typed_passes.IRLegalization().run_pass(state)
        Lowering().run_pass(state)
        typed_passes.NoPythonBackend().run_pass(state)


class CalleeCompiler(Compiler):
    library_class = CalleeLibrary

    def compile_extra(self, function: FunctionType) -> Any:
        """Numba finds a callee by its entry point, for which any object will do."""
        self.state.targetctx = self.state.targetctx.subtarget(get_executable=lambda library, *_: library)
        return super().compile_extra(function)


def _call_intrinsics(function: Any) -> None:
    """For each mix of types, Numba would compile a `min`, `max` or `int` that only calls an intrinsic."""
    for block in function.blocks.values():
        for call in block.find_exprs("call"):
            match function._definitions.get(call.func.name):
                case [ir.Global() as callee] if call.func.is_temp:  # so it serves no other call
                    if callee.value is int or len(call.args) > 1:
                        callee.value = _INTRINSICS.get(callee.value, callee.value)


def _spread(of_tuple: Any) -> Any:
    def of_arguments(context: Any, *values: Any) -> Any:
        return of_tuple._defn(context, containers.StarArgTuple.from_types(values))

    return intrinsic(of_arguments)


_INTRINSICS = {min: _spread(builtins.min_vararg), max: _spread(builtins.max_vararg), int: builtins.cast_int}
