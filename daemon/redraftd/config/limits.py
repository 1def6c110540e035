"""The `limits` section: a worker's memory, and the bounds that follow from it."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated, NamedTuple

import msgspec

from redraftd.config.section import Section

Positive = Annotated[int, msgspec.Meta(gt=0)]

LEAST_MEMORY = 512 * 2**20
PROCESS_BYTES = 384 * 2**20  # Python, the kernels, the Kafka clients and the caches of names
REMEMBERED_BYTES, EARLY_LABEL_BYTES = 112, 320  # for one, with its place in a hash table


class Budget(NamedTuple):
    """The most that one worker holds of each thing."""

    memory: int
    model_bytes: int
    waiting_bytes: int
    history: int  # bytes, which come out of the waiting records' as far as they are used
    checkpoint_bytes: int
    tenantless_bytes: int  # labels that name no tenant
    upload_bytes: int  # commands that come in parts
    fetch_bytes: int  # read from Kafka and unpacked, but not yet applied
    in_flight_bytes: int  # outputs and journal that are not yet committed
    remembered: int  # records
    early_labels: int


class Limits(Section):
    memory: Positive | str | None = None  # of a worker
    record_bytes: Positive = 256 * 1024
    tenants: Positive = 200_000  # per task
    replay_seconds: Annotated[float, msgspec.Meta(gt=0)] = 5.0  # of a worker's journals, after a crash
    waiting_bytes: Positive | None = None  # in place of its share of `memory`, as are the next three
    history_bytes: Positive | None = None
    remembered: Positive | None = None
    early_labels: Positive | None = None

    def __post_init__(self) -> None:
        if self.memory is not None and bytes_in(self.memory) < LEAST_MEMORY:
            raise ValueError("memory must be at least 512Mi")

    @property
    def budget(self) -> Budget:
        """The shares come to 94%. The rest is for what the allocator wastes, and for a second's growth."""
        memory = available_memory() if self.memory is None else bytes_in(self.memory)
        percent = (max(memory, LEAST_MEMORY) - PROCESS_BYTES) // 100
        return Budget(
            memory=memory,
            model_bytes=45 * percent,
            waiting_bytes=self.waiting_bytes or 24 * percent,
            history=self.history_bytes or 12 * percent,
            checkpoint_bytes=6 * percent,
            tenantless_bytes=3 * percent,
            upload_bytes=3 * percent,
            fetch_bytes=5 * percent,
            in_flight_bytes=3 * percent,
            remembered=self.remembered or 3 * percent // REMEMBERED_BYTES,
            early_labels=self.early_labels or 2 * percent // EARLY_LABEL_BYTES,
        )


def bytes_in(size: int | str) -> int:
    """A size as Kubernetes writes it, with or without a B.

    >>> bytes_in("1.5Gi"), bytes_in("900 MB")
    (1610612736, 900000000)
    """
    if not (found := re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([KMGT])(I?))?B?", str(size).strip().upper())):
        raise ValueError(f"{size!r} is not a size. Write it like 4Gi, 900M or a number of bytes")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " KMGT".index(found[2] or " "))


@cache
def available_memory(root: Path = Path("/")) -> int:
    """The cgroup's limit. Without one the machine is shared, so it is half of the machine's memory."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min((limit for limit in _cgroup_limits(root) if limit <= machine), default=machine // 2)


def _cgroup_limits(root: Path) -> list[int]:
    """Of this process's cgroup and those above it. A container may see its own as the topmost."""
    limits, membership = [], root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")  # v1, v2
        own = PurePosixPath(path.lstrip("/"))
        for group in own, *own.parents:
            with suppress(OSError, ValueError):  # it is out of sight, or says "max"
                limits.append(int((root / "sys/fs/cgroup" / mount / group / name).read_text()))
    return limits
