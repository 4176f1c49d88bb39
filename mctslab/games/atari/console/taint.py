"""Taint tracking, which lets a blind game load a latch that it never uses, as in a dummy read.

A mask has a bit for each 6502 register that holds such a value. Overwriting the register clears the
bit, and using it fails a guard. Nearly everywhere LLVM proves the mask 0, and eliminates it.
"""

from mctslab.games.atari.console import tia
from mctslab.games.atari.console.bus import RAM, ROM
from mctslab.games.atari.console.dataflow import LOADS, REGISTERS, get_use_def, get_used_latches
from mctslab.games.atari.console.disassembly import Disassembly, Instruction
from mctslab.games.atari.console.ir import Int, select
from mctslab.games.atari.console.machine import Machine
from mctslab.games.atari.console.memory import Variable
from mctslab.games.atari.console.opcodes import STORES

_NOT_A_LATCH = ROM | RAM | tia.INPT  # address bits


def _get_register_mask(registers: set[str]) -> int:
    return sum(1 << bit for bit, name in enumerate(sorted(REGISTERS)) if name in registers)


class TaintTracker:
    def __init__(self, disassembly: Disassembly) -> None:
        self.mask = Variable(0)
        self.load_sites = {
            site
            for site, instruction in disassembly.instructions.items()
            if disassembly.cartridge.rules.blind
            and instruction.opcode.name in LOADS
            and get_used_latches(disassembly, instruction)
        }

    def check_instruction(self, m: Machine, instruction: Instruction) -> None:
        """Emit the guard and the update of the mask that precede `instruction`."""
        if not self.load_sites:
            return
        uses, defines = get_use_def(instruction.opcode, m.cartridge)
        is_dead_store = not m.tracked_latches and instruction.address in tia.BLIND_DEAD_STORES
        if instruction.opcode.name in STORES and is_dead_store:
            uses = set()
        m.guard_failed |= self.mask.value & _get_register_mask(uses) != 0
        self.mask.value &= ~_get_register_mask(defines)

    def taint_load(self, m: Machine, instruction: Instruction, address: Int) -> None:
        _, defines = get_use_def(instruction.opcode, m.cartridge)
        self.mask.value |= select(address & _NOT_A_LATCH, 0, _get_register_mask(defines))
