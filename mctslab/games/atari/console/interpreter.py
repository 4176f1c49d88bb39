"""The 6502 interpreter. It runs any code, one instruction at a time, without speculation."""

from mctslab.games.atari.console import ir
from mctslab.games.atari.console.bus import RAM, ROM, Bus
from mctslab.games.atari.console.cpu import Cpu
from mctslab.games.atari.console.ir import Int
from mctslab.games.atari.console.machine import Machine, routine
from mctslab.games.atari.console.opcodes import OPCODES


class InterpretedBus(Bus):
    def get_likely_ports(self) -> list[int]:
        return [ROM, RAM]


class InterpretedCpu(Cpu):
    def continue_at(self, pc: Int) -> None:
        self.m.pc = pc
        ir.emit_return()


def emit_instruction(
    m: Machine, bus_type: type[Bus] = InterpretedBus, cpu_type: type[Cpu] = InterpretedCpu
) -> None:
    pc = m.pc
    byte = InterpretedBus(m, open_bus=0).fetch(pc)
    labels = {code: ir.create_label() for code in OPCODES}
    ir.emit_switch(byte, labels)
    m.unsupported = m.frame_over = 1
    ir.emit_return()
    for code, opcode_label in labels.items():
        ir.emit_label(opcode_label)
        cpu_type(bus_type(m, code), (pc + 1) & 0xFFFF, OPCODES[code]).execute()


@routine
def interpret_instruction(m: Machine) -> None:
    emit_instruction(m)
