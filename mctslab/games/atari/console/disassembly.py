"""The instructions to translate: those in the profile, and those statically reachable from them."""

from collections import Counter
from typing import NamedTuple

from mctslab.games.atari.console.bus import READ, ROM, WRITE, decode_port
from mctslab.games.atari.console.cpu import get_branch_target
from mctslab.games.atari.console.machine import Cartridge, get_site
from mctslab.games.atari.console.opcodes import OPCODES, READ_MODIFY_WRITES, READS, STORES, Opcode
from mctslab.games.atari.console.profiler import Profile

_WRITES = {*STORES, *READ_MODIFY_WRITES, "PHA", "PHP"}


class Instruction(NamedTuple):
    site: int
    code: int
    operand: int

    @property
    def opcode(self) -> Opcode:
        return OPCODES[self.code]

    @property
    def next_site(self) -> int:
        return self.site + self.opcode.size

    @property
    def address(self) -> int | None:
        """The effective address, if it is a constant."""
        fixed = self.opcode.mode in ("zp", "abs") and self.opcode.name not in ("JMP", "JSR")
        return self.operand if fixed else None


class Disassembly:
    def __init__(self, cartridge: Cartridge, profile: Profile) -> None:
        self.cartridge, self.profile = cartridge, profile
        self.instructions: dict[int, Instruction] = {}
        self._operand_bytes: set[int] = set()
        for site in sorted(profile.successors):
            instruction = self._decode_instruction(site)
            if instruction and not self._switches_by_index(instruction):
                self._add_instruction(instruction)
        for instruction in list(self.instructions.values()):
            for site in self.get_static_successors(instruction):
                self._add_reachable(site)

    def get_edge_counts(self, site: int) -> Counter[int]:
        """Return the profiled execution count of each edge out of `site`."""
        return self.profile.successors.get(site, Counter())

    def get_profiled_ports(self, site: int) -> set[int]:
        return {port for counts in self.profile.ports.get(site, {}).values() for port in counts}

    def get_read_ports(self, site: int) -> set[int]:
        """Return the ports that the instruction reads, from its operand or from the profile."""
        is_read = self.instructions[site].opcode.name in READS | READ_MODIFY_WRITES
        return self._get_ports(site, READ) if is_read else set()

    def get_written_ports(self, site: int) -> set[int]:
        is_write = self.instructions[site].opcode.name in _WRITES
        return self._get_ports(site, WRITE) if is_write else set()

    def _get_ports(self, site: int, access: int) -> set[int]:
        address = self.instructions[site].address
        if address is None:
            return self.get_profiled_ports(site)
        return {decode_port(self.cartridge, address, access)}

    def get_static_successors(self, instruction: Instruction) -> list[int]:
        """Return the successor sites, or [] for an indirect jump. A JSR is assumed to return."""
        (name, mode), next_pc = instruction.opcode, instruction.next_site & 0xFFFF
        if name in ("RTS", "RTI", "BRK") or mode == "ind":
            return []
        scheme = self.cartridge.scheme
        known_banks = scheme.get_known_banks(instruction.site)
        if instruction.address is not None:
            port = decode_port(self.cartridge, instruction.address, READ)
            known_banks |= scheme.get_bank_switch(port)
        jumps = {"JMP": [instruction.operand], "JSR": [instruction.operand, next_pc]}
        targets = jumps.get(name, [next_pc])
        if mode == "rel":
            targets = [get_branch_target(next_pc, instruction.operand), next_pc]
        if any(scheme.get_window(pc) not in known_banks for pc in targets):
            return []
        return [get_site(known_banks[scheme.get_window(pc)], pc) for pc in targets]

    def find_back_edges(self) -> set[tuple[int, int]]:
        """Return the back edges of a depth-first search. Every cycle contains at least one."""
        back_edges: set[tuple[int, int]] = set()
        visited, path = set(), {-1: iter(sorted(self.instructions))}
        while path:
            site = next(reversed(path))
            successor = next(path[site], None)
            if successor is None:
                del path[site]
            elif successor in path:
                back_edges.add((site, successor))
            elif successor in self.instructions and successor not in visited:
                visited.add(successor)
                path[successor] = iter(self.get_static_successors(self.instructions[successor]))
        return back_edges

    def _decode_instruction(self, site: int) -> Instruction | None:
        """Return None unless `site` has a documented opcode in ordinary ROM, within one window."""
        (bank, pc), get_window = divmod(site, 1 << 16), self.cartridge.scheme.get_window
        code, low, high = (self.cartridge.read_byte(bank, pc + i) for i in range(3))
        if code not in OPCODES:
            return None
        size = OPCODES[code].size
        if any(decode_port(self.cartridge, pc + i, READ) != ROM for i in range(size)):
            return None
        if get_window(pc) != get_window(pc + size - 1):
            return None
        return Instruction(site, code, (0, low, low | high << 8)[size - 1])

    def _switches_by_index(self, instruction: Instruction) -> bool:
        hotspots = self.get_profiled_ports(instruction.site) & set(self.cartridge.scheme.hotspots)
        return instruction.address is None and bool(hotspots)

    def _add_instruction(self, instruction: Instruction) -> None:
        self.instructions[instruction.site] = instruction
        self._operand_bytes.update(range(instruction.site + 1, instruction.next_site))

    def _add_reachable(self, start: int) -> None:
        """Add the code reachable from `start`, unless it is data after an always-taken branch."""
        reachable: dict[int, Instruction] = {}
        worklist = [start]
        while worklist:
            site = worklist.pop()
            if site in self.instructions or site in reachable or site in self.profile.successors:
                continue
            instruction = self._decode_instruction(site)
            if instruction is None or instruction.opcode.name == "BRK":
                return
            if site in self._operand_bytes:
                return
            reachable[site] = instruction
            worklist += self.get_static_successors(instruction)
        for instruction in reachable.values():
            self._add_instruction(instruction)
