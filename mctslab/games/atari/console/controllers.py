"""The joystick and the paddles. Switches are active low."""

from mctslab.games.atari.console.ir import Int, maximum, minimum, select
from mctslab.games.atari.console.machine import Machine
from mctslab.games.atari.console.memory import Table
from mctslab.games.atari.console.rules import Control
from mctslab.games.atari.emulator import ACTION_NAMES

CONSOLE_SWITCHES = 0x3F  # none pressed. Bits 6 and 7 are the difficulty switches
PADDLE_MIN, PADDLE_MAX, PADDLE_STEP = 27_450, 790_196, 23_000  # ohms
PADDLE_CENTRE = (PADDLE_MIN + PADDLE_MAX) // 2

_LEFT, _RIGHT, _FIRE = 2, 3, 4  # indices into _BUTTONS
_BUTTONS = "UP", "DOWN", "LEFT", "RIGHT", "FIRE"
_PRESSED = Table(
    sum((button in name) << bit for bit, button in enumerate(_BUTTONS)) for name in ACTION_NAMES
)

_PADDLE_INPUT = {Control.FIRST_PADDLE: 0, Control.SECOND_PADDLE: 1}
_TRIGGER_INPUT = {Control.LEFT_JOYSTICK: 4, Control.RIGHT_JOYSTICK: 5}


def apply_action(m: Machine, action: Int) -> None:
    """Set the controller inputs to `action` for the next frame."""
    control, pressed = m.cartridge.rules.control, _PRESSED[action]
    fire = pressed >> _FIRE
    if control in _PADDLE_INPUT:
        direction = (pressed >> _LEFT & 1) - (pressed >> _RIGHT & 1)
        m.paddle = minimum(maximum(m.paddle + direction * PADDLE_STEP, PADDLE_MIN), PADDLE_MAX)
        m.port_a = ~(fire << (7 - _PADDLE_INPUT[control]))
    else:
        m.port_a = ~((pressed & 15) << (4 if control is Control.LEFT_JOYSTICK else 0))
        m.trigger = 1 - fire


def read_input(m: Machine, input_index: int) -> Int:
    """Return bit 7 of INPT0 to INPT5: four paddles, then two triggers."""
    control = m.cartridge.rules.control
    if input_index >= 4:
        return m.trigger if input_index == _TRIGGER_INPUT.get(control) else 1
    if control not in _PADDLE_INPUT:
        return 0
    if input_index >= 2:
        return 1  # ale-py leaves the second pair of paddles at zero resistance
    # A paddle reads 1 once a capacitor has charged through it. Bit 7 of VBLANK dumps the charge.
    resistance = m.paddle if input_index == _PADDLE_INPUT[control] else PADDLE_CENTRE
    charged_at = m.dump_disabled_cycle + resistance * 119 // 6250
    return select(m.vblank & 0x80, 0, (m.frame_start_cycle <= charged_at) & (charged_at < m.now))
