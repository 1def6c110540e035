"""The kernel cache and the operations on addresses, against the real Numba."""

import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from redraft.compiled import accessor, address_of, array_at, inner, leaf, prefetch
from redraft.compiled.distances import AXIS, BLOCK, block_distances

PLUGIN = {
    "__init__": "",
    "codes": "FALSE_POSITIVE, FALSE_NEGATIVE = range(2)\nUNUSED = 1",
    "relay": "from plugin.codes import FALSE_POSITIVE",
    "shapes": """
import numpy as np
from typing import NamedTuple
COUNTS = np.dtype([("hits", "i8"), ("misses", "i8")])
class Pair(NamedTuple):
    low: int; high: int
""",
    "helper": "from redraft.compiled import inner\n@inner\ndef bonus(): return 5",
    "kernels": """
from plugin import helper, shapes
from plugin.relay import FALSE_POSITIVE
from redraft.compiled import array_at, leaf
@leaf
def answer(pair, address):
    return FALSE_POSITIVE, array_at(address, (1,), shapes.COUNTS)[0].hits, pair.low, helper.bonus()
""",
}
PROGRAM = """
import numpy as np
from plugin.kernels import answer
from plugin.shapes import Pair
numbers = np.array([10, 20])
print(*answer(Pair(3, 4), numbers.ctypes.data), "compiled" if answer.stats.cache_misses else "cached")
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "plugin").mkdir()
    for name, source in PLUGIN.items():
        (tmp_path / "plugin" / f"{name}.py").write_text(source)
    return tmp_path / "plugin"


def run(plugin, first="", **environment):
    command = [sys.executable, "-B", "-c", first + PROGRAM]
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    options = {"stderr": subprocess.STDOUT, "text": True, "env": inherited | environment}
    return subprocess.check_output(command, cwd=plugin.parent, **options).strip()


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_the_cache_follows_what_a_kernel_depends_on_and_nothing_else(plugin):
    assert run(plugin) == "0 10 3 5 compiled"
    edit(plugin / "codes.py", "UNUSED = 1", "UNUSED = 2")
    assert run(plugin, first="import redraft.rules") == "0 10 3 5 cached"
    edit(plugin / "codes.py", "FALSE_POSITIVE, FALSE_NEGATIVE", "FALSE_NEGATIVE, FALSE_POSITIVE")
    assert run(plugin) == "1 10 3 5 compiled"
    edit(plugin / "shapes.py", '("hits", "i8"), ("misses", "i8")', '("misses", "i8"), ("hits", "i8")')
    assert run(plugin) == "1 20 3 5 compiled"
    edit(plugin / "shapes.py", "low: int; high: int", "high: int; low: int")
    assert run(plugin) == "1 20 4 5 compiled"
    edit(plugin / "helper.py", "5", "6")
    assert run(plugin) == "1 20 4 6 compiled"


KILLED = """
from numba.core.caching import IndexDataCacheFile
import os
IndexDataCacheFile._save_data = lambda *_: os._exit(0)
"""


def test_a_process_that_dies_while_it_saves_a_kernel_leaves_no_stale_code(plugin):
    run(plugin)
    edit(plugin / "kernels.py", "pair.low", "pair.high")
    assert run(plugin, KILLED) == ""
    assert run(plugin) == "0 10 4 5 compiled"


TWINS = """
import numpy as np
from redraft.compiled import inner, leaf
def make(factor):
    @inner
    def twin(x):  # too long to be inlined
        for _ in range(int(x)):
            x = SUM
        return x * 0 + factor
    return twin
one, two = make(1), make(2)
@leaf
def first(x): return one(x) + one(x + 1)
@leaf
def second(x): return two(x) + two(x + 1)
""".replace("SUM", " + ".join(f"np.sin(x + {n})" for n in range(30)))


def test_kernels_from_different_processes_keep_their_own_callees(plugin):
    (plugin / "twins.py").write_text(TWINS)
    for calls, expected in (
        ("first(1.0)", "2.0"),
        ("second(1.0)", "4.0"),
        ("first(1.0), second(1.0)", "2.0 4.0"),
    ):
        assert run(plugin, f"from plugin.twins import *; print({calls}); raise SystemExit") == expected


def test_an_install_with_nowhere_to_write_compiles_in_memory(plugin):
    """Permissions would not stop root, so the call with which Numba tries each folder fails."""
    said = run(plugin, "import os; from unittest.mock import Mock; os.makedirs = Mock(side_effect=OSError)")
    assert "NUMBA_CACHE_DIR" in said and said.endswith("0 10 3 5 compiled")


def test_an_image_reads_its_kernels_and_writes_none(plugin):
    image = {"NUMBA_CACHE_LOCATOR_CLASSES": "redraft.compiled.ReadOnlyLocator"}
    assert "which the image lacks" in run(plugin, **image)
    assert not list(plugin.rglob("*.nb?"))
    run(plugin)
    assert run(plugin, **image) == "0 10 3 5 cached"


HEADER = np.dtype([("lines", "i4"), ("width", "i4")])


@accessor
def _table_behind(header):
    return array_at(address_of(header) + 8, (header.lines, header.width), np.int32)


@inner
def _double(number):
    return 2 * number


@leaf
def _read(address):
    prefetch(address)
    header = array_at(address, (1,), HEADER)[0]
    return _table_behind(header)[1, 2], _double(header.width) + _double(1)


def test_a_kernel_reads_the_arrays_at_an_address():
    numbers = np.array([2, 3, 10, 11, 12, 20, 21, 22], np.int32)
    assert _read(numbers.ctypes.data) == (22, 8)
    assert len(_double.signatures) <= 1  # not one for each type of integer


CELLS = np.dtype([("mark", "u1"), ("grid", "i2", (2, 3)), ("weight", "f4")])  # packed, so not aligned


def _shuffle(cells, table, flags, small, number):
    grid = cells[-1].grid
    grid[-1, small] = table[small, -2] + grid[0][-1]
    cells[0] = cells[np.int8(-1)]
    table[0, 0], flags[-small - 1] = len(grid) * grid.shape[1] + grid.size, 3
    table[:, 1][-1] = cells[small].weight
    extremes = min(number, 1), max(number, 1), min(1, number), max(small, -1, 0.5), min(flags[0], flags[1])
    return extremes, int(cells[1].weight), int(flags[0]), int(small), grid.strides


def test_kernels_index_and_compare_as_plain_numba_does():
    def outcome(function, small, number):
        cells = np.array([(n, np.arange(6).reshape(2, 3) * n, -2.5 * n) for n in range(3)], CELLS)
        arrays = cells, np.arange(12.0).reshape(3, 4), np.zeros(3, np.bool_)
        return function(*arrays, small, number), [array.tobytes() for array in arrays]

    ours, plain = leaf(_shuffle), numba.njit(_shuffle)
    for small, number in (np.int16(1), np.nan), (np.int16(-2), -4.0), (np.int16(2), 7.0):
        np.testing.assert_equal(outcome(ours, small, number), outcome(plain, small, number))


def test_a_kernel_may_star_a_tuple_and_give_a_builtin_another_name():
    @leaf
    def spread(pair):
        least = min
        return (*pair, 4), max(*pair, 7), least(pair[1], 5), least(pair)

    assert spread((1, 9)) == ((1, 9, 4), 9, 5, 1)


def test_numba_is_left_as_it_was_even_by_a_kernel_that_fails():
    before = numba.types.BaseFunction.get_call_type, gc.isenabled()
    with pytest.raises(numba.TypingError, match="no_such_attribute"):
        leaf(lambda cells: cells.no_such_attribute)(np.zeros(1, CELLS))
    assert (numba.types.BaseFunction.get_call_type, gc.isenabled()) == before


def test_a_second_process_compiles_a_kernel_while_this_one_compiles_another(plugin):
    (plugin / "program.py").write_text(PROGRAM)
    first = """
from plugin.kernels import answer
from redraft.compiled import compiled_beside
from plugin.other import other
context = compiled_beside(answer, "plugin.program", meanwhile=lambda: print("waiting", end=" "))
context.__enter__()
other()
"""
    (plugin / "other.py").write_text("from redraft.compiled import leaf\n@leaf\ndef other(): return 1")
    path = os.pathsep.join(filter(None, [str(plugin.parent), os.environ.get("PYTHONPATH")]))
    assert run(plugin, first, PYTHONPATH=path) == "waiting 0 10 3 5 cached"


SEPARATE = """
from redraft.compiled import inner, leaf, separate
@separate
def rare(number) -> int:
    if number > 9:
        raise ValueError("too large")
    return 2 * number
@separate
def mistaken(number) -> int: return number / 2
@inner
def between(number): return rare(number) if number else -1
@leaf
def caller(number): return between(number)
@leaf
def misled(number): return mistaken(number)
"""
LAZY = """
from plugin.separate import *
from redraft.compiled import lazily
with lazily():
    print(caller(0), len(rare.signatures), caller(4), len(rare.signatures))
    for kernel in caller, misled:
        try: kernel(10)
        except Exception as error: print(error)
raise SystemExit
"""
EAGER = """
from plugin.separate import *
print(caller(0), len(rare.signatures), caller(4), bool(caller.stats.cache_hits and rare.stats.cache_hits))
raise SystemExit
"""


def test_a_separate_kernel_is_compiled_with_its_caller_or_lazily_when_it_is_reached(plugin):
    (plugin / "separate.py").write_text(SEPARATE)
    assert run(plugin, LAZY).splitlines() == [
        "-1 0 8 1",
        "too large",
        "plugin.separate:mistaken returns float64, where its annotation says int64.",
    ]
    assert run(plugin, EAGER) == "-1 1 8 True"


def test_block_distances_equal_the_plain_sums():
    @leaf
    def measure(axes, distances):
        for first in range(0, len(distances), BLOCK):
            block_distances(axes.ctypes.data, len(axes), first, distances.ctypes.data)

    draw = np.random.default_rng(0)
    for count in 0, 1, 7, 40:
        points, axes = draw.integers(256, size=(count, 3 * BLOCK), dtype=np.uint8), np.zeros(count, AXIS)
        axes["address"], axes["weight"] = (
            [line.ctypes.data for line in points],
            draw.integers(2048, size=count),
        )
        axes["is_ordered"] = draw.random(count) < 0.5
        axes["centre"] = draw.integers(np.where(axes["is_ordered"], 128, 256))
        measure(axes, distances := np.ones(3 * BLOCK, np.uint16))
        gaps = np.abs(points.T.astype(int) - axes["centre"])
        gaps = np.where(axes["is_ordered"], gaps.clip(max=127), 127 * (gaps > 0))
        assert (distances == (gaps * axes["weight"] // 8).sum(axis=1) % 2**16).all()
