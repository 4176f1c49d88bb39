"""The rules of notebook 15, on synthetic scores whose distances are known."""

import numpy as np
import pandas as pd
import pytest
from notebook_rules import load_rules


@pytest.fixture(scope="module")
def rules():
    return load_rules("15_life_penalty")


def make_scores(rules, log_ratios_by_seed):
    """Return scores that are 2 ** log_ratio times the published means."""
    rounds = [
        (rules.published_means * 2.0**log_ratio).reset_index(name="score").assign(seed=seed)
        for seed, log_ratio in enumerate(log_ratios_by_seed)
    ]
    return pd.concat(rounds)


def test_a_penalty_gains_by_its_distance_from_the_published_means(rules):
    baseline = make_scores(rules, [-1, 0, 1])  # a variance of 1 in each pair
    log_ratios = {100: -0.25, 200: 1, 400: 2}
    scores = {penalty: make_scores(rules, [ratio]) for penalty, ratio in log_ratios.items()}
    table = rules.compare_penalties(scores, baseline)
    assert table["gain"].tolist() == pytest.approx([0.75, 0, -1])
    assert table["error"].tolist() == pytest.approx([(2 / 9) ** 0.5, 0, (2 / 9) ** 0.5])


@pytest.mark.slow
def test_an_equally_good_protocol_is_rejected_in_one_trial_of_twenty(rules):
    rng, shape = np.random.default_rng(0), (150, 4, len(rules.published_means))
    rejections = [
        rules.compare_protocols(make_scores(rules, rounds[:1]), make_scores(rules, rounds[1:]))[
            "low"
        ]
        > 0
        for rounds in rng.normal(0, 0.4, shape)
    ]
    assert 0.01 < np.mean(rejections) < 0.1


def test_a_round_is_summarised_by_game(rules):
    summary = rules.summarise_distances(make_scores(rules, [0.5, -1.5]))
    assert summary[["seaquest", "all ten games"]].tolist() == pytest.approx([1, 1])
    assert summary["pairs within a factor of 2"] == 40
