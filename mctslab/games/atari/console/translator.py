"""The binary translator: a game's code becomes one function, with a basic block per instruction.

Operands and most addresses are constants here, and the 6502's registers are local variables. So
LLVM eliminates the decoding, the dead flags, and all code that only affects colour or sound.
"""

from collections import Counter

from mctslab.games.atari.console import collisions, ir, tia
from mctslab.games.atari.console.cpu import Cpu
from mctslab.games.atari.console.disassembly import Disassembly, Instruction
from mctslab.games.atari.console.idle_loops import find_idle_loop
from mctslab.games.atari.console.interpreter import InterpretedBus
from mctslab.games.atari.console.ir import LIKELY, Int, if_then
from mctslab.games.atari.console.liveness import compute_live_latches
from mctslab.games.atari.console.machine import ROM_SPACE, Machine, routine
from mctslab.games.atari.console.memory import Table, Variable
from mctslab.games.atari.console.taint import TaintTracker
from mctslab.games.atari.console.translated_bus import DEVICE_FIELDS, TranslatedBus

CACHED_FIELDS = ("a", "x", "y", "sp", "n", "z", "c", "v", "d", "motions", *DEVICE_FIELDS)


def run_translated(disassembly: Disassembly, m: Machine) -> Int:
    """Run to the frame's end or to untranslated code. Return 0 if `pc` is not an entry point."""
    entry_points = _find_entry_points(disassembly)
    offsets = {site % ROM_SPACE for site in entry_points}
    may_be_entry = Table(offset in offsets for offset in range(ROM_SPACE))

    @routine
    def run_translation(m: Machine) -> None:
        _Translation(disassembly).emit_function(m, entry_points)

    has_run = Variable(0)
    with if_then(may_be_entry[m.pc % ROM_SPACE]):
        has_run.value = run_translation(m)
    return has_run.value


def _find_entry_points(disassembly: Disassembly) -> list[int]:
    """Return just enough entry points to leave the interpreter soon. Each inhibits optimisation."""
    entry_points: set[int] = set()
    for site, successors in disassembly.profile.successors.items():
        instruction = disassembly.instructions.get(site)
        if not instruction or not disassembly.get_static_successors(instruction):
            entry_points |= set(successors)
    for site, instruction in disassembly.instructions.items():
        if instruction.opcode.name == "JSR" or tia.VSYNC in disassembly.get_written_ports(site):
            entry_points.add(instruction.next_site)
        elif (idle_loop := find_idle_loop(disassembly, site)) and idle_loop.polls_timer:
            entry_points.add(idle_loop.start)
    return sorted(entry_points & set(disassembly.instructions))


class _Translation:
    def __init__(self, disassembly: Disassembly) -> None:
        self.disassembly, self.live_latches = disassembly, compute_live_latches(disassembly)
        self.back_edges = disassembly.find_back_edges()

    def emit_function(self, m: Machine, entry_points: list[int]) -> None:
        # A basic block has two labels. The first invalidates the latches that are not live in it.
        sites = self.disassembly.instructions
        self.invalidating_labels = {site: ir.create_label() for site in sites}
        self.direct_labels = {site: ir.create_label() for site in sites}
        self.exit_label, self.bailout_label = ir.create_label(), ir.create_label()

        self.taint = TaintTracker(self.disassembly)
        m.cache_fields(CACHED_FIELDS)
        with if_then(m.d == 0):  # lets LLVM prove where decimal mode is off
            m.d = 0
            cases = {site: self.invalidating_labels[site] for site in entry_points}
            ir.emit_switch(InterpretedBus(m, open_bus=0).get_site(m.pc), cases)
        ir.emit_return(0)
        for site, instruction in sorted(self.disassembly.instructions.items()):
            ir.emit_label(self.invalidating_labels[site])
            collisions.invalidate_latches_except(m, self.live_latches[site])
            ir.emit_label(self.direct_labels[site])
            self._emit_instruction(m.track_latches(self.live_latches[site]), instruction)
        ir.emit_label(self.bailout_label)
        m.guard_failed = 1
        ir.emit_return(1)
        ir.emit_label(self.exit_label)
        m.guard_failed |= self.taint.mask.value != 0
        m.write_back()
        ir.emit_return(1)

    def _emit_instruction(self, m: Machine, instruction: Instruction) -> None:
        """Emit `instruction`, and a copy whose stack addresses are the profiled constants."""
        self.taint.check_instruction(m, instruction)
        stack_pointers = self.disassembly.profile.stack_pointers.get(instruction.site, Counter())
        for sp, count in stack_pointers.most_common(1):
            if count > stack_pointers.total() * 0.9:
                with if_then(m.sp == sp, LIKELY):
                    m.sp = sp
                    _TranslatedCpu(self, m, instruction).execute()
        _TranslatedCpu(self, m, instruction).execute()


class _TranslatedCpu(Cpu):
    def __init__(self, translation: _Translation, m: Machine, instruction: Instruction) -> None:
        self.translation, self.disassembly = translation, translation.disassembly
        self.instruction, self.site = instruction, instruction.site
        bus = TranslatedBus(m, self.disassembly, instruction)
        super().__init__(bus, (self.site + 1) & 0xFFFF, instruction.opcode)
        self.edge_counts = self.disassembly.get_edge_counts(self.site)
        if self.edge_counts:
            fall_through_count = self.edge_counts[instruction.next_site]
            self.branch_probability = 1 - fall_through_count / self.edge_counts.total()

    def read_operand(self) -> Int:
        if self.site not in self.translation.taint.load_sites:
            return super().read_operand()
        address, span = self.resolve_address()
        self.translation.taint.taint_load(self.m, self.instruction, address)
        self.bus.live_bits = 0
        return self.bus.read(address, span)

    def continue_at(self, pc: Int) -> None:
        if tia.VSYNC in self.disassembly.get_written_ports(self.site):
            with if_then(self.m.frame_over):
                self._emit_exit(pc)
        target = self.bus.get_site(pc)
        if not isinstance(target, int):
            self._guard_timeout()
            targets = sorted(self.edge_counts.keys() & self.disassembly.instructions.keys())
            probabilities = [self.edge_counts[site] / self.edge_counts.total() for site in targets]
            ir.emit_switch(target, {site: self._get_label(site) for site in targets}, probabilities)
        elif target in self.disassembly.instructions:
            if target <= self.site and (idle_loop := find_idle_loop(self.disassembly, self.site)):
                idle_loop.skip(self.m)
            is_static = target in self.disassembly.get_static_successors(self.instruction)
            if not is_static or (self.site, target) in self.translation.back_edges:
                self._guard_timeout()
            ir.emit_jump(self._get_label(target))
        self._emit_exit(pc)

    def _get_label(self, site: int) -> str:
        # CXCLR makes every latch valid, so those that are not live must be invalidated again.
        clears_latches = tia.CXCLR in self.disassembly.get_written_ports(self.site)
        if clears_latches or self.m.tracked_latches & ~self.translation.live_latches[site]:
            return self.translation.invalidating_labels[site]
        return self.translation.direct_labels[site]

    def _emit_exit(self, pc: Int) -> None:
        self.m.pc = pc
        ir.emit_jump(self.translation.exit_label)

    def _guard_timeout(self) -> None:
        """Guard every loop against an overlong frame, which only the interpreter can end."""
        with if_then(self.m.is_frame_overlong, 0):
            ir.emit_jump(self.translation.bailout_label)
