"""The game protocol and the thesis's two toy games. See docs/games.md."""

from mctslab.games.checked_game import CheckedGame, checked, screens
from mctslab.games.compiled import CompiledGame
from mctslab.games.cookie_lover import CookieLover
from mctslab.games.protocol import Game
from mctslab.games.shooter import Shooter

__all__ = ["CheckedGame", "CompiledGame", "CookieLover", "Game", "Shooter", "checked", "screens"]

TOY_GAMES = Shooter.name, CookieLover.name
