from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from stock import sample_actions

from mctslab.games import atari
from mctslab.games.atari.console import transition_cache
from mctslab.games.atari.console.build import load_program
from mctslab.games.atari.console.frames import pack_input
from mctslab.games.atari.console.machine import MACHINE, RAM_SIZE
from mctslab.games.native import play_native, to_memory

pytestmark = pytest.mark.slow

ENTRIES = transition_cache._entries
MARKER = 0xA5


@pytest.fixture(scope="module")
def memory():
    game = atari.make("seaquest")
    state, _, _ = game.play(game.reset(0), sample_actions(0, 60))
    return to_memory(game.native(state)[1])


def run_step(memory, action=1, rom="seaquest"):
    return play_native(load_program(rom).address, memory, [action])[0].view(np.uint8)


def create_marked_entry(memory):
    """Cache one step, and mark its result, so that a hit can be told from a miss."""
    transition_cache.clear_cache()
    run_step(memory)
    (index,) = np.flatnonzero(ENTRIES["tag"])
    ENTRIES["after"]["ram"][index] = MARKER
    return ENTRIES[index]


def is_hit(result):
    return (result[:RAM_SIZE] == MARKER).all()


@pytest.fixture(autouse=True)
def remove_marked_entries():
    yield
    transition_cache.clear_cache()


def test_only_the_same_program_state_and_action_hit(memory):
    create_marked_entry(memory)
    assert is_hit(run_step(memory))
    assert not is_hit(run_step(memory, action=2))
    assert not is_hit(run_step(memory, rom="ms_pacman"))


def test_a_real_step_is_not_cached(memory):
    transition_cache.clear_cache()
    run_step(memory, pack_input(1, frame_count=5))
    assert not ENTRIES["tag"].any()


def test_a_hash_collision_misses_whichever_byte_differs(memory):
    entry = create_marked_entry(memory)
    original = entry.copy()
    entry_bytes = ENTRIES.view(np.uint8).reshape(len(ENTRIES), -1)[ENTRIES["tag"].argmax()]
    key_start = ENTRIES.dtype.fields["tag"][1]
    key_stop = ENTRIES.dtype.fields["before"][1] + MACHINE.fields["cartridge_ram"][1]
    for offset in range(key_start, key_stop):
        entry_bytes[:] = np.frombuffer(original.tobytes(), np.uint8)
        assert is_hit(run_step(memory))
        entry_bytes[offset] ^= 1
        assert not is_hit(run_step(memory)), offset


def test_a_locked_entry_is_neither_read_nor_replaced(memory):
    entry = create_marked_entry(memory)
    entry["lock"] = 1
    result = run_step(memory)
    entry["lock"] = 0
    assert not is_hit(result)
    assert is_hit(run_step(memory))


def test_threads_that_repeat_rollouts_get_the_results_of_an_empty_cache(memory):
    def play(seed):
        result, rewards, done = play_native(kernel, memory, sample_actions(seed % 5, 200))
        return result.tobytes(), rewards, done

    kernel, expected = load_program("seaquest").address, []
    for seed in range(5):
        transition_cache.clear_cache()
        expected.append(play(seed))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(play, range(200))) == expected * 40
