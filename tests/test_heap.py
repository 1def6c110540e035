"""The allocator's settings last for the process, so they are tried in one of their own."""

import subprocess
import sys

PROGRAM = """
from redraftd import heap
heap.tune()
held = []
for number in range(8):
    held.append(bytes([number]) * 9_000_000)
    heap.fault_in_spare()
assert [one.count(number) for number, one in enumerate(held)] == [9_000_000] * 8
"""


def test_faulting_in_the_heaps_end_changes_nothing_that_it_holds():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
