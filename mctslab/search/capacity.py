"""Rejects a search that would not fit in memory, before any of it is allocated."""

from mctslab._jit import compilation
from mctslab.content import ContentHasher
from mctslab.games.checked_game import CheckedGame
from mctslab.search.nodes import NODE

GB = 10**9
DICT_ENTRY_BYTES = 100


def check_memory(game: CheckedGame, state: object, simulations: int, longest_macro: int) -> None:
    """Raise a ValueError if the nodes and states of `simulations` exceed the machine's memory."""
    node_count = 2 * simulations  # a simulation may add two nodes
    state_bytes = _measure_state(game, state, exact_above=GB // node_count)
    required = node_count * (NODE.itemsize + 2 * longest_macro + state_bytes)
    if required < GB:
        return
    from distributed.system import memory_limit  # slow to import. It reads cgroup limits

    if required > (available := memory_limit()):
        raise ValueError(
            f"{simulations:,} simulations of {game.name} need up to {required / GB:,.1f} GB of "
            f"memory, and there are {available / GB:,.1f} GB: "
            f"at most {available * simulations // required:,} fit"
        )


def _measure_state(game: CheckedGame, state: object, exact_above: int) -> int:
    """Return a successor's bytes. Above `exact_above`, exclude what it shares with `state`."""
    if game.native and compilation.is_enabled():
        return game.native(state)[1].nbytes
    successor, _, _ = game.play(state, [game.legal_actions(state)[0]])
    hasher = ContentHasher()
    hasher.hash(successor)
    if hasher.byte_count > exact_above:
        hasher = ContentHasher()
        hasher.hash(state)
        hasher.byte_count = 0
        hasher.hash(successor)
    return DICT_ENTRY_BYTES + hasher.byte_count
