"""Dataflow analysis: which bits of a collision register are live where it is read.

`BIT CXP0FB` followed by `BPL` tests bit 7. Bit 6 goes into the V flag, and if every path redefines
V before using it, that latch need not be computed. A path into untranslated code counts as a use.
"""

import functools

from mctslab.games.atari.console import ir
from mctslab.games.atari.console.collisions import get_register_latches
from mctslab.games.atari.console.disassembly import Disassembly, Instruction
from mctslab.games.atari.console.interpreter import InterpretedBus, InterpretedCpu
from mctslab.games.atari.console.ir import Int, Value
from mctslab.games.atari.console.machine import Cartridge, Machine
from mctslab.games.atari.console.opcodes import READS, Opcode

REGISTERS = {"a", "x", "y", "n", "z", "c", "v"}
BOTH_BITS = 0xC0
LOADS = ("BIT", "LDA", "LDX", "LDY")  # these copy bits to flags
_FLAG_BIT = {"n": 0x80, "v": 0x40}


@functools.cache
def get_use_def(opcode: Opcode, cartridge: Cartridge) -> tuple[set[str], set[str]]:
    """Return the registers that `opcode` uses and defines, recorded while it is emitted."""
    uses: set[str] = set()
    defines: set[str] = set()

    class RecordingMachine(Machine):
        def __getattr__(self, name: str) -> Int:
            uses.update({name} - defines)
            return super().__getattr__(name)

        def __setattr__(self, name: str, value: Int) -> None:
            defines.add(name)
            super().__setattr__(name, value)

    bus = InterpretedBus(RecordingMachine(Value("%m"), cartridge, latches=0), open_bus=0)
    ir.build_function("i64 @unused()", InterpretedCpu(bus, Value("%pc"), opcode).execute, module={})
    return uses & REGISTERS, defines & REGISTERS


def _is_used(disassembly: Disassembly, source: Instruction, register: str, bit: int) -> bool:
    """Return whether any path uses what `bit` of the operand of `source` put into `register`."""
    worklist, visited = disassembly.get_static_successors(source), set()
    while worklist:
        site = worklist.pop()
        if site in visited:
            continue
        visited.add(site)
        instruction = disassembly.instructions.get(site)
        if instruction is None:
            return True
        uses, defines = get_use_def(instruction.opcode, disassembly.cartridge)
        is_masked = instruction.opcode == ("AND", "imm") and not instruction.operand & bit
        if register in uses and not (is_masked and source.opcode.name == "LDA"):
            return True
        if register not in defines:
            successors = disassembly.get_static_successors(instruction)
            if not successors:
                return True
            worklist += successors
    return False


def get_live_bits(disassembly: Disassembly, instruction: Instruction) -> int:
    """Return which of bits 7 and 6 of the byte that `instruction` reads are live."""
    name = instruction.opcode.name
    if name not in READS or instruction.opcode.mode in ("izx", "izy"):  # these read pointers too
        return BOTH_BITS
    live_bits = 0
    for register in get_use_def(instruction.opcode, disassembly.cartridge)[1]:
        bits = _FLAG_BIT.get(register, BOTH_BITS) if name in LOADS else BOTH_BITS
        for bit in (0x80, 0x40):
            if bit & bits and _is_used(disassembly, instruction, register, bit):
                live_bits |= bit
    return live_bits


def get_used_latches(disassembly: Disassembly, instruction: Instruction) -> int:
    """Return the latches that `instruction` is known to read, and whose bits are live."""
    ports = disassembly.get_read_ports(instruction.site)
    if not any(get_register_latches(port) for port in ports):
        return 0
    bits = get_live_bits(disassembly, instruction)
    return sum(get_register_latches(port, bits) for port in ports)


def get_pointer_latches(disassembly: Disassembly) -> int:
    """Return the latches read as pointers. They affect cycle counts, even in a blind game."""
    pointers = {i.operand for i in disassembly.instructions.values() if i.opcode.mode == "izy"}
    return sum(map(get_register_latches, pointers | {pointer + 1 for pointer in pointers}))
