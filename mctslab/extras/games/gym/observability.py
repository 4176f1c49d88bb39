"""Identifies the Gymnasium environments and wrappers that are known to be fully observed."""

from typing import Any

import gymnasium
import numpy as np

from mctslab.provenance import is_built_in, is_library_code

_CONTROL_ENVS = {
    *("AcrobotEnv", "CartPoleEnv", "Continuous_MountainCarEnv", "MountainCarEnv", "PendulumEnv")
}
_FULLY_OBSERVED_ENVS = _CONTROL_ENVS | {"CliffWalkingEnv", "FrozenLakeEnv", "TaxiEnv"}
_TRANSPARENT_WRAPPERS = {
    *("TimeLimit", "RecordEpisodeStatistics", "TransformReward", "ClipReward", "NormalizeReward"),
    *("FlattenObservation", "FrameStackObservation", "TimeAwareObservation", "ReshapeObservation"),
    *("NormalizeObservation", "RescaleObservation"),
    *("TransformAction", "DiscretizeAction", "ClipAction", "RescaleAction"),
}


def is_gymnasium_class(cls: type, names: set[str]) -> bool:
    """Return whether `cls` is Gymnasium's own class with one of these `names`."""
    return cls.__name__ in names and is_library_code(cls, "gymnasium")


def is_fully_observed(env: gymnasium.Env) -> bool:
    """Return whether the observation of `env` is known to show all of its state."""
    while isinstance(env, gymnasium.Wrapper):
        if not is_gymnasium_class(type(env), _TRANSPARENT_WRAPPERS):
            return False
        env = env.env
    if is_built_in(type(env)):  # a toy game has no hidden state
        return True
    has_hidden_draw = getattr(env, "fickle_passenger", False)  # Taxi draws it at the reset
    return is_gymnasium_class(type(env), _FULLY_OBSERVED_ENVS) and not has_hidden_draw


def get_observed_initial_state(env: gymnasium.Env, observation: object) -> np.ndarray | None:
    """Return the physical state of a classic control environment, if `observation` shows it.

    This is for subclasses and unknown wrappers: no other seed matches a continuous initial state.
    """
    base: Any = env.unwrapped
    if not any(is_gymnasium_class(cls, _CONTROL_ENVS) for cls in type(base).__mro__):
        return None
    expected = np.asarray(base.state, np.float32)
    for cls in type(base).__mro__:
        if is_gymnasium_class(cls, {"AcrobotEnv", "PendulumEnv"}):  # they observe sines and cosines
            expected = (vars(cls).get("_get_ob") or vars(cls)["_get_obs"])(base)
    is_observed = isinstance(observation, np.ndarray) and np.array_equal(observation, expected)
    return np.array(base.state) if is_observed else None
