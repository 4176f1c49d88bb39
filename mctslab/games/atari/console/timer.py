"""The RIOT's interval timer, evaluated lazily: a read computes the count from elapsed cycles."""

from mctslab.games.atari.console.ir import UNLIKELY, Int, if_then, maximum, select
from mctslab.games.atari.console.machine import Machine
from mctslab.games.atari.console.memory import Variable

PRESCALER_SHIFTS = (0, 3, 6, 10)  # one decrement per 1, 8, 64 or 1,024 cycles


def start_timer(m: Machine, prescaler: int, value: Int) -> None:
    m.timer, m.timer_shift, m.timer_write_cycle = value, PRESCALER_SHIFTS[prescaler], m.now
    m.timer_overrun = 0


def _get_elapsed_cycles(m: Machine) -> Int:
    return m.now - 1 - m.timer_write_cycle


def _get_count(m: Machine) -> Int:
    return m.timer - (_get_elapsed_cycles(m) >> m.timer_shift) - 1


def read_intim(m: Machine) -> Int:
    """Return INTIM. After underflow it decrements every cycle, until a read restores the rate."""
    count = Variable(_get_count(m))
    with if_then(count.value < 0, UNLIKELY):
        underflow_count = (m.timer << m.timer_shift) - _get_elapsed_cycles(m) - 1
        is_first_read = (m.timer_overrun == 0) & (underflow_count <= -2)
        m.timer_overrun = select(is_first_read, 0 - underflow_count, m.timer_overrun)
        count.value = select(m.timer_overrun, count.value + 1 - m.timer_overrun, underflow_count)
    return count.value & 0xFF


def read_timint(m: Machine) -> Int:
    return ((_get_count(m) < 0) & (m.timer_overrun == 0)) << 7


def skip_polling(m: Machine, counts: range, period: int) -> None:
    """Skip the iterations of a polling loop in which the count is certain to be in `counts`."""
    exit_cycle = m.timer_write_cycle + 1 + ((m.timer - counts.start) << m.timer_shift)
    iterations = maximum(exit_cycle - m.now, 0) // period
    m.cycle += select(_get_count(m) < counts.stop, iterations * period, 0)
