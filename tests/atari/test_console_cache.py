import os
import subprocess
import sys

import pytest

from mctslab._jit import compilation
from mctslab.games.atari.console import build

SCRIPT = """
from mctslab.games import atari
game = atari.make("boxing")
print(game.play(game.reset(0), [1, 12, 7] * 20)[0].memory[:128].tobytes().hex())
"""


def start_process(cache, script=SCRIPT):
    environment = os.environ | {"MCTSLAB_CACHE": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", script], env=environment, text=True, **pipes)


def wait_for_process(process):
    """Return the stdout of `process`, and whether it compiled."""
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output, "Compiling boxing" in errors


@pytest.mark.slow
def test_two_processes_compile_concurrently_and_a_third_hits_the_cache(tmp_path):
    processes = [start_process(tmp_path), start_process(tmp_path)]
    (first, compiled), (second, also_compiled) = map(wait_for_process, processes)
    assert first == second and (compiled or also_compiled)
    assert wait_for_process(start_process(tmp_path)) == (first, False)


@pytest.mark.slow
def test_making_and_resetting_a_game_compile_nothing(tmp_path):
    script = 'from mctslab.games import atari; atari.make("boxing").reset(0)'
    assert wait_for_process(start_process(tmp_path, script)) == ("", False)


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Replace the compiler with a stub, and return the list of its calls."""
    calls = []
    monkeypatch.setenv("MCTSLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(build, "compile_rom", lambda rom, *_: calls.append(rom) or b"code" * 99)
    return calls


@pytest.mark.parametrize("corrupt", [lambda data: data[:100], lambda data: data[:-1] + b"!"])
def test_a_corrupt_entry_is_recompiled(compilations, corrupt):
    code = build.get_machine_code("boxing")
    (entry,) = compilation.get_cache_directory().iterdir()
    entry.write_bytes(corrupt(entry.read_bytes()))
    assert build.get_machine_code("boxing") == build.get_machine_code("boxing") == code
    assert len(compilations) == 2


def test_an_unwritable_cache_only_causes_recompilation(compilations):
    compilation.get_cache_directory().touch()  # a file at that path blocks even root
    assert build.get_machine_code("boxing") == build.get_machine_code("boxing")
    assert len(compilations) == 2


def test_another_rom_or_ale_version_misses_the_cache(compilations, monkeypatch):
    build.get_machine_code("boxing")
    monkeypatch.setattr(build.ale_py, "__version__", "0.0")
    build.get_machine_code("boxing")
    other_path = build.get_rom_path("pong")
    monkeypatch.setattr(build, "get_rom_path", lambda name: other_path)
    build.get_machine_code("boxing")
    assert len(compilations) == 3
