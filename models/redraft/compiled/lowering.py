"""Fewer LLVM instructions for what kernels do most. Each costs about 40 µs to build, print and optimise.

Numba copies an array's description to the stack, and reads it back, whenever it indexes the array. LLVM then
removes the copy, so the machine code is the same without it.
"""

from typing import Any

from numba.core import cgutils, lowering, typed_passes, types
from numba.core.types import containers
from numba.np import arrayobj


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_one_item(array, index):
            return super().lower_getitem(kind, expression, array, index, signature)
        item = arrayobj.load_item(self.context, self.builder, signature.args[0], self._pointer(array, index))
        return self.context.cast(self.builder, item, signature.return_type, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_one_item(array, index):
            return super().lower_setitem(array, index, value, signature)
        kind, _, given = signature.args
        item = self.context.cast(self.builder, self._cast_var(value, given), given, kind.dtype)
        return arrayobj.store_item(self.context, self.builder, kind, item, self._pointer(array, index))

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op == "getattr" and isinstance(kind, types.NestedArray):
            name, field = expression.value.name, expression.attr
            if isinstance(record := self.typeof(name), types.Record) and record.typeof(field) == kind:
                return self._nested_array(kind, self.loadvar(name), record.offset(field))
        return super().lower_expr(kind, expression)

    def _is_one_item(self, array: Any, index: Any) -> bool:
        kind, indices = self.typeof(array.name), _parts(self.typeof(index.name))
        are_whole = all(isinstance(one, types.Integer) for one in indices)
        return are_whole and isinstance(kind, types.Array) and (kind.layout, kind.ndim) == ("C", len(indices))

    def _pointer(self, array: Any, index: Any) -> Any:
        context, builder = self.context, self.builder
        model, value = context.data_model_manager[self.typeof(array.name)], self.loadvar(array.name)
        data = model.get(builder, value, "data")
        shape = cgutils.unpack_tuple(builder, model.get(builder, value, "shape"))
        kind, place = self.typeof(index.name), self.loadvar(index.name)
        places = cgutils.unpack_tuple(builder, place) if isinstance(kind, containers.BaseTuple) else [place]
        axes = zip(_parts(kind), places, shape, strict=True)
        wrapped = [arrayobj.fix_integer_index(context, builder, *axis) for axis in axes]
        checked = context.enable_boundscheck
        return cgutils.get_item_pointer2(context, builder, data, shape, None, "C", wrapped, False, checked)

    def _nested_array(self, kind: Any, record: Any, offset: int) -> Any:
        """An array within a record. All but its address is constant."""
        model, item = self.context.data_model_manager[kind], self.context.get_data_type(kind.dtype)
        known = {"nitems": kind.nitems, "itemsize": kind.size, "shape": kind.shape, "strides": kind.strides}
        constant = model.get_value_type()([known.get(field) for field in model._fields])
        data = cgutils.get_record_member(self.builder, record, offset, item)
        return model.set(self.builder, constant, data, "data")


def _parts(index: Any) -> tuple[Any, ...]:
    return tuple(index) if isinstance(index, containers.BaseTuple) else (index,)


class Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    lowering_class = _Lower
