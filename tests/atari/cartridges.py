"""Small test cartridges, mostly fuzzed, which cover far more of the machine than any real game."""

import random

from mctslab.games.atari.console import tia
from mctslab.games.atari.console.opcodes import OPCODES, READS

# ale-py identifies an unknown ROM by its file name. Only the byte at 0x9D can end this game.
HOST_GAME = "kung_fu_master"

SELECTOR = 0x80  # selects a code path. The profiler only runs the path for 0
LOOP_COUNTER, JUMP_VECTOR, POINTERS, FRAME_COUNTER = 0x81, 0x82, 0x84, 0x88
SCRATCH = range(0xA0, 0xE0)
OPCODE_BYTES = {opcode: code for code, opcode in OPCODES.items()}
START, UNPROFILED_CODE, SUBROUTINE, RANDOM_DATA = 0xF000, 0xFC00, 0xFE00, 0xFF00
_CONTROL_FLOW = {"BRK", "RTI", "RTS", "JMP", "JSR", "TXS", "PHA", "PHP", "PLA", "PLP"}
_DATA_OPCODES = [opcode for opcode in OPCODE_BYTES if opcode.name not in _CONTROL_FLOW]
_TIA_REGISTERS = [register for register in range(tia.NUSIZ, tia.CXCLR) if register != tia.HMP + 2]


def asm(name, mode="imp", operand=0):
    size = OPCODES[OPCODE_BYTES[name, mode]].size
    return bytes([OPCODE_BYTES[name, mode], operand & 0xFF, operand >> 8][:size])


def asm_store(address, value):
    return asm("LDA", "imm", value) + asm("STA", "abs", address)


def asm_skip_if(branch, code):
    return asm(branch, "rel", len(code)) + code


SET_UP = asm("LDX", "imm", 0xFF) + asm("TXS") + asm_store(SELECTOR, 0) + asm_store(0x9D, 0)
WSYNC = asm("STA", "zp", tia.WSYNC)
NEW_FRAME = asm_store(tia.VSYNC, 2) + WSYNC * 3 + asm_store(tia.VSYNC, 0) + asm_store(tia.VBLANK, 0)


def generate_computation(rng):
    """Return a random instruction on the scratch bytes, and sometimes a checksum of its flags."""
    name, mode = rng.choice(_DATA_OPCODES)
    address = rng.choice(SCRATCH[:-16])
    if mode == "rel":
        return asm(name, mode, 2) + asm("INC", "zp", address)
    code = b""
    if mode[-1] in "xy" and not (name in READS and mode in ("abx", "aby")):
        index = mode[-1].upper()
        code = asm(f"LD{index}", "imm", 2 * rng.randrange(2))
    operand = {"imm": rng.randrange(256), "izx": POINTERS, "izy": POINTERS}.get(mode, address)
    if name in READS and mode in ("abx", "aby"):  # these wrap from the ROM into the TIA
        operand = rng.choice(
            [RANDOM_DATA, RANDOM_DATA - 0x80, RANDOM_DATA + 0x20 * (rng.random() < 0.1)]
        )
    code += asm(name, mode, operand)
    if rng.random() < 0.3:
        code += asm("PHP") + asm("PLA") + generate_checksum(rng)
    return code


def generate_checksum(rng):
    address = rng.choice(SCRATCH)
    return asm("CLD") + asm("ADC", "zp", address) + asm("STA", "zp", address)


def generate_tia_write(rng):
    register = rng.choice([*_TIA_REGISTERS, tia.HMOVE, tia.WSYNC, tia.GRP, tia.GRP + 1])
    value = asm("LDX", "zp", rng.choice(SCRATCH)) + asm("LDA", "abx", RANDOM_DATA)
    if register in range(tia.PF, tia.PF + 3):
        value += asm("AND", "zp", rng.choice(SCRATCH))
    next_write = asm("STX", "zp", rng.choice(_TIA_REGISTERS)) * (rng.random() < 0.3)
    return value + asm("STA", "zp", register) + next_write


def generate_latch_read(rng, registers):
    register = rng.choice(registers)
    if rng.random() < 0.5:
        return asm("LDA", "zp", register) + generate_checksum(rng)
    test = asm(rng.choice(["BPL", "BVC"]), "rel", 2) + asm("INC", "zp", rng.choice(SCRATCH))
    return asm("BIT", "zp", register) + test + asm("CLV") + asm("LDA", "imm", 1)


def generate_idle_loop(rng):
    """Return a loop that only consumes cycles."""
    load_count = (
        asm("LDA", "zp", rng.choice(SCRATCH)) + asm("AND", "imm", 15) + asm("ORA", "imm", 1)
    )
    branch, index = rng.choice(["BPL", "BNE", "BMI"]), rng.choice("XY")
    if branch == "BMI":
        load_count += asm("ORA", "imm", 0x80)
    poll = asm(rng.choice(["LDA", "LDX", "BIT"]) if branch == "BPL" else "LDA", "abs", 0x284)
    poll = rng.choice([poll, asm("BIT", "abs", 0x285)]) if branch == "BPL" else poll
    set_up, body, branch = rng.choice(
        [
            (load_count + asm("STA", "abs", 0x295), poll, branch),
            (load_count + asm(f"TA{index}"), asm(f"DE{index}"), branch),
            (asm("LDA", "zp", rng.choice(SCRATCH)) + asm("CLD"), asm("SBC", "imm", 15), "BCS"),
        ]
    )
    return set_up + body + asm(branch, "rel", 0xFE - len(body)) + generate_checksum(rng)


def generate_io_access(rng):
    """Return an access to the RIOT, the controllers or the stack."""
    return rng.choice(
        [
            asm_store(0x294 + rng.randrange(3), rng.randrange(40)),
            asm("LDA", "abs", 0x280 + rng.randrange(8)) + generate_checksum(rng),
            asm("LDA", "zp", 8 + rng.randrange(8)) + generate_checksum(rng),
            asm("LDA", "zp", rng.choice(SCRATCH)) + asm("PHA") + asm("PLP"),
            asm("JSR", "abs", SUBROUTINE),
            asm("BRK") + b"\0",
            asm("LDX", "imm", 0x1F)
            + asm("TXS")
            + asm("PHP") * 3
            + asm("LDX", "imm", 0xFF)
            + asm("TXS"),
        ]
    )


def generate_code(rng, length, registers):
    clear = asm("STA", "zp", tia.CXCLR)
    weights = {
        generate_computation: 5,
        generate_tia_write: 8,
        generate_io_access: 1.5,
        generate_idle_loop: 1,
        lambda rng: generate_latch_read(rng, registers): 1,
        lambda rng: b"".join(generate_latch_read(rng, [r]) for r in registers) + clear: 1.5,
        lambda rng: asm_store(tia.VBLANK, rng.choice([0, 0, 0, 2])): 0.3,
    }
    return b"".join(
        generator(rng) for generator in rng.choices(list(weights), list(weights.values()), k=length)
    )


def make_random_rom(seed):
    """Each frame runs the same random code several times, and mixes its results into the RAM."""
    rng = random.Random(seed)
    code = SET_UP
    for pointer in POINTERS, POINTERS + 2:
        code += asm_store(pointer, rng.choice(SCRATCH[:-16])) + asm_store(pointer + 1, 0)
    frame = START + len(code)
    code += NEW_FRAME + asm_store(LOOP_COUNTER, 5)
    # One frame in 32 is overlong. With many more, ale-py would detect the ROM as PAL.
    code += (
        asm("INC", "zp", FRAME_COUNTER) + asm("LDA", "zp", FRAME_COUNTER) + asm("AND", "imm", 31)
    )
    code += asm_skip_if("BNE", asm_store(LOOP_COUNTER, 16))
    loop_start = START + len(code)
    code += generate_code(rng, 100, rng.sample(range(8), 2 + seed % 7))
    code += asm("DEC", "zp", LOOP_COUNTER) + asm("BEQ", "rel", 3) + asm("JMP", "abs", loop_start)
    code += (
        asm("LDA", "zp", SELECTOR)
        + asm("STA", "zp", JUMP_VECTOR)
        + asm_store(JUMP_VECTOR + 1, UNPROFILED_CODE >> 8)
    )
    code += asm("JMP", "ind", JUMP_VECTOR)

    # SELECTOR = 0 enters at the first jump, and SELECTOR = 3 just after it.
    unprofiled = (
        asm("JMP", "abs", frame) + generate_code(rng, 12, range(8)) + asm("JMP", "abs", frame)
    )
    handler = SUBROUTINE + 0x80
    parts = {
        START: code,
        UNPROFILED_CODE: unprofiled,
        SUBROUTINE: generate_tia_write(rng) + generate_computation(rng) + asm("RTS"),
        handler: generate_computation(rng) + asm("RTI"),
        RANDOM_DATA: rng.randbytes(0xFC),
        0xFFFC: START.to_bytes(2, "little") + handler.to_bytes(2, "little"),
    }
    assert len(code) <= UNPROFILED_CODE - START and len(unprofiled) <= SUBROUTINE - UNPROFILED_CODE
    return build_image(parts)


def build_image(parts):
    rom = bytearray(0x1000)
    for address, part in parts.items():
        rom[address - START : address - START + len(part)] = part
    return bytes(rom)


# The bits of SELECTOR that select a rare path, and the address where the first stores its latch.
STALE_READ, STALL, JAM, IDLE, STARFIELD, OTHER_MISSILE, LATCH_COPY = 1, 2, 4, 8, 16, 32, 0x89


def make_rare_paths_rom():
    """The players overlap in every 256th frame. Only the default path clears the latches."""
    round_counter, stall_counter = 0x8A, 0x8B

    def asm_path(bit, code):
        return asm("LDA", "zp", SELECTOR) + asm("AND", "imm", bit) + asm_skip_if("BEQ", code)

    set_up = (
        SET_UP + asm_store(round_counter, 0) + asm_store(LATCH_COPY, 0) + asm_store(tia.GRP, 0xFF)
    )
    frame = NEW_FRAME + asm_store(tia.GRP + 1, 0) + asm("INC", "zp", FRAME_COUNTER)
    frame += asm_skip_if("BNE", asm_store(tia.GRP + 1, 0xFF))
    frame += WSYNC + asm("STA", "zp", tia.RESP) + asm("STA", "zp", tia.RESP + 1) + WSYNC * 60
    frame += asm("LDA", "zp", SELECTOR) + asm_skip_if("BNE", asm("STA", "zp", tia.CXCLR))

    # From the fourth round of 256 frames on, read through an index that the translator cannot
    # predict.
    read = asm("LDX", "imm", 7) + asm("LDA", "zpx", 0) + asm("STA", "zp", LATCH_COPY)
    count = (
        asm("LDA", "zp", FRAME_COUNTER)
        + asm("CMP", "imm", 200)
        + asm_skip_if("BNE", asm("INC", "zp", round_counter))
    )
    late_read = asm("LDA", "zp", round_counter) + asm("AND", "imm", 4) + asm_skip_if("BEQ", read)
    # Several frames of instructions with no TIA write.
    stall = asm("INC", "zp", stall_counter) + asm("DEX") + asm("BNE", "rel", 0xFB)
    stall += asm("DEY") + asm("BNE", "rel", 0xF8)
    frame += (
        asm_path(STALE_READ, count + late_read) + asm_path(STALL, stall) + asm_path(JAM, b"\x02")
    )
    # The starfield effect needs these two motions, the second 21 cycles after HMOVE.
    starfield = asm_store(tia.HMP + 2, 0x70) + asm("LDA", "imm", 0x60) + asm("STA", "zp", tia.HMOVE)
    starfield += (
        asm("NOP") * 9 + asm("STA", "zp", tia.HMP + 2) + asm_store(tia.GRP + 2, 2) + WSYNC * 9
    )
    frame += asm_path(OTHER_MISSILE, asm_store(tia.GRP + 3, 2)) + asm_path(
        STARFIELD, starfield + read
    )
    frame += asm("JMP", "abs", START + len(set_up))
    return build_image({START: set_up + frame, 0xFFFC: START.to_bytes(2, "little")})


# By bit of SELECTOR: the load of a latch, and the code that follows. In the first, the latch is
# dead.
LATCH_USES = [
    (asm("LDA", "zp", 7), asm("STA", "zp", tia.GRP + 4) + asm("LDA", "imm", 0)),
    (asm("LDA", "zp", 7), asm("STA", "zp", LATCH_COPY) + asm("LDA", "imm", 0)),
    (
        asm("LDY", "zp", 7),
        asm("LDA", "imm", 0) + asm("STY", "zp", LATCH_COPY) + asm("LDY", "imm", 0),
    ),
    (asm("BIT", "zp", 7), asm("CLV") + asm_skip_if("BPL", asm_store(LATCH_COPY, 0x80))),
    (asm("LDY", "zp", 7), b""),  # the next frame stores it
]


def make_latch_load_rom(extra_code=b""):
    """The players overlap unless SELECTOR is 0. An RTS hides each use from static analysis."""
    set_up = SET_UP + asm_store(LATCH_COPY, 0) + asm_store(tia.GRP, 0) + asm("LDY", "imm", 0)
    frame = NEW_FRAME + asm("STY", "zp", LATCH_COPY + 1) + asm("LDY", "imm", 0)
    frame += asm("LDA", "zp", SELECTOR) + asm("STA", "zp", tia.GRP) + asm("STA", "zp", tia.GRP + 1)
    frame += WSYNC + asm("STA", "zp", tia.RESP) + WSYNC + asm("STA", "zp", tia.RESP + 1)
    frame += WSYNC * 60 + extra_code
    parts = {0xFFFC: START.to_bytes(2, "little")}
    for bit, (load, use) in enumerate(LATCH_USES):
        parts[SUBROUTINE + 8 * bit] = load + asm("RTS")
        call = asm("JSR", "abs", SUBROUTINE + 8 * bit) + use
        # The profiler, with SELECTOR at 0, takes every path.
        frame += (
            asm("LDA", "zp", SELECTOR)
            + asm("AND", "imm", ~(1 << bit) & 0xFF)
            + asm_skip_if("BNE", call)
        )
    return build_image(parts | {START: set_up + frame + asm("JMP", "abs", START + len(set_up))})


# By bank-switching scheme: the bank size, the windows' addresses, the hotspots, and the signature
# by which ale-py detects it. It detects cartridge RAM by a zeroed first page in each bank.
BANKED = {
    "F8SC": (0x1000, [0xF000], range(0xFFF8, 0xFFFA), bytes(0x100)),
    "E0": (0x400, [0xF000, 0xF400, 0xF800, 0xFC00], range(0xFFE0, 0xFFF8), b"\x8d\xe0\x1f"),
    "FE": (0x1000, [0xD000, 0xF000], range(0xFFF8, 0xFFFA), b"\x20\x00\xd0\xc6\xc5"),
}


def make_banked_rom(scheme_name):
    """All banks hold one random program with different constants, so it can switch anywhere."""
    size, windows, hotspots, signature = BANKED[scheme_name]
    entry, subroutine = 0x110, 0x100

    def generate_bank(constants):
        rng = random.Random(scheme_name)
        code = SET_UP + NEW_FRAME

        def pick_address(offset):
            return rng.choice(windows) + offset

        for _ in range(45):
            index = asm("LDX", "zp", rng.choice(SCRATCH))
            indexed_hotspot = asm("AND", "imm", 1) + asm("TAX") + asm("LDA", "abx", hotspots[-2])
            code += asm("EOR", "imm", constants.randrange(256))
            code += rng.choice(
                [
                    asm(rng.choice(["LDA", "STA"]), "abs", rng.choice(hotspots)),
                    indexed_hotspot,
                    asm("LDX", "zp", SELECTOR) + asm("LDA", "abx", hotspots[0] - 3),
                    asm("JMP", "abs", pick_address(entry + len(code) + 3)),
                    asm("JSR", "abs", pick_address(subroutine)),
                    asm(
                        "ADC", "abs", pick_address(rng.choice([rng.randrange(0x100), size - 0x30]))
                    ),
                    index + asm("ADC", "abx", pick_address(rng.choice([0, 0x80, size - 0x130]))),
                    index + asm("STA", "abx", pick_address(0)),
                    asm(rng.choice(["STA", "INC"]), "abs", pick_address(rng.randrange(0x100))),
                ]
            )
            code += generate_checksum(rng)
        code += WSYNC * 40 + asm("JMP", "abs", pick_address(entry + len(SET_UP)))
        assert entry + len(code) < size - 0x30
        rom = bytearray(constants.randbytes(size))
        parts = {
            0: signature,
            subroutine: asm("ADC", "imm", constants.randrange(256)) + asm("RTS"),
            entry: code,
            size - 4: (windows[-1] + entry).to_bytes(2, "little"),
        }
        for offset, part in parts.items():
            rom[offset : offset + len(part)] = part
        return bytes(rom)

    return b"".join(
        generate_bank(random.Random(bank_index)) for bank_index in range(0x2000 // size)
    )
