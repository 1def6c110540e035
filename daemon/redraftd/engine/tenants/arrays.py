"""An array for each tenant that needs one, which kernels reach by its address."""

from typing import Any

import numpy as np

from redraft.compiled import Array
from redraft.storage import with_columns
from redraftd.engine.tenants.table import grown

_PLACE = np.dtype([("address", np.int64), ("size", np.int64)])


class TenantArrays:
    def __init__(self, item: np.dtype[Any]) -> None:
        self.arrays: dict[int, Array] = {}
        self._item, self._empty, self._places = item, np.zeros(0, item), np.zeros(0, _PLACE)

    def places(self, tenants: int) -> Array:
        """The address and size of the arrays of so many tenants."""
        return grown(self._places, tenants)

    def of(self, tenant: int, size: int = 0) -> Array:
        """With at least so many items. New ones are zero."""
        array = self.arrays.get(tenant, self._empty)
        if size > len(array):
            array = np.frombuffer(bytearray(array.tobytes().ljust(size * array.itemsize, b"\0")), self._item)
            self._hold(tenant, array)
        return array

    def put(self, tenant: int, array: Array | None) -> None:
        """Keep a copy of a stored array, or with None, nothing."""
        self.arrays.pop(tenant, None)
        self.places(tenant + 1)[tenant] = 0
        if array is not None:
            self._hold(tenant, with_columns(array, self._item))

    def bytes_of(self, tenant: int) -> int:
        return self.arrays[tenant].nbytes if tenant in self.arrays else 0

    def _hold(self, tenant: int, array: Array) -> None:
        self.arrays[tenant], self.places(tenant + 1)[tenant] = array, (array.ctypes.data, len(array))
