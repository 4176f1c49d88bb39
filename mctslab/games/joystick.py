"""The 18 joystick actions, numbered as in the Arcade Learning Environment."""

import numpy as np

_DIRECTIONS = ("UP", "RIGHT", "LEFT", "DOWN", "UPRIGHT", "UPLEFT", "DOWNRIGHT", "DOWNLEFT")
ACTION_NAMES = ("NOOP", "FIRE", *_DIRECTIONS, *(name + "FIRE" for name in _DIRECTIONS))

MOVE_X = np.array([("RIGHT" in name) - ("LEFT" in name) for name in ACTION_NAMES])
MOVE_Y = np.array([("DOWN" in name) - ("UP" in name) for name in ACTION_NAMES])
FIRES = np.array(["FIRE" in name for name in ACTION_NAMES])
