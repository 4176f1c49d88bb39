"""The frame loop of a step. After each frame, the rules give the reward, game over and lives."""

from collections.abc import Callable

import numpy as np

from mctslab.games.atari.console import controllers, ir, tia
from mctslab.games.atari.console.ir import Int, Value, if_then, select
from mctslab.games.atari.console.linker import OUTCOME, Outcome
from mctslab.games.atari.console.machine import RAM_SIZE, Machine
from mctslab.games.atari.console.memory import Array, Variable, emit_memcpy
from mctslab.games.atari.console.rules import Ram
from mctslab.games.atari.scores import unwrap_reward

INSTRUCTIONS_PER_FRAME = 25_000  # ale-py stops here if the frame has not ended
_NAN = "0x7FF8000000000000"

Emitter = Callable[[Machine], object]


def pack_input(code: Int, frame_count: Int, delay: Int = 0) -> Int:
    """Pack a step's input: `frame_count` frames, with `code` applied after `delay` of them."""
    return code | delay << 8 | frame_count << 16


def clear_dead_fields(m: Machine, step_input: Int) -> None:
    """Zero the fields that a step overwrites unread, so that more states have equal bytes."""
    m.reward = m.latches_cleared = m.guard_failed = m.port_a = m.trigger = 0
    m.held_code = select(step_input >> 8 & 0xFF, m.held_code, 0)


def run_step(m: Machine, step_input: Int, run_frame: Emitter) -> None:
    """Run the frames of a packed `step_input`, stopping early at game over."""
    code, delay, frame_count = step_input & 0xFF, step_input >> 8 & 0xFF, step_input >> 16
    rules, previous_ram = m.cartridge.rules, Array(ir.allocate_stack(RAM_SIZE), np.uint8)
    clear_dead_fields(m, step_input)
    frame = Variable(0)
    with ir.while_loop(lambda: (frame.value < frame_count) & (m.done == 0)):
        emit_memcpy(previous_ram.pointer, m.ram.pointer, RAM_SIZE)
        m.held_code = select(frame.value < delay, m.held_code, code)
        controllers.apply_action(m, m.held_code)
        run_frame(m)
        with if_then(m.frame_over):
            tia.start_next_frame(m)
        reward, m.done, m.lives = rules.evaluate_frame(Ram(m.ram, previous_ram, m.lives))
        m.reward += reward
        frame.value += 1


def run_interpreted_step(m: Machine, step_input: Int, run_instruction: Emitter) -> None:
    def run_frame(m: Machine) -> None:
        count = Variable(0)
        with ir.while_loop(lambda: (count.value < INSTRUCTIONS_PER_FRAME) & (m.frame_over == 0)):
            run_instruction(m)
            count.value += 1

    run_step(m, step_input, run_frame)


def store_outcome(m: Machine, is_cut_off: Int = 0) -> None:
    """Store the step's reward and done flag. An unsupported step is done, with a reward of NaN.

    `is_cut_off` sets the done flag although the game is not over.
    """
    points = unwrap_reward(m.reward, m.cartridge.score_limits)
    reward = ir.emit_value(f"sitofp i64 {ir.to_operand(points)} to double")
    is_supported = ir.emit_value(f"icmp eq i64 {m.unsupported}, 0")
    reward = ir.emit_value(f"select i1 {is_supported}, double {reward}, double {_NAN}")
    ir.emit_line(f"store double {reward}, ptr {OUTCOME}")
    Array(OUTCOME, np.uint8)[Outcome.done.offset] = m.done | m.unsupported | is_cut_off


def subtract_from_reward(pointer: Value) -> None:
    """Subtract the double at `pointer` from the reward that `store_outcome` stored."""
    reward, amount = (ir.emit_value(f"load double, ptr {source}") for source in (OUTCOME, pointer))
    ir.emit_line(f"store double {ir.emit_value(f'fsub double {reward}, {amount}')}, ptr {OUTCOME}")
