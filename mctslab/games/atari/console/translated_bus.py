"""Memory accesses in translated code: inline for the profiled ports, by a call for others."""

from collections.abc import Callable

from mctslab.games.atari.console import collisions, tia
from mctslab.games.atari.console.bus import RAM, ROM, Bus, decode_port, read_generic, write_generic
from mctslab.games.atari.console.dataflow import get_live_bits
from mctslab.games.atari.console.disassembly import Disassembly, Instruction
from mctslab.games.atari.console.ir import Int
from mctslab.games.atari.console.machine import ALL_LATCHES, Machine, routine

# The fields that translated code keeps in registers, and that the TIA and the RIOT also use.
DEVICE_FIELDS = ("line", "cycle", "no_collision_mask")


class TranslatedBus(Bus):
    def __init__(self, m: Machine, disassembly: Disassembly, instruction: Instruction) -> None:
        super().__init__(m, open_bus=instruction.code)
        if m.cartridge.rules.blind and not m.tracked_latches:
            self.elided_ports = tia.OBJECT_REGISTERS
        self.live_bits = get_live_bits(disassembly, instruction)
        self.known_banks = m.cartridge.scheme.get_known_banks(instruction.site)
        pushes_twice = instruction.opcode.name in ("JSR", "BRK")  # see `write_generic`
        profiled_ports = disassembly.profile.ports.get(instruction.site, {})
        self._profiled_ports = {} if pushes_twice else profiled_ports

    def record_access(self, address: Int, access: int) -> None:
        super().record_access(address, access)
        if isinstance(address, int):
            port = decode_port(self.m.cartridge, address, access)
            self.known_banks |= self.m.cartridge.scheme.get_bank_switch(port)

    def get_likely_ports(self) -> list[int]:
        if self.access_count not in self._profiled_ports:
            return [ROM, RAM]
        ports = [port for port, _ in self._profiled_ports[self.access_count].most_common()]
        if not self.live_bits and any(map(collisions.get_register_latches, ports)):
            # A dummy read, used as a delay. The generic bus would need the latch's value.
            ports += [port for port in range(tia.INPT) if port not in ports]
        return ports

    def read_slow_path(self, address: Int) -> Int:
        return _read_guarded(self.m, address, self.open_bus, *self._get_device_fields())

    def write_slow_path(self, address: Int, value: Int) -> None:
        m, motions = self.m, self.m.get_field("motions")  # the generic bus reads them from memory
        motions[0] = m.motions
        _write_guarded(m, address, value, *self._get_device_fields())
        m.motions, m.no_collision_mask = motions[0], m.get_field("no_collision_mask")[0]

    def _get_device_fields(self) -> list[Int]:
        return [getattr(self.m, name) for name in DEVICE_FIELDS]


def _guard_access(m: Machine, values: tuple[Int, ...], access: Callable[[Machine], Int]) -> Int:
    """Access the generic bus. Fail the guard if that switches banks, stalls or ends the frame."""
    for name, value in zip(DEVICE_FIELDS, values, strict=True):
        setattr(m, name, value)
    banks, now = m.banks, m.now
    result = access(m.track_latches(ALL_LATCHES))
    collisions.invalidate_latches_except(m, m.tracked_latches)
    m.guard_failed |= (m.banks != banks) | (m.now != now) | m.frame_over
    return result


@routine
def _read_guarded(m: Machine, address: Int, open_bus: Int, *device_fields: Int) -> Int:
    return _guard_access(m, device_fields, lambda m: read_generic(m, address, open_bus))


@routine
def _write_guarded(m: Machine, address: Int, value: Int, *device_fields: Int) -> Int:
    return _guard_access(m, device_fields, lambda m: write_generic(m, address, value))
