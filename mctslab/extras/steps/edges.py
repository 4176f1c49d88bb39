"""Edges whose actions depend on the state: options, and macros that stop at an illegal action.

Such an edge is played one step at a time, and then records the steps that were played. With chance
every simulation plays its path again, so its discounts and depths are those of its own steps.
"""

from collections.abc import Callable

from mctslab.search.driver import Search

# Maps a node, a state and the steps played on the edge to a zero-based action, or None to stop.
type EdgePolicy = Callable[[int, object, int], int | None]


def install_edge_player(search: Search, policy: EdgePolicy | None = None) -> None:
    """Play the edges of `search` by `policy`. By default an edge holds its action for its scale."""
    game, store, tree = search.game, search.state_store, search.tree
    rewards = search.lookahead.rewards

    def hold_action(node: int, state: object, step: int) -> int | None:
        return int(tree.nodes[node].action) if step < tree.nodes[node].scale else None

    def play_edge(parent: int, node: int, count: int) -> int:
        """Serve `Lookahead.play`. Return twice the steps played, plus 1 if the game ended."""
        state, depth = store.get_state(parent), int(tree.nodes[parent].depth)
        step, done = 0, False
        while count > 0 and not done and depth + step < tree.horizon:
            action = (policy or hold_action)(node, state, step)
            if action is None or (step and game.actions[action] not in game.legal_actions(state)):
                break
            state, (rewards[step],), done = store.play(state, [action])
            tree.macros[node, step] = action
            step += 1
        store.set_state(node, state)
        tree.nodes[node].length, tree.nodes[node].depth = step, depth + step
        return 2 * step + bool(done)

    address = search.register_callback(play_edge)
    search.lookahead = store.lookahead = search.lookahead._replace(edge_address=address)
