"""Tic-tac-toe and Connect Four, compiled. Each player's stones are the bits of one integer.

The only reward is terminal: 1 if player 0 wins, -1 if player 1 wins, and 0 for a draw.
"""

from typing import ClassVar

import numpy as np

from mctslab._jit.compilation import jitable
from mctslab._jit.kernels import get_kernel
from mctslab.games.compiled import CompiledGame
from mctslab.games.drawing import BLUE, RED, create_blank_image, paint_disc

_FIELDS = [("stones", "i8", (2,)), ("player", "i4"), ("done", "i4")]
STATE = np.dtype((np.record, np.dtype(_FIELDS, align=True)))
CELL_PIXELS = 32


@jitable
def finish_move(state: np.record, has_won: bool, is_full: bool) -> tuple[float, bool]:
    reward = 1.0 - 2.0 * state.player if has_won else 0.0
    state.player, state.done = 1 - state.player, has_won or is_full
    return reward, state.done != 0


class BoardGame(CompiledGame):
    state_dtype = STATE
    cell_bits: ClassVar[np.ndarray]  # the bit of each cell, by row and column from the top left

    @staticmethod
    def encode_turn(state: np.record, unused: int) -> tuple[float, bool]:
        """Return a bit mask of the legal actions, and the player. It has a kernel's signature."""
        raise NotImplementedError

    @property
    def expected_frames(self) -> int:
        return self.cell_bits.size

    def native_turn(self, state: np.record) -> int:
        return get_kernel(self.encode_turn, state)

    def reset(self, seed: int = 0) -> np.record:
        return np.zeros(1, STATE)[0]

    def step(self, state: np.record, action: int) -> tuple[np.record, float, bool]:
        if action not in (legal_actions := self.legal_actions(state)):
            raise ValueError(f"action={action!r} is not a legal move: choose from {legal_actions}")
        return super().step(state, action)

    # This declares that `step`, which only adds a check, has the same rules.
    native = CompiledGame.native

    def legal_actions(self, state: np.record) -> list[int]:
        mask = 0 if state.done else int(self.encode_turn(state, 0)[0])
        return [action for action in range(self.n_actions) if mask >> action & 1]

    def player(self, state: np.record) -> int:
        return int(state.player)

    def finished(self, state: np.record) -> bool:
        return bool(state.done)

    def render(self, state: np.record) -> np.ndarray:
        image = create_blank_image(*(CELL_PIXELS * size for size in self.cell_bits.shape))
        for (row, column), bit in np.ndenumerate(self.cell_bits):
            first, second = state.stones >> bit & 1
            colour = RED if first else BLUE if second else (225, 225, 225)
            x, y = (CELL_PIXELS * (index + 0.5) for index in (column, row))
            paint_disc(image, x, y, 0.42 * CELL_PIXELS, colour)
        return image


_LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)  # an octal digit is a row
HAS_LINE = np.array([any(stones & line == line for line in _LINES) for stones in range(512)])


class TicTacToe(BoardGame):
    """Actions are the cells, row by row."""

    name = "tic_tac_toe"
    version = 1
    n_actions = 9
    action_names = tuple(column + row for row in "123" for column in "abc")
    cell_bits = np.arange(9).reshape(3, 3)

    @staticmethod
    def advance(state: np.record, action: int) -> tuple[float, bool]:
        state.stones[state.player] |= 1 << int(action)
        is_full = state.stones[0] | state.stones[1] == 0o777
        return finish_move(state, HAS_LINE[state.stones[state.player]], is_full)

    @staticmethod
    def encode_turn(state: np.record, unused: int) -> tuple[float, bool]:
        return float(0o777 ^ state.stones[0] ^ state.stones[1]), state.player == 1


# A column takes seven bits from the bottom up. The seventh stays empty, so no line wraps around.
COLUMNS, ROWS, STRIDE = 7, 6, 7
FULL_BOARD = sum(0b111111 << STRIDE * column for column in range(COLUMNS))


@jitable
def has_four(stones: int, direction: int) -> bool:
    pairs = stones & (stones >> direction)
    return pairs & (pairs >> 2 * direction) != 0


class ConnectFour(BoardGame):
    """Actions are the columns, from the left."""

    name = "connect_four"
    version = 1
    n_actions = COLUMNS
    action_names = tuple("abcdefg")
    cell_bits = np.arange(COLUMNS) * STRIDE + np.arange(ROWS)[::-1, None]

    @staticmethod
    def advance(state: np.record, action: int) -> tuple[float, bool]:
        occupied = state.stones[0] | state.stones[1]
        # The addition carries to the column's first empty cell.
        stone = (occupied + (1 << STRIDE * int(action))) & ~occupied
        state.stones[state.player] |= stone
        stones = state.stones[state.player]
        diagonal = has_four(stones, STRIDE - 1) | has_four(stones, STRIDE + 1)
        has_won = has_four(stones, 1) | has_four(stones, STRIDE) | diagonal
        return finish_move(state, has_won, occupied | stone == FULL_BOARD)

    @staticmethod
    def encode_turn(state: np.record, unused: int) -> tuple[float, bool]:
        empty, mask = ~(state.stones[0] | state.stones[1]), 0
        for column in range(COLUMNS):
            mask |= (empty >> (STRIDE * column + ROWS - 1) & 1) << column
        return float(mask), state.player == 1
