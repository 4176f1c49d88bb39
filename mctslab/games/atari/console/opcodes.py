"""The 151 documented opcodes of the 6502."""

from typing import NamedTuple

_TABLE = """
     imm  zp   zpx  zpy  abs  abx  aby  izx  izy  acc  ind
ADC  69   65   75   .    6D   7D   79   61   71   .    .
AND  29   25   35   .    2D   3D   39   21   31   .    .
CMP  C9   C5   D5   .    CD   DD   D9   C1   D1   .    .
EOR  49   45   55   .    4D   5D   59   41   51   .    .
LDA  A9   A5   B5   .    AD   BD   B9   A1   B1   .    .
ORA  09   05   15   .    0D   1D   19   01   11   .    .
SBC  E9   E5   F5   .    ED   FD   F9   E1   F1   .    .
BIT  .    24   .    .    2C   .    .    .    .    .    .
CPX  E0   E4   .    .    EC   .    .    .    .    .    .
CPY  C0   C4   .    .    CC   .    .    .    .    .    .
LDX  A2   A6   .    B6   AE   .    BE   .    .    .    .
LDY  A0   A4   B4   .    AC   BC   .    .    .    .    .
STA  .    85   95   .    8D   9D   99   81   91   .    .
STX  .    86   .    96   8E   .    .    .    .    .    .
STY  .    84   94   .    8C   .    .    .    .    .    .
ASL  .    06   16   .    0E   1E   .    .    .    0A   .
LSR  .    46   56   .    4E   5E   .    .    .    4A   .
ROL  .    26   36   .    2E   3E   .    .    .    2A   .
ROR  .    66   76   .    6E   7E   .    .    .    6A   .
DEC  .    C6   D6   .    CE   DE   .    .    .    .    .
INC  .    E6   F6   .    EE   FE   .    .    .    .    .
JMP  .    .    .    .    4C   .    .    .    .    .    6C
JSR  .    .    .    .    20   .    .    .    .    .    .
"""
_SINGLE_MODE = {
    "rel": "BPL 10  BMI 30  BVC 50  BVS 70  BCC 90  BCS B0  BNE D0  BEQ F0",
    "imp": """BRK 00  RTI 40  RTS 60  PHP 08  PLP 28  PHA 48  PLA 68  NOP EA
              CLC 18  SEC 38  CLI 58  SEI 78  CLV B8  CLD D8  SED F8
              DEX CA  DEY 88  INX E8  INY C8  TAX AA  TAY A8  TSX BA  TXA 8A  TXS 9A  TYA 98""",
}

READS = {"ADC", "AND", "CMP", "EOR", "LDA", "ORA", "SBC", "BIT", "CPX", "CPY", "LDX", "LDY"}
STACK_OPERATIONS = {"JSR", "RTS", "PHA", "PLA", "PHP", "PLP"}
STORES = {"STA", "STX", "STY"}
READ_MODIFY_WRITES = {"ASL", "LSR", "ROL", "ROR", "DEC", "INC"}

# By addressing mode: the instruction's size in bytes, and the cycles of a read instruction.
_MODES = {
    **dict.fromkeys(("imp", "acc"), (1, 2)),
    **dict.fromkeys(("imm", "rel"), (2, 2)),
    **dict.fromkeys(("zpx", "zpy"), (2, 4)),
    **dict.fromkeys(("abs", "abx", "aby"), (3, 4)),
    **{"zp": (2, 3), "izx": (2, 6), "izy": (2, 5), "ind": (3, 5)},
}
_STACK_CYCLES = {"PHA": 3, "PHP": 3, "PLA": 4, "PLP": 4, "JSR": 6, "RTS": 6, "RTI": 6, "BRK": 7}


class Opcode(NamedTuple):
    name: str
    mode: str

    @property
    def size(self) -> int:
        return _MODES[self.mode][0]

    @property
    def cycles(self) -> int:
        """The base cycle count, without the penalty for a taken branch or a page crossing."""
        cycles = _STACK_CYCLES.get(self.name, _MODES[self.mode][1])
        if self == ("JMP", "abs"):
            return 3
        if self.name in STORES | READ_MODIFY_WRITES and self.mode in ("abx", "aby", "izy"):
            cycles += 1  # an indexed write always pays the page-crossing cycle
        return cycles + 2 * (self.name in READ_MODIFY_WRITES and self.mode != "acc")


def _parse_opcodes() -> dict[int, Opcode]:
    modes, *rows = (line.split() for line in _TABLE.strip().splitlines())
    entries = [
        (code, name, mode) for name, *codes in rows for mode, code in zip(modes, codes, strict=True)
    ]
    for mode, entry_text in _SINGLE_MODE.items():
        parts = entry_text.split()
        entries += [(code, name, mode) for name, code in zip(parts[::2], parts[1::2], strict=True)]
    return {int(code, 16): Opcode(name, mode) for code, name, mode in entries if code != "."}


OPCODES = _parse_opcodes()
