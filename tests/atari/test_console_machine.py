"""The 6502, the RIOT and the TIA against ale-py, on fuzzed programs."""

import math

import numpy as np
import pytest
from cartridges import (
    BANKED,
    HOST_GAME,
    IDLE,
    JAM,
    LATCH_COPY,
    LATCH_USES,
    OTHER_MISSILE,
    SELECTOR,
    STALE_READ,
    STALL,
    STARFIELD,
    asm,
    make_banked_rom,
    make_latch_load_rom,
    make_random_rom,
    make_rare_paths_rom,
)
from stock import load_stock_ale, sample_actions, step_stock_ale

from mctslab.games.atari.console import build
from mctslab.games.atari.console.bank_switching import SCHEMES
from mctslab.games.atari.console.frames import pack_input
from mctslab.games.atari.console.games import GAMES
from mctslab.games.atari.console.linker import Program
from mctslab.games.atari.console.snapshot import convert_snapshot, get_scheme
from mctslab.games.atari.console.stepping import INPUT_LOG_CAPACITY


def compile_image(directory, image, blind=False):
    """Return the program and the ROM's path. The profiler runs it only with SELECTOR at 0."""
    path = directory / f"{HOST_GAME}.bin"
    path.write_bytes(image)
    rules = GAMES[HOST_GAME]._replace(blind=blind)
    return Program(build.compile_rom(path, rules, build.profile_rom(path, rules, steps=40))), path


def load_emulators(path, selector):
    ale = load_stock_ale(path)
    ale.setRAM(SELECTOR - 0x80, selector)
    return ale, convert_snapshot(ale.cloneState())


def compare_steps(program, ale, memory, step_count):
    """Assert that each step matches ale-py. Return the number of distinct RAM contents."""
    ram_contents = set()
    for step, action in enumerate(sample_actions(0, step_count)):
        actual = program.step(memory.ctypes.data, pack_input(action, frame_count=5))
        assert actual == step_stock_ale(ale, action)
        assert np.array_equal(memory[:128], ale.getRAM()), f"step {step}"
        ram_contents.add(ale.getRAM().tobytes())
    return len(ram_contents)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 4, 9])
def test_a_random_program_matches_ale_in_unprofiled_code_too(seed, tmp_path):
    program, path = compile_image(tmp_path, make_random_rom(seed))
    for selector in 0, 3:
        assert compare_steps(program, *load_emulators(path, selector), step_count=500) == 500


@pytest.mark.slow
@pytest.mark.parametrize("scheme_name", BANKED)
def test_a_random_program_switches_banks_exactly(scheme_name, tmp_path):
    """With SELECTOR at 3, it makes bank switches that are not in the profile."""
    program, path = compile_image(tmp_path, make_banked_rom(scheme_name))
    for selector in 0, 3:
        ale, memory = load_emulators(path, selector)
        assert get_scheme(ale.cloneState()) == SCHEMES[scheme_name]
        assert compare_steps(program, ale, memory, step_count=100) == 100
        memory = convert_snapshot(ale.cloneState())
        assert compare_steps(program, ale, memory, step_count=100) == 100


def test_an_unsupported_bank_switching_scheme_is_named():
    with pytest.raises(RuntimeError, match="scheme DPC"):
        convert_snapshot(load_stock_ale("pitfall2").cloneState())


@pytest.mark.slow
def test_marking_a_random_program_blind_changes_no_result(tmp_path):
    """This program reads and clears its latches in every frame."""
    program, path = compile_image(tmp_path, make_random_rom(4), blind=True)
    assert compare_steps(program, *load_emulators(path, 3), step_count=200) == 200


def is_unsupported(program, memory, step_count=1):
    for _ in range(step_count):
        reward, done = program.step(memory.ctypes.data, pack_input(0, 5))
    return math.isnan(reward) and done


@pytest.mark.slow
@pytest.mark.parametrize("blind", [False, True])
def test_rare_paths_deoptimise_or_fall_back(blind, tmp_path):
    program, path = compile_image(tmp_path, make_rare_paths_rom(), blind)

    # A latch that was set long ago, while it was not live.
    ale, memory = load_emulators(path, STALE_READ)
    compare_steps(program, ale, memory, step_count=127)
    assert ale.getRAM()[LATCH_COPY - 0x80] == 0
    if blind:
        assert is_unsupported(program, memory, step_count=127)
    else:
        compare_steps(program, ale, memory, step_count=127)
        assert ale.getRAM()[LATCH_COPY - 0x80] & 0x80

    # No latch is read or cleared for more steps than the input log holds.
    ale, memory = load_emulators(path, IDLE)
    assert compare_steps(program, ale, memory, step_count=2 * INPUT_LOG_CAPACITY + 10) > 200

    ale, memory = load_emulators(path, STALL)
    assert compare_steps(program, ale, memory, step_count=20) > 10
    for _ in range(10):  # most of these start in the middle of a frame
        compare_steps(program, ale, convert_snapshot(ale.cloneState()), step_count=3)

    # The starfield effect matters only if a latch that it could set is read.
    assert compare_steps(program, *load_emulators(path, STARFIELD), step_count=20) == 20

    for selector in JAM, STARFIELD | OTHER_MISSILE:
        assert is_unsupported(program, load_emulators(path, selector)[1])


@pytest.mark.slow
def test_a_blind_game_falls_back_only_if_it_uses_a_loaded_latch(tmp_path):
    program, path = compile_image(tmp_path, make_latch_load_rom(), blind=True)
    ale, memory = load_emulators(path, 1)
    compare_steps(program, ale, memory, step_count=3)
    for bit in range(1, len(LATCH_USES)):
        memory[SELECTOR - 0x80] = 1 << bit
        assert is_unsupported(program, memory.copy())


@pytest.mark.slow
def test_a_blind_game_computes_a_latch_that_is_read_as_a_pointer(tmp_path):
    dereference = asm("LDA", "izy", 7) + asm("STA", "zp", LATCH_COPY + 2)
    program, path = compile_image(tmp_path, make_latch_load_rom(dereference), blind=True)
    ale, memory = load_emulators(path, 0x80)  # selects none of the other paths
    before = ale.getRAM()[LATCH_COPY + 2 - 0x80]
    compare_steps(program, ale, memory, step_count=3)
    assert ale.getRAM()[LATCH_COPY + 2 - 0x80] != before


@pytest.mark.slow
def test_a_short_score_counter_wraps_without_a_loss():
    """Tutankham's has four digits. Set its score to 9999, and play until it scores."""
    ale, program = load_stock_ale("tutankham"), build.load_program("tutankham")
    for address in 0x9A, 0x9C:
        ale.setRAM(address - 0x80, 0x99)
    memory = convert_snapshot(ale.cloneState(), ale.lives())
    outcomes = (program.step(memory.ctypes.data, pack_input(a, 5)) for a in sample_actions(0, 2000))
    reward = next(reward for reward, _ in outcomes if reward)
    assert memory[0x9A - 0x80] == 0
    assert reward == 1 + int(f"{memory[0x9C - 0x80]:x}")
