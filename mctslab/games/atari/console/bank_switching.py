"""Bank-switching schemes: how a cartridge maps its ROM into the 6502's 4K of cartridge space.

The ROM is divided into *banks*. The address space is divided into *windows*, each of which maps one
bank. Any access to a *hotspot* maps a given bank into a given window.
"""

from typing import NamedTuple

from mctslab.games.atari.console.ir import Int

LANE_BITS = 4  # for each window's bank index in the machine's `banks`


class Scheme(NamedTuple):
    bank_count: int
    hotspots: range = range(0)  # one for each bank, window by window
    bank_size: int = 4096
    window_bits: range = range(0)  # the address bits that select the window
    fixed: tuple[tuple[int, int], ...] = ()  # (window, bank) for each window that never switches
    has_ram: bool = False

    def get_window(self, address: Int) -> Int:
        bits = self.window_bits
        return address >> bits.start & (1 << len(bits)) - 1 if bits else 0

    def get_bank_switch(self, port: int) -> dict[int, int]:
        """Return {window: bank} for the switch that an access to `port` causes, or {}."""
        if port not in self.hotspots:
            return {}
        window, bank = divmod(self.hotspots.index(port), self.bank_count)
        return {window: bank}

    def get_known_banks(self, site: int) -> dict[int, int]:
        """Return {window: bank} for the windows whose bank is certain while `site` executes."""
        return {**dict(self.fixed), self.get_window(site): site >> 16}


_UNBANKED = Scheme(1, fixed=((0, 0),))
_F8 = Scheme(2, range(0x1FF8, 0x1FFA))

# By ale-py's names.
SCHEMES = {
    "2K": _UNBANKED,  # mirrored
    "4K": _UNBANKED,
    "F8": _F8,
    "F8SC": _F8._replace(has_ram=True),
    "F6": Scheme(4, range(0x1FF6, 0x1FFA)),
    "E0": Scheme(8, range(0x1FE0, 0x1FF8), 1024, window_bits=range(10, 12), fixed=((3, 7),)),
    # ale-py decodes address bit 13, which the real 6507 has no pin for.
    "FE": Scheme(2, window_bits=range(13, 14), fixed=((0, 1), (1, 0))),
}
