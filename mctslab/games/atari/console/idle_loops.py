"""Idle-loop skipping: two-instruction loops that only consume cycles are replaced by arithmetic.

A skip is emitted on the taken branch. It covers only the iterations that are certain to branch
back. The last iteration is executed, which sets the flags.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mctslab.games.atari.console import timer
from mctslab.games.atari.console.bus import READ, RIOT, decode_port
from mctslab.games.atari.console.cpu import get_branch_cycles
from mctslab.games.atari.console.disassembly import Disassembly, Instruction
from mctslab.games.atari.console.ir import select
from mctslab.games.atari.console.machine import Machine

# The counter values for which each branch is taken.
_TAKEN_RANGES = {"BPL": range(128), "BNE": range(1, 256), "BMI": range(128, 256)}


class IdleLoop(NamedTuple):
    start: int
    skip: Callable[[Machine], None]
    polls_timer: bool = False


def find_idle_loop(disassembly: Disassembly, site: int) -> IdleLoop | None:
    """Return the idle loop whose back edge is the branch at `site`, or None."""
    branch = disassembly.instructions[site]
    successors = disassembly.get_static_successors(branch)
    if branch.opcode.mode != "rel" or not successors:
        return None
    first = disassembly.instructions.get(successors[0])
    if first is None or first.next_site != site:
        return None
    branch_cycles = branch.opcode.cycles + get_branch_cycles(branch.next_site, first.site)
    period = first.opcode.cycles + branch_cycles
    name, branch_name = first.opcode.name, branch.opcode.name
    taken = _TAKEN_RANGES.get(branch_name)
    if taken and _polls_timer(disassembly, first, branch_name):
        return IdleLoop(first.site, lambda m: timer.skip_polling(m, taken, period), True)
    if taken and name in ("DEX", "DEY"):
        return IdleLoop(first.site, partial(_skip_countdown, name[-1].lower(), taken, period))
    if branch_name == "BCS" and first.opcode == ("SBC", "imm") and first.operand:
        return IdleLoop(first.site, partial(_skip_division, first.operand, period))
    return None


def _polls_timer(disassembly: Disassembly, poll: Instruction, branch_name: str) -> bool:
    name = poll.opcode.name
    loads = name in ("LDA", "LDX", "LDY") or (name, branch_name) == ("BIT", "BPL")
    if not loads or poll.address is None:
        return False
    port = decode_port(disassembly.cartridge, poll.address, READ)
    # TIMINT, at the odd ports, is non-negative while the timer's count is.
    return port in (RIOT + 4, RIOT + 6) or (port in (RIOT + 5, RIOT + 7) and branch_name == "BPL")


def _skip_countdown(register: str, taken: range, period: int, m: Machine) -> None:
    count = getattr(m, register)
    iterations = select((taken.start <= count) & (count < taken.stop), count - taken.start, 0)
    m.cycle += iterations * period
    setattr(m, register, count - iterations)


def _skip_division(divisor: int, period: int, m: Machine) -> None:
    """Skip `SBC #15 / BCS`, the divide loop that games use for horizontal positioning."""
    iterations = select(m.d, 0, m.a // divisor)
    m.cycle += iterations * period
    m.a -= iterations * divisor
