"""Each game's score, game-over condition and lives, as ale-py evaluates them after every frame.

Where lives.py corrects ale-py's count of lives, the rule gives the corrected count. These functions
emit code, so they use `&`, `|` and `select` in place of `and`, `or` and `if`.
"""

from collections.abc import Callable, Iterable

from mctslab.games.atari.console.cpu import decode_bcd
from mctslab.games.atari.console.ir import Int, maximum, minimum, select
from mctslab.games.atari.console.rules import Control, Ram, Rules
from mctslab.games.atari.lives import count_qbert_lives, has_qbert_restarted


def join_digits(digits: Iterable[Int], base: int = 10) -> Int:
    """Return the number with these `digits`, least significant first."""
    return sum(digit * base**exponent for exponent, digit in enumerate(digits))


def bcd(ram: Ram, *addresses: int) -> Int:
    """Return the binary-coded decimal number at `addresses`, least significant byte first."""
    return join_digits((decode_bcd(ram[address]) for address in addresses), base=100)


def join_padded_digits(digits: Iterable[Int]) -> Int:
    """Like `join_digits`, where the digit 10 is a leading blank."""
    return join_digits(select(digit == 10, 0, digit) for digit in digits)


def clip_negative(change: Int, _: Ram) -> Int:
    return maximum(change, 0)


def make_unwrapper(limit: int) -> Callable[[Int, Ram], Int]:
    return lambda change, _: select(change < 0, change + limit, change)


def _read_alien_score(ram: Ram) -> Int:
    glyphs = (ram[address] for address in range(0x8B, 0x82, -2))
    return 10 * join_digits(select(glyph == 0x80, 0, glyph >> 3) for glyph in glyphs)


def _read_beam_rider_lives(ram: Ram) -> Int:
    """The counter blinks while the ship explodes, so a decrement counts only afterwards."""
    displayed_count = ram[0x85] + 1
    return select((displayed_count == ram.lives - 1) & (ram[0x8C] != 1), ram.lives, displayed_count)


def _read_punches(ram: Ram, address: int) -> Int:
    return select(ram[address] == 0xC0, 100, bcd(ram, address))  # a knockout


def _is_boxing_over(ram: Ram) -> Int:
    knockout = (_read_punches(ram, 0x92) == 100) | (_read_punches(ram, 0x93) == 100)
    return knockout | (ram[0x90] >> 4 | ram[0x91] == 0)


def _read_demon_attack_score(ram: Ram) -> Int:
    is_uninitialised = (ram[0x81] == 0xAB) & (ram[0x83] == 0xCD) & (ram[0x85] == 0xEA)
    return select(is_uninitialised, 0, bcd(ram, 0x85, 0x83, 0x81))


def _read_enduro_score(ram: Ram) -> Int:
    """200 cars are to be passed on the first day, and 300 on each other."""
    day, cars_left = ram[0xAD], bcd(ram, 0xAB, 0xAC)
    return select(day, 300 * day - 100 - cars_left, 0)


def _is_qbert_over(ram: Ram) -> Int:
    return (ram[0x88] == 0xFE) | has_qbert_restarted(ram.before[0x88], ram[0x88])


def _read_riverraid_score(ram: Ram) -> Int:
    glyphs = (ram[address] for address in range(0xD7, 0xCC, -2))
    return join_digits(select((glyph & 7 == 0) & (glyph < 80), glyph >> 3, 0) for glyph in glyphs)


def _read_riverraid_lives(ram: Ram) -> Int:
    """The byte is a glyph for the planes in reserve. The two blank glyphs mean 4 lives and 1."""
    return select(ram[0xC0] == 0x58, 4, select(ram[0xC0] == 0x59, 1, (ram[0xC0] >> 3) + 1))


def _read_star_gunner_lives(ram: Ram) -> Int:
    """The count stays at 5, whatever the byte holds, until that is 5 too."""
    return select(ram.before[0x87] == ram.lives, ram[0x87], 5)


def _compute_tennis_reward(games: Int, ram: Ram) -> Int:
    """A point that wins a game counts once, although the points are then reset to 0."""
    points = ram[0xC5] - ram[0xC6] - (ram.before[0xC5] - ram.before[0xC6])
    return select(games, games, points)


def _is_tennis_over(ram: Ram) -> Int:
    leader, trailer = maximum(ram[0xC7], ram[0xC8]), minimum(ram[0xC7], ram[0xC8])
    return (leader >= 6) & (leader - trailer >= 2) | (leader == 7) | (trailer == 7)


def _read_wizard_of_wor_score(ram: Ram) -> Int:
    hundreds = bcd(ram, 0x86, 0x88)
    return 100 * select(hundreds >= 8000, hundreds - 8000, hundreds)


GAMES = {
    "alien": Rules(
        _read_alien_score,
        lambda ram: ram[0xC0] & 15 == 0,
        lives=lambda ram: ram[0xC0] & 15,
    ),
    "amidar": Rules(
        lambda ram: bcd(ram, 0xD9, 0xDA, 0xDB),
        lambda ram: ram[0xD6] == 0x80,
        lives=lambda ram: ram[0xD6] & 3,
        blind=True,
    ),
    "assault": Rules(
        lambda ram: bcd(ram, 0x82, 0x81, 0x80),
        lambda ram: ram[0xE5] == 0,
        lives=lambda ram: ram[0xE5],
    ),
    "asterix": Rules(
        lambda ram: bcd(ram, 0xE0, 0xDF, 0xDE),
        lambda ram: (ram[0xC7] == 1) & (ram[0xD3] & 15 == 1),
        lives=lambda ram: ram[0xD3] & 15,
    ),
    "asteroids": Rules(
        lambda ram: 10 * bcd(ram, 0xBE, 0xBD),
        lambda ram: ram[0xBC] >> 4 == 0,
        reward=make_unwrapper(100_000),
        lives=lambda ram: ram[0xBC] >> 4,
        blind=True,
    ),
    "atlantis": Rules(
        lambda ram: 100 * bcd(ram, 0xA2, 0xA3, 0xA1),
        lambda ram: ram[0xF1] == 0xFF,
        reward=lambda change, ram: select(ram[0xF1] == 0xFF, 0, change),  # invalid at game over
        lives=lambda ram: ram[0xF1],
        blind=True,
    ),
    "bank_heist": Rules(
        lambda ram: bcd(ram, 0xDA, 0xD9, 0xD8),
        lambda ram: (ram[0xD5] == 0) & (ram[0xCE] == 1),
        lives=lambda ram: ram[0xD5],
        blind=True,
    ),
    "battle_zone": Rules(
        lambda ram: 1000 * join_padded_digits((ram[0x9D] >> 4, ram[0x9E] & 15, ram[0x9E] >> 4)),
        lambda ram: ram[0xBA] & 15 == 0,
        lives=lambda ram: ram[0xBA] & 15,
        blind=True,
    ),
    "beam_rider": Rules(
        lambda ram: bcd(ram, 0x89, 0x8A, 0x8B),
        lambda ram: ram[0x85] == 0xFF,
        blind=True,
        lives=_read_beam_rider_lives,
    ),
    "berzerk": Rules(
        lambda ram: bcd(ram, 0xDF, 0xDE, 0xDD),
        lambda ram: ram[0xDA] == 0xFF,
        lives=lambda ram: ram[0xDA] + 1,
    ),
    "bowling": Rules(lambda ram: bcd(ram, 0xA1, 0xA6), lambda ram: ram[0xA4] > 0x10),
    "boxing": Rules(
        lambda ram: _read_punches(ram, 0x92) - _read_punches(ram, 0x93), _is_boxing_over, blind=True
    ),
    "breakout": Rules(
        lambda ram: bcd(ram, 0xCD) + 100 * (ram[0xCC] & 15),
        lambda ram: (ram[0xB9] == 0) & (ram.before[0xB9] != 0),
        control=Control.FIRST_PADDLE,
        lives=lambda ram: ram[0xB9],
    ),
    "carnival": Rules(lambda ram: 10 * bcd(ram, 0xAE, 0xAD), lambda ram: ram[0x83] == 0),
    "centipede": Rules(
        lambda ram: bcd(ram, 0xF6, 0xF5, 0xF4),
        lambda ram: ram[0xA6] & 0x40,
        reward=clip_negative,
        lives=lambda ram: (ram[0xED] >> 4 & 7) + 1,
        blind=True,
    ),
    "chopper_command": Rules(
        lambda ram: 100 * bcd(ram, 0xEE, 0xEC),
        lambda ram: ram[0xE4] & 15 == 0,
        lives=lambda ram: ram[0xE4] & 15,
    ),
    "crazy_climber": Rules(
        lambda ram: 100 * join_digits(ram[address] for address in range(0x82, 0x86)),
        lambda ram: ram[0xAA] == 0,
        reward=clip_negative,
        lives=lambda ram: ram[0xAA],
        blind=True,
    ),
    "demon_attack": Rules(
        _read_demon_attack_score,
        lambda ram: (ram[0xF2] == 0) & (ram[0xF1] == 0xBD),
        lives=lambda ram: ram[0xF2] + 1,
    ),
    "double_dunk": Rules(
        lambda ram: bcd(ram, 0xF6) - bcd(ram, 0xF7),
        lambda ram: (maximum(bcd(ram, 0xF6), bcd(ram, 0xF7)) >= 24) & (ram[0xFE] == 0xE7),
        blind=True,
    ),
    "elevator_action": Rules(
        lambda ram: bcd(ram, 0x89, 0x88, 0x87),
        lambda ram: (ram[0x83] == 0) & (ram[0x81] != 0),
        lives=lambda ram: ram[0x83],
    ),
    "enduro": Rules(_read_enduro_score, lambda ram: ram[0xAF] == 0xFF),
    "fishing_derby": Rules(
        lambda ram: bcd(ram, 0xBD) - bcd(ram, 0xBE),
        lambda ram: (ram[0xBD] == 0x99) | (ram[0xBE] == 0x99),
    ),
    "freeway": Rules(
        lambda ram: bcd(ram, 0xE7),
        lambda ram: ram[0x96] == 1,
        reward=lambda change, _: minimum(maximum(change, 0), 1),
    ),
    "frostbite": Rules(
        lambda ram: bcd(ram, 0xCA, 0xC9, 0xC8),
        lambda ram: (ram[0xCC] & 15 == 0) & (ram[0xF1] >> 7),
        lives=lambda ram: (ram[0xCC] & 15) + 1,
    ),
    "gopher": Rules(
        lambda ram: bcd(ram, 0xB2, 0xB1, 0xB0),
        lambda ram: ram[0xB4] & 7 == 0,
        lives=lambda ram: sum(ram[0xB4] >> carrot & 1 for carrot in range(3)),
        blind=True,
    ),
    "gravitar": Rules(
        lambda ram: bcd(ram, 0x89, 0x88, 0x87),
        lambda ram: ram[0x81] == 1,
        lives=lambda ram: select(ram[0x81], ram[0x84] + 1, 6),
    ),
    "hero": Rules(
        lambda ram: bcd(ram, 0xB9, 0xB8, 0xB7),
        lambda ram: ram[0xB3] == 0,
        lives=lambda ram: ram[0xB3],
    ),
    "ice_hockey": Rules(
        lambda ram: bcd(ram, 0x8A) - bcd(ram, 0x8B),
        lambda ram: ram[0x86] | ram[0x87] == 0,
        reward=lambda change, _: minimum(change, 1),
        blind=True,
    ),
    "jamesbond": Rules(
        lambda ram: bcd(ram, 0xDC, 0xDD, 0xDE),
        lambda ram: (ram[0x86] & 15 == 0) & (ram[0x8C] == 0x68),
        lives=lambda ram: (ram[0x86] & 15) + 1,
    ),
    "journey_escape": Rules(
        lambda ram: bcd(ram, 0x92, 0x91, 0x90),
        lambda ram: ram[0x95] | ram[0x96] == 0,
        reward=lambda change, _: select(change == 50_000, 0, change),  # the initial money
    ),
    "kangaroo": Rules(
        lambda ram: 100 * bcd(ram, 0xA8, 0xA7),
        lambda ram: ram[0xAD] == 0xFF,
        lives=lambda ram: (ram[0xAD] & 7) + 1,
    ),
    "krull": Rules(
        lambda ram: bcd(ram, 0x9E, 0x9D, 0x9C),
        lambda ram: (ram[0x9F] == 0) & (ram[0xA2] == 3) & (ram[0x80] == 0x80),
        lives=lambda ram: (ram[0x9F] & 7) + 1,
    ),
    "kung_fu_master": Rules(
        lambda ram: bcd(ram, 0x9A, 0x99, 0x98),
        lambda ram: ram[0x9D] == 0xFF,
        lives=lambda ram: (ram[0x9D] & 7) + 1,
    ),
    "montezuma_revenge": Rules(
        lambda ram: bcd(ram, 0x95, 0x94, 0x93),
        lambda ram: (ram[0xBA] == 0) & (ram[0xFE] == 0x60),
        lives=lambda ram: (ram[0xBA] & 7) + 1,
    ),
    "ms_pacman": Rules(
        lambda ram: bcd(ram, 0xF8, 0xF9, 0xFA),
        lambda ram: (ram[0xFB] & 15 == 0) & (ram[0xA7] == 0x53),
        lives=lambda ram: (ram[0xFB] & 7) + 1,
    ),
    "name_this_game": Rules(
        lambda ram: bcd(ram, 0xC6, 0xC5, 0xC4),
        lambda ram: ram[0xC7] & 7 == 0,
        lives=lambda ram: ram[0xC7] & 7,
    ),
    "phoenix": Rules(
        lambda ram: 100 * bcd(ram, 0xC8, 0xC9) + 10 * (ram[0xC7] >> 4),
        lambda ram: ram[0xCC] == 0x80,
        lives=lambda ram: ram[0xCB] & 7,
    ),
    "pong": Rules(
        lambda ram: ram[0x8E] - ram[0x8D],
        lambda ram: (ram[0x8D] == 21) | (ram[0x8E] == 21),
        control=Control.SECOND_PADDLE,
    ),
    "pooyan": Rules(
        lambda ram: bcd(ram, 0x8A, 0x89, 0x88),
        lambda ram: (ram[0x96] == 0) & (ram[0x98] == 5),
        lives=lambda ram: ram[0x96] + 1,
    ),
    "private_eye": Rules(lambda ram: bcd(ram, 0xCA, 0xC9, 0xC8), lambda ram: ram[0xC2] > 1),
    "qbert": Rules(
        lambda ram: bcd(ram, 0xDB, 0xDA, 0xD9),
        _is_qbert_over,
        reward=lambda change, ram: select(_is_qbert_over(ram), 0, change),
        lives=lambda ram: count_qbert_lives(ram[0x88], ram.lives),
    ),
    "riverraid": Rules(
        _read_riverraid_score,
        lambda ram: (ram[0xC0] == 0x58) & (ram.before[0xC0] == 0x59),
        lives=_read_riverraid_lives,
    ),
    "road_runner": Rules(
        lambda ram: 100 * join_padded_digits(ram[address] & 15 for address in range(0xC9, 0xCD)),
        lambda ram: (ram[0xC4] & 7 == 0) & (ram[0xB9] | ram[0xBD] != 0),
        lives=lambda ram: (ram[0xC4] & 7) + 1,
    ),
    "robotank": Rules(
        lambda ram: 12 * ram[0xB6] + ram[0xB5],
        lambda ram: (ram[0xA8] == 0) & (ram[0xB4] == 0xFF),
        lives=lambda ram: (ram[0xA8] & 15) + 1,
    ),
    "seaquest": Rules(
        lambda ram: bcd(ram, 0xBA, 0xB9, 0xB8),
        lambda ram: ram[0xA3] != 0,
        lives=lambda ram: ram[0xBB] + 1,
    ),
    "space_invaders": Rules(
        lambda ram: bcd(ram, 0xE8, 0xE6),
        lambda ram: ram[0x98] >> 7 | (ram[0xC9] == 0),
        reward=make_unwrapper(10_000),
        lives=lambda ram: ram[0xC9],
    ),
    "star_gunner": Rules(
        lambda ram: 100 * join_padded_digits(ram[address] & 15 for address in range(0x83, 0x87)),
        lambda ram: ram[0x87] == 0,
        lives=_read_star_gunner_lives,
        blind=True,
    ),
    "tennis": Rules(
        lambda ram: ram[0xC7] - ram[0xC8],
        _is_tennis_over,
        reward=_compute_tennis_reward,
        blind=True,
    ),
    "time_pilot": Rules(
        lambda ram: 100 * bcd(ram, 0x8D, 0x8F),
        lambda ram: ram[0xA0],
        lives=lambda ram: select(ram[0x80] & 15 == 2, (ram[0x8B] & 7) + 1, ram.lives),
    ),
    "tutankham": Rules(
        lambda ram: bcd(ram, 0x9C, 0x9A),
        lambda ram: (ram[0x9E] == 0) & (ram[0x81] != 0x84),
        lives=lambda ram: ram[0x9E] & 3,
        blind=True,
    ),
    "up_n_down": Rules(
        lambda ram: bcd(ram, 0x82, 0x81, 0x80),
        lambda ram: (ram[0x86] & 15 == 0) & (ram[0x94] > 0x40),
        lives=lambda ram: (ram[0x86] & 15) + 1,
        blind=True,
    ),
    "venture": Rules(
        lambda ram: 100 * bcd(ram, 0xC8, 0xC7),
        lambda ram: (ram[0xC6] == 0) & (ram[0xCD] == 0xFF) & (ram[0xBF] >> 7),
        lives=lambda ram: (ram[0xC6] & 7) + 1,
    ),
    "video_pinball": Rules(
        lambda ram: bcd(ram, 0xB0, 0xB2, 0xB4),
        lambda ram: ram[0xAF] & 1,
        lives=lambda ram: 4 + (ram[0xA8] & 1) - (ram[0x99] & 7),
    ),
    "wizard_of_wor": Rules(
        _read_wizard_of_wor_score,
        lambda ram: (ram[0x8D] & 15 == 0) & (ram[0xF4] == 0xF8),
        control=Control.RIGHT_JOYSTICK,
        lives=lambda ram: select(ram[0xD7] & 1, ram.lives, ram[0x8D] & 15),
    ),
    "zaxxon": Rules(
        lambda ram: 100 * bcd(ram, 0xE9, 0xE8),
        lambda ram: ram[0xEA] & 7 == 0,
        lives=lambda ram: ram[0xEA] & 7,
    ),
}
