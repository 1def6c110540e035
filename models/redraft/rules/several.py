"""Running a different program on each row, in one call."""

import numpy as np

from redraft.compiled import Array, accessor, array_at, kernel
from redraft.features.rows import Rows
from redraft.rules import clock
from redraft.rules.comparing import TRUE
from redraft.rules.evaluate import Program
from redraft.rules.machine import ENTRY, REGISTER, STEP, Code, evaluate

_PARTS = len(Code._fields)


class Addressed:
    """A program with no `patterns`, and the address at which `holds_each` finds it while this lives."""

    def __init__(self, program: Program) -> None:
        self.code = program.code
        places = [(0, part) if isinstance(part, int) else (part.ctypes.data, len(part)) for part in self.code]
        self._places = np.array(places, np.int64)
        self.address: int = self._places.ctypes.data


@accessor
def code_at(address: int) -> Code:
    at = array_at(address, (_PARTS, 2), np.int64)
    return Code(
        array_at(at[0, 0], (at[0, 1],), STEP),
        array_at(at[1, 0], (at[1, 1],), REGISTER),
        array_at(at[2, 0], (at[2, 1],), np.uint32),
        array_at(at[3, 0], (at[3, 1],), ENTRY),
        array_at(at[4, 0], (at[4, 1],), np.uint8),
        at[5, 1],
        array_at(at[6, 0], (at[6, 1],), clock.OFFSET),
    )


@kernel
def holds_each(addresses: Array, rows: Rows, width: int) -> Array:
    """As `Program.holds`, with each row's program at its address. Columns that it lacks are false."""
    found, registers = np.zeros((len(addresses), width), np.bool_), np.empty(0, REGISTER)
    for row in range(len(addresses)):
        code = code_at(addresses[row])
        if row == 0 or addresses[row] != addresses[row - 1]:
            if len(code.registers) > len(registers):
                registers = np.empty(len(code.registers), REGISTER)
            for place in range(len(code.registers)):
                registers[place] = code.registers[place]
        evaluate(code, registers, rows, row)
        for place in range(len(code.outputs)):
            found[row, place] = registers[code.outputs[place]].truth >= TRUE
    return found
