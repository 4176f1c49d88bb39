"""Stock ale-py, driven frame by frame with none of the adapter's code."""

import random

from ale_py import ALEInterface, LoggerMode, roms


def load_stock_ale(rom):
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(roms.get_rom_path(rom) if isinstance(rom, str) else rom)
    return ale


def step_stock_ale(ale, action):
    return sum(ale.act(action) for _ in range(5)), ale.game_over()


def sample_actions(seed, action_count):
    rng = random.Random(seed)
    return [rng.randrange(18) for _ in range(action_count)]
