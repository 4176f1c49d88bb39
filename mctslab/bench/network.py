"""Searches that a network guides, against mctx where that is installed."""

import importlib
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from mctslab import toolbox
from mctslab.bench.timing import Rows, call_on_each, time_functions
from mctslab.planners import UCT

SIMULATIONS = 64, 256, 1024
BATCHES = 1, 16, 64
STATE_COUNT, INPUT_COUNT, HIDDEN_COUNT, ACTION_COUNT = 1021, 128, 64, 18
DISCOUNT = 0.99
ROOT_STATES = range(8)


class Ring:
    """A plain-Python game whose state is an integer. Its `step` also accepts JAX arrays."""

    n_actions = ACTION_COUNT

    def reset(self, seed: int) -> int:
        return seed % STATE_COUNT

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        next_state = (31 * state + action + 1) % STATE_COUNT
        return next_state, next_state % 7 / 70, False


class Network:
    """Random weights for 128, 64 and 19 units, in the array library `arrays`."""

    def __init__(self, arrays: ModuleType) -> None:
        rng, self.arrays = np.random.default_rng(0), arrays
        self.features = arrays.asarray(rng.normal(size=(STATE_COUNT, INPUT_COUNT)), "float32")
        self.hidden_weights, self.output_weights = (
            arrays.asarray(rng.normal(0, shape[0] ** -0.5, shape), "float32")
            for shape in [(INPUT_COUNT, HIDDEN_COUNT), (HIDDEN_COUNT, ACTION_COUNT + 1)]
        )

    def compute_outputs(self, states: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits and the value of each state."""
        hidden = self.arrays.maximum(self.features[states] @ self.hidden_weights, 0)
        outputs = hidden @ self.output_weights
        return outputs[:, :-1], self.arrays.tanh(outputs[:, -1])

    def evaluate_states(self, states: list[int]) -> tuple[np.ndarray, np.ndarray]:
        logits, values = self.compute_outputs(states)
        return np.exp(logits), values


def _create_mctx_search(simulations: int) -> Callable[[int], object]:
    """Return mctx's compiled MuZero search from one state, on the same game and network."""
    jax, mctx = importlib.import_module("jax"), importlib.import_module("mctx")
    game, network, key = Ring(), Network(jax.numpy), jax.random.key(0)

    def step_model(_: None, __: object, action: int, state: int) -> tuple[object, object]:
        next_state, reward, _done = game.step(state, action)
        logits, value = network.compute_outputs(next_state)  # type: ignore[arg-type]
        output = mctx.RecurrentFnOutput(
            reward=reward, discount=jax.numpy.full(1, DISCOUNT), prior_logits=logits, value=value
        )
        return output, next_state

    @jax.jit
    def search(state: int) -> object:
        states = jax.numpy.full(1, state, "int32")
        logits, value = network.compute_outputs(states)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=states)
        policy = mctx.muzero_policy(
            None, key, root, step_model, simulations, dirichlet_fraction=0.0
        )
        return policy.action_weights

    return lambda state: search(state).block_until_ready()


def measure_network_search() -> Rows:
    """Simulations per second of one search with a network of 128, 64 and 19 units, against mctx."""
    game, network = Ring(), Network(np)
    for simulations in SIMULATIONS:
        base = UCT(simulations=simulations, discount=DISCOUNT)
        searches: dict[str, Callable[[int], object]] = {}
        for batch in BATCHES:
            planner = toolbox.combine(base, toolbox.PolicyValue(network.evaluate_states, batch))
            searches[f"batch={batch}"] = partial(planner.search, game)
        if find_spec("mctx"):
            searches["mctx"] = _create_mctx_search(simulations)
        functions = (partial(call_on_each, search, ROOT_STATES) for search in searches.values())
        # The minimum excludes the round that compiles. JAX computes on another thread.
        times = time_functions(*functions, rounds=8, clock=time.process_time)
        speeds = [round(len(ROOT_STATES) * simulations / seconds) for seconds in times]
        ratio = {"batch=16 / mctx": times[-1] / times[BATCHES.index(16)]}
        row = {"simulations": simulations, **dict(zip(searches, speeds, strict=True))}
        yield {**row, **(ratio if "mctx" in row else {"mctx": "not installed"})}
