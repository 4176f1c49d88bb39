"""An Atari game that runs in the JIT emulator, and falls back to ale-py for unsupported steps."""

import functools
import math
import struct
from collections.abc import Iterable, Sequence

import numpy as np

from mctslab._jit.calls import call_kernel, run_kernel
from mctslab._jit.rows import play_rows
from mctslab.games.atari.console.build import load_program
from mctslab.games.atari.console.frames import pack_input
from mctslab.games.atari.console.machine import MACHINE
from mctslab.games.atari.console.snapshot import convert_snapshot
from mctslab.games.atari.console.stepping import CONSOLE, OPTIONS
from mctslab.games.atari.differential_check import SpotChecker, check_results_match
from mctslab.games.atari.emulator import RAM_SIZE
from mctslab.games.atari.game import Atari, BatchResult, PlayResult, StepResult
from mctslab.games.atari.lazy_sequence import LazySequence
from mctslab.games.atari.state import State, extend_history
from mctslab.games.native import NativeFallbackError

# Byte offsets into a `CONSOLE` record. Indexing by these is much faster than by field name.
_OFFSETS = {name: field[1] for name, field in (MACHINE.fields or {}).items()}
_LIVES_OFFSET, _DONE_OFFSET = _OFFSETS["lives"], _OFFSETS["done"]
_HELD_CODE_OFFSET = _OFFSETS["held_code"]
_OPTIONS_OFFSET = CONSOLE.itemsize - OPTIONS.itemsize


def _read_lives(memory: np.ndarray) -> int:
    return struct.unpack_from("h", memory, _LIVES_OFFSET)[0]


class FastAtari(Atari):
    model = "console"

    @property
    def key_word_count(self) -> int | None:
        """The count of leading 64-bit words that `key` compares, or None if it compares more."""
        return None if self._stickiness else RAM_SIZE // 8

    def native(self, state: State) -> tuple[int, np.ndarray]:
        """Return the address of the compiled step function, and a copy of the state's memory."""
        if state.memory is None:
            raise NativeFallbackError
        return self._kernel, self._copy_memory(state)

    def get_state_view(self, words: np.ndarray) -> State:
        """Wrap a search's memory as a state without history, for `key`, `resample` and `native`."""
        memory = words.view(np.uint8)[: CONSOLE.itemsize]
        history, ram = (None, bytes([memory.item(_HELD_CODE_OFFSET)])), memory[:RAM_SIZE].tobytes()
        return State(history, None, memory, ram, _read_lives(memory), False, 0, 0, 0)

    def _create_start(self, noop_count: int) -> State:
        return self._attach_memory(super()._create_start(noop_count))

    def step(self, state: State, action: int) -> StepResult:
        result = self._step_jit(state, action)
        return result or self._resume_jit(super().step(state, action))

    def step_and_compare(self, state: State, action: int) -> StepResult:
        """Run `step` in ale-py, and raise `Mismatch` if the JIT emulator's result differs."""
        actual = self._step_jit(state, action)
        if actual is None:
            return self._resume_jit(super().step(state, action))
        next_state, reward, done = super().step(state, action)
        check_results_match(self.name, actual, (next_state, reward, done))
        next_state = next_state._replace(memory=actual[0].memory)
        self._spot_checker.check_if_due(next_state)
        return next_state, reward, done

    def play(self, state: State, actions: Iterable[int]) -> PlayResult:
        actions = self._check_actions(actions)
        result = self._play_jit(state, actions)
        return result or self._resume_jit(super().play(state, actions))

    def _play_rows(self, start_states: Sequence[State], rows: np.ndarray) -> BatchResult:
        distinct_states = start_states[:1] if len(set(map(id, start_states))) == 1 else start_states
        if not rows.size or any(state.memory is None or state.done for state in distinct_states):
            return super()._play_rows(start_states, rows)
        memories = np.empty((len(rows), CONSOLE.itemsize), np.uint8)
        memories[:] = [self._copy_memory(state) for state in distinct_states]
        rewards, steps, done = play_rows(self._kernel, memories, rows, rows.shape[1])
        if np.isnan(rewards).any():
            return super()._play_rows(start_states, rows)

        def create_end_state(row: int) -> State:
            memory, actions = memories[row].copy(), rows[row, : steps[row]].tolist()
            return self._create_lookahead_state(start_states[row], memory, actions, done[row])

        lives = memories[:, _LIVES_OFFSET : _LIVES_OFFSET + 2].view(np.int16)[:, 0].astype(int)
        lives *= memories[:, _DONE_OFFSET] == 0
        ram = memories[:, :RAM_SIZE].copy()
        end_states = LazySequence(create_end_state, len(rows))
        return BatchResult(rewards, steps.copy(), done.copy(), ram, lives, end_states)

    # These two return None if `state` has no memory or is terminal, or a step is unsupported.

    def _step_jit(self, state: State, action: int) -> StepResult | None:
        codes = self._get_real_codes(state, action)
        if state.memory is None or state.done:
            return None
        memory, delay = state.memory.copy(), len(codes.rstrip(codes[-1:]))
        reward, _ = call_kernel(self._kernel, memory, pack_input(codes[-1], len(codes), delay))
        if math.isnan(reward):
            return None
        has_lost_life = _read_lives(memory) < state.lives
        next_state = self._create_next_state(state, memory, codes, state.rng_state, has_lost_life)
        return next_state, reward, next_state.done

    def _play_jit(self, state: State, actions: list[int]) -> PlayResult | None:
        if state.memory is None or state.done:
            return None
        memory, row = self._copy_memory(state), np.array(actions, np.int32)
        rewards = np.empty(len(actions))
        step_count, done = run_kernel(self._kernel, memory, row, len(actions), rewards)
        if done and math.isnan(rewards[step_count - 1]):
            return None
        next_state = self._create_lookahead_state(state, memory, actions[:step_count], done)
        return next_state, rewards[:step_count].tolist(), done

    def _create_lookahead_state(
        self, state: State, memory: np.ndarray, actions: list[int], done: bool
    ) -> State:
        if self._stickiness and actions:
            steps = list(self._iterate_lookahead_codes(state, actions))
            codes = b"".join(step_codes for step_codes, _ in steps)
            return self._create_next_state(state, memory, codes, steps[-1][1], done)
        codes = b"".join(map(self._step_codes.__getitem__, actions))
        return self._create_next_state(state, memory, codes, state.rng_state, done)

    def _create_next_state(
        self, state: State, memory: np.ndarray, codes: bytes, rng_state: int, has_lost_life: bool
    ) -> State:
        game_over = memory.item(_DONE_OFFSET) != 0
        return State(
            extend_history(state.history, codes),
            state.checkpoint,
            memory,
            memory[:RAM_SIZE].tobytes(),
            0 if game_over else _read_lives(memory),
            game_over or bool(has_lost_life and self.options.lives == "one"),
            state.seed,
            state.frame + len(codes),
            rng_state,
        )

    def _copy_memory(self, state: State) -> np.ndarray:
        """Return a copy of the state's memory, with the lookahead options filled in."""
        assert state.memory is not None
        memory = state.memory.copy()
        memory[_OPTIONS_OFFSET:] = self._packed_options
        if self._stickiness:
            memory[_OPTIONS_OFFSET:].view(OPTIONS)["rng_state"] = state.rng_state
        return memory

    @functools.cached_property
    def _packed_options(self) -> np.ndarray:
        options = np.zeros(1, OPTIONS)
        options["codes"][0, : self.n_actions] = self.action_codes
        options["frameskip"], options["sticky_threshold"] = self.frames_per_step, self._stickiness
        options["terminal_on_life_loss"] = self.options.lives != "ignore"
        options["life_loss_penalty"] = self.options.life_loss_penalty
        options["uses_cache"] = True
        return options.view(np.uint8)

    def _resume_jit[Reward](self, result: tuple[State, Reward, bool]) -> tuple[State, Reward, bool]:
        return self._attach_memory(result[0]), result[1], result[2]

    def _attach_memory(self, state: State) -> State:
        """Give `state` a JIT memory, if it is a fresh load or has a complete ale-py snapshot."""
        if state.checkpoint and state.checkpoint.history is state.history:
            snapshot = state.checkpoint.snapshot
        elif state.history is None:
            snapshot = self._load_emulator().ale.cloneState()
        else:
            return state
        memory = convert_snapshot(snapshot, state.lives, self.options.difficulty or 0)
        console = memory.view(CONSOLE)
        console["machine"]["held_code"] = console["checkpoint"]["held_code"] = state.held_code
        return state._replace(memory=memory)

    @functools.cached_property
    def _kernel(self) -> int:
        return load_program(self.name).address

    @functools.cached_property
    def _spot_checker(self) -> SpotChecker:
        return SpotChecker(Atari(self.name, self.options), self._play_jit)
