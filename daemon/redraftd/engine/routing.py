"""Where a tenant lives: Kafka's default partitioner, murmur2 of its name."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from redraft.compiled import Array, int64, kernel


@lru_cache(maxsize=2**18)
def partition_of(key: bytes, partitions: int) -> int:
    return (_murmur2(key) & 0x7FFFFFFF) % partitions


class Homes(dict[str | None, int]):
    """The task of each tenant, remembered."""

    NOWHERE = -1

    def __init__(self, tasks: int) -> None:
        self._tasks = tasks

    def __missing__(self, tenant: str | None) -> int:
        if len(self) > 2**18:
            self.clear()
        home = self.NOWHERE if tenant is None else partition_of(tenant.encode(), self._tasks)
        return self.setdefault(tenant, home)

    def of(self, tenants: Sequence[str | None]) -> Array:
        return np.fromiter(map(self.__getitem__, tenants), np.int64, len(tenants))


@kernel
def _murmur2(data: bytes) -> int:
    factor, low = 0x5BD1E995, 0xFFFFFFFF
    state = 0x9747B28C ^ len(data)
    whole = len(data) & ~3
    for at in range(0, whole, 4):
        word = 0
        for offset in range(4):
            word |= int64(data[at + offset]) << 8 * offset
        word = word * factor & low
        state = (state * factor ^ (word ^ word >> 24) * factor) & low
    for at in range(whole, len(data)):
        state ^= int64(data[at]) << 8 * (at - whole)
    if whole < len(data):
        state = state * factor & low
    state = (state ^ state >> 13) * factor & low
    return state ^ state >> 15
