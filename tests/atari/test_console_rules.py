"""Each game's rules against ale-py. On Python integers they need no compilation."""

import collections
import random
import struct

import numpy as np
import pytest
from ale_py import ALEState
from stock import load_stock_ale, sample_actions

from mctslab.games.atari.console.games import GAMES
from mctslab.games.atari.console.rules import Ram
from mctslab.games.atari.lives import CORRECTIONS


def check_frame(rom, ale, before, action=0):
    lives, reward = ale.lives(), ale.act(action)
    after = ale.getRAM().tolist()
    actual = GAMES[rom].evaluate_frame(Ram(after, before, lives))
    if rom == "qbert" and (before[8], after[8]) == (255, 2):
        return  # ale-py's result is platform-dependent. test_lives.py covers it, and CORRECTIONS
    is_count_valid = not (ale.game_over() or rom in CORRECTIONS)
    expected = reward, ale.game_over(), ale.lives() if is_count_valid else actual[2]
    changes = {f"{i + 0x80:X}": pair for i, pair in enumerate(zip(before, after, strict=True))}
    assert actual == expected, {
        address: pair for address, pair in changes.items() if len(set(pair)) > 1
    }


def create_halted_snapshot(ale):
    """Return a snapshot with the 6502's fatal-error flag set, so that frames do not write RAM."""
    head, name, rest = ale.cloneState().serialize().partition(b"M6502Low")
    return ALEState(head + name + rest[:52] + struct.pack("<i", 2) + rest[56:])


def find_compared_values(rules):
    """Return, for each RAM index that `rules` read, 0 and the constants it is compared with."""
    values = collections.defaultdict(lambda: {0})

    class RecordingByte(int):
        def __eq__(self, other):
            values[self.index].add(other % 256)
            return False

    class RecordingRam:
        def __getitem__(self, index):
            byte = RecordingByte()
            byte.index, _ = index, values[index]
            return byte

    rules.evaluate_frame(Ram(RecordingRam(), RecordingRam(), 0))
    return {index: sorted(constants) for index, constants in values.items()}


@pytest.mark.slow
@pytest.mark.parametrize("rom", GAMES)
def test_the_rules_match_ales_rewards_lives_and_game_over(rom):
    """Check first in random play, and then on RAM contents that play seldom or never reaches."""
    rules, ale, rng = GAMES[rom], load_stock_ale(rom), random.Random(0)
    for action in np.repeat(sample_actions(1, 30), 10).tolist():
        check_frame(rom, ale, ale.getRAM().tolist(), action)

    ale.restoreState(create_halted_snapshot(ale))
    values, game_over_count = find_compared_values(rules), 0
    for _ in range(3000):
        snapshot, before = ale.cloneState(), ale.getRAM().tolist()
        for index in rng.sample(sorted(values), rng.randint(1, len(values))):
            candidates = values[index], range(12), range(256), [(before[index] - 1) % 256]
            ale.setRAM(index, rng.choice(*rng.choices(candidates, (3, 1, 2, 1))))
        written = ale.getRAM()
        check_frame(rom, ale, before)
        assert np.array_equal(ale.getRAM(), written)
        if ale.game_over():
            game_over_count += 1
            ale.restoreState(snapshot)
    assert game_over_count
