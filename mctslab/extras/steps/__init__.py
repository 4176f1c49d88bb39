"""Search steps for legal moves, turns, chance and several players. The tools use them too."""
