"""Address decoding: which of the TIA, the RIOT and the cartridge responds at each address.

The chips ignore some address lines, so addresses are mirrored. All the mirrors of one location form
a *port*, which is identified by the lowest of them.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from mctslab.games.atari.console import ir, tia, timer
from mctslab.games.atari.console.bank_switching import LANE_BITS, Scheme
from mctslab.games.atari.console.ir import LIKELY, Int, if_then, maximum
from mctslab.games.atari.console.machine import RAM_SIZE, Cartridge, Machine, get_site, routine
from mctslab.games.atari.console.memory import Table, Variable

RAM, RIOT, ROM = 0x80, 0x280, 0x1000  # the TIA's ports lie below RAM
ADDRESS_COUNT = 0x2000
ZERO_PAGE, STACK, ALL_ADDRESSES = range(0x100), range(0x100, 0x200), range(0x10100)
READ, WRITE = range(2)

CARTRIDGE_RAM = 0x1080  # the read port. The write port lies directly below
_CARTRIDGE_RAM_SPANS = {READ: range(CARTRIDGE_RAM, 0x1100), WRITE: range(ROM, CARTRIDGE_RAM)}

KnownBanks = Mapping[int, int]  # window -> bank, for the windows whose bank is a constant


def _get_decoded_bits(address: int, access: int) -> int:
    if address & ROM:
        return ROM
    if not address & RAM:
        return ROM | RAM | (0x3F if access == WRITE else 0x0F)
    return ROM | RIOT | ((0x17 if access == WRITE else 0x07) if address & RIOT == RIOT else 0)


@functools.cache
def _build_port_table(access: int, scheme: Scheme) -> Table:
    def decode_address(address: int) -> int:
        if scheme.has_ram and address in _CARTRIDGE_RAM_SPANS[access]:
            return CARTRIDGE_RAM
        if address in scheme.hotspots:
            return address
        return address & _get_decoded_bits(address, access)

    return Table(map(decode_address, range(ADDRESS_COUNT)), "u2")


def decode_port(cartridge: Cartridge, address: Int, access: int) -> Int:
    return _build_port_table(access, cartridge.scheme)[address & (ADDRESS_COUNT - 1)]


@functools.cache
def get_ports_in_span(span: range, access: int, scheme: Scheme) -> set[int]:
    return set(_build_port_table(access, scheme).values.take(span, mode="wrap").tolist())


def _get_bank(m: Machine, known_banks: KnownBanks, address: Int) -> Int:
    window = m.cartridge.scheme.get_window(address)
    if isinstance(window, int) and window in known_banks:
        return known_banks[window]
    return m.banks >> LANE_BITS * window & (1 << LANE_BITS) - 1


def _switch_bank(m: Machine, port: int) -> None:
    for window, bank in m.cartridge.scheme.get_bank_switch(port).items():
        shift = LANE_BITS * window
        m.banks = m.banks & ~((1 << LANE_BITS) - 1 << shift) | bank << shift


def read_port(
    m: Machine, banks: KnownBanks, port: int, address: Int, open_bus: Int, live_bits: int = 0xFF
) -> Int:
    if port == CARTRIDGE_RAM:
        return m.cartridge_ram[address % RAM_SIZE]
    if port >= ROM:
        _switch_bank(m, port)
        return m.cartridge.read_byte(_get_bank(m, banks, address), address)
    if port == RAM:
        return m.ram[address % RAM_SIZE]
    if port < RAM:
        return tia.read_register(m, port, open_bus, live_bits)
    if port & 4:
        return timer.read_timint(m) if port & 1 else timer.read_intim(m)
    return (m.port_a, m.port_a_direction, m.switches, 0)[port - RIOT]


def write_port(m: Machine, port: int, address: Int, value: Int) -> None:
    if port == CARTRIDGE_RAM:
        m.cartridge_ram[address % RAM_SIZE] = value
    elif port >= ROM:
        _switch_bank(m, port)
    elif port == RAM:
        m.ram[address % RAM_SIZE] = value
    elif port < RAM:
        tia.write_register(m, port, value)
    elif port & 0x14 == 0x14:
        timer.start_timer(m, port & 3, value)
    elif port & 7 == 1:
        m.port_a_direction = value


def _dispatch(m: Machine, address: Int, access: int, access_port: Callable[[int], Int]) -> None:
    ports = get_ports_in_span(ALL_ADDRESSES, access, m.cartridge.scheme)
    labels = {port: ir.create_label() for port in sorted(ports)}
    ir.emit_switch(decode_port(m.cartridge, address, access), labels)
    for port, port_label in labels.items():
        ir.emit_label(port_label)
        ir.emit_return(access_port(port))


@routine
def read_generic(m: Machine, address: Int, open_bus: Int) -> None:
    _dispatch(m, address, READ, lambda port: read_port(m, {}, port, address, open_bus))


@routine
def write_generic(m: Machine, address: Int, value: Int) -> None:
    def access_port(port: int) -> Int:
        if port < RAM:
            m.frame_over |= m.is_frame_overlong
            # All pushes share one cycle.
            m.delayed_write_clock = maximum(m.delayed_write_clock, m.latch_clock)
        write_port(m, port, address, value)
        return 0

    _dispatch(m, address, WRITE, access_port)


class Bus(ABC):
    """Emits the accesses of one instruction: inline for the likely ports, by a call for others."""

    live_bits = 0xFF  # the bits of a collision register that this instruction can depend on
    elided_ports = range(0)  # writes to these ports emit no code

    def __init__(self, m: Machine, open_bus: Int) -> None:
        self.m = m
        self.open_bus = open_bus  # the last byte on the data bus
        self.access_count = 0
        self.known_banks = dict(m.cartridge.scheme.fixed)

    def get_site(self, pc: Int) -> Int:
        return get_site(_get_bank(self.m, self.known_banks, pc), pc)

    @abstractmethod
    def get_likely_ports(self) -> list[int]: ...

    def read_slow_path(self, address: Int) -> Int:
        return read_generic(self.m, address, self.open_bus)

    def write_slow_path(self, address: Int, value: Int) -> None:
        write_generic(self.m, address, value)

    def record_access(self, address: Int, access: int) -> None:
        """Hook that runs before each data access. Instruction fetches do not call it."""
        self.access_count += 1

    def read(self, address: Int, span: range = ALL_ADDRESSES) -> Int:
        self.record_access(address, READ)
        return self.fetch(address, span)

    def fetch(self, address: Int, span: range = ALL_ADDRESSES) -> Int:
        def access_port(port: int | None) -> Int:
            if port is None:
                return self.read_slow_path(address)
            return read_port(self.m, self.known_banks, port, address, self.open_bus, self.live_bits)

        self.open_bus = self._emit_access(address, span, READ, access_port)
        return self.open_bus

    def write(self, address: Int, span: range, value: Int) -> None:
        def access_port(port: int | None) -> Int:
            if port is None:
                self.write_slow_path(address, value)
            elif port not in self.elided_ports:
                write_port(self.m, port, address, value)
            return value

        self.record_access(address, WRITE)
        self._emit_access(address, span, WRITE, access_port)
        self.open_bus = value

    def _emit_access(
        self, address: Int, span: range, access: int, access_port: Callable[[int | None], Int]
    ) -> Int:
        if isinstance(address, int):
            return access_port(decode_port(self.m.cartridge, address, access))
        possible_ports = get_ports_in_span(span, access, self.m.cartridge.scheme)
        if possible_ports in ({RAM}, {ROM}, {CARTRIDGE_RAM}):
            return access_port(*possible_ports)
        result = Variable()
        with ir.breakable_block() as done:
            for port in self.get_likely_ports():
                if port in possible_ports:
                    with if_then(self._matches_port(address, port, access), LIKELY):
                        result.value = access_port(port)
                        done()
            result.value = access_port(None)
        return result.value

    def _matches_port(self, address: Int, port: int, access: int) -> Int:
        """Return whether `address` decodes to `port`. Rare addresses may give a false negative."""
        scheme = self.m.cartridge.scheme
        if port < ROM or not scheme.hotspots:
            return address & _get_decoded_bits(port, access) == port
        rom_start = _CARTRIDGE_RAM_SPANS[READ].stop if scheme.has_ram else ROM
        rom_span = range(rom_start, scheme.hotspots[0])
        span = {ROM: rom_span, CARTRIDGE_RAM: _CARTRIDGE_RAM_SPANS[access]}[port]
        return (address - span.start) & (ADDRESS_COUNT - 1) < len(span)
