"""An episode is independent of where its slices end, for any type of agent memory."""

import warnings

import numpy as np
import pytest
import typed_code
from user_games import Walk

import mctslab as ml
from mctslab.experiments import Cluster, dispatch, load_episodes
from mctslab.experiments.playing import advance_episode


def use_alias(memory):
    if memory is None:
        memory = {"nodes": [[0]]}
        memory["current"] = memory["nodes"][0]
    memory["current"][0] += 1
    return memory["nodes"][0][0], memory


def use_closure(memory):
    if memory is None:
        calls = []
        memory = calls, lambda: calls.append(0)
    memory[1]()
    return len(memory[0]), memory


def use_set_order(memory):
    memory = set(range(40)) if memory is None else memory
    memory.add(value := memory.pop())  # pop resumes its scan at the previous position
    return value, memory


def use_array_view(memory):
    if memory is None:
        table = np.zeros((2, 2), int)
        memory = table, table[0]
    memory[1][0] += 1
    return int(memory[0].sum()), memory


def use_generator(memory):
    memory = memory or (index * index for index in range(99))
    return next(memory), memory


class MemoryAgent:
    def __init__(self, update):
        self.update = update

    def decide(self, game, state, seed, memory):
        value, memory = self.update(memory)
        return ml.Decision(value % game.n_actions, memory=memory)


@pytest.mark.parametrize(
    ("update", "expected_slice_count", "cause"),
    [
        (use_alias, 12, None),
        (use_closure, 12, None),
        (use_set_order, 1, "it contains a set"),
        (use_array_view, 1, "two views of one array"),
        (use_generator, 1, "cannot pickle 'generator'"),
    ],
)
def test_a_checkpoint_after_every_step_changes_nothing(update, expected_slice_count, cause):
    agent = MemoryAgent(update)
    expected, slices = ml.play(Walk(), agent), [None]
    with warnings.catch_warnings(record=True, action="always") as caught_warnings:
        while not (slices[-1] and slices[-1].ended):
            slices.append(
                advance_episode(Walk(), agent, expected.settings, 0, slices[-1], seconds=0)
            )
    assert len(set(expected.actions)) > 1
    assert (slices[-1], len(slices) - 1) == (expected, expected_slice_count)
    assert [cause in str(warning.message) for warning in caught_warnings] == [True] * bool(cause)


@pytest.mark.slow
def test_a_memory_may_have_annotations_that_only_a_type_checker_resolves(store, monkeypatch):
    monkeypatch.setattr(dispatch, "SLICE_SECONDS", 0)
    expected = ml.play(Walk(), typed_code.CountingAgent())
    first_slice = advance_episode(
        Walk(), typed_code.CountingAgent(), expected.settings, 0, seconds=0
    )
    assert first_slice.steps == 1
    with Cluster(workers=2) as cluster:
        ml.run(Walk(), typed_code.CountingAgent(), 2, store=store, client=cluster)
    assert load_episodes(store)[0].actions == expected.actions
