import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mctslab as ml
from mctslab.ctw.context_tree import CONTEXTS, get_max_contexts


def train_model(sequence, past=(), alphabet=2, depth=3):
    ctw = ml.CTW(alphabet, depth, past)
    for symbol in sequence:
        ctw.update(symbol)
    return ctw


def compute_exact_probability(sequence, past, depth):
    """Return Pw by the recursion of Willems et al., as an exact fraction."""
    symbols = [*past, *sequence]

    def compute_weighted(context):
        starts = range(len(past), len(symbols))
        seen = [symbols[t] for t in starts if tuple(symbols[t - len(context) : t]) == context]
        estimate, counts = Fraction(1), [0, 0]
        for bit in seen:
            estimate *= Fraction(2 * counts[bit] + 1, 2 * sum(counts) + 2)
            counts[bit] += 1
        if len(context) == depth:
            return estimate
        return (estimate + compute_weighted((0, *context)) * compute_weighted((1, *context))) / 2

    return compute_weighted(())


def compute_logarithm(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator)


def test_the_reference_fractions():
    ctw = train_model([0, 1, 1, 0, 1, 0, 0], past=[0, 1, 0])
    assert math.exp(ctw.log_probability) == pytest.approx(95 / 32768, rel=1e-13)
    assert ctw.predict() == pytest.approx([8 / 19, 11 / 19], rel=1e-13)
    other = train_model([0, 1, 0, 0, 1, 1, 0], past=[1, 1, 0])
    assert math.exp(other.log_probability) == pytest.approx(7 / 2048, rel=1e-13)


bits = st.integers(0, 1)


@given(st.lists(bits, max_size=60), st.lists(bits, min_size=4, max_size=6), st.integers(0, 4))
def test_the_probability_equals_the_definition(sequence, past, depth):
    ctw, exact = (
        train_model(sequence, past, depth=depth),
        compute_exact_probability(sequence, past, depth),
    )
    assert ctw.log_probability == pytest.approx(compute_logarithm(exact))
    assert ctw.list_contexts()[0].weighted == pytest.approx(float(exact))


def test_the_probability_stays_exact_when_the_odds_would_underflow():
    sequence = [0, 1] * 700 + [0] * 1400 + [1] * 1400  # the odds fall below 2**-1074, and recover
    ctw = ml.CTW(2, 1, [0])
    ctw.extend(sequence[:1400])
    assert ctw.tree.cells[0, 1].exponent < -10
    ctw.extend(sequence[1400:])
    ctw.extend(tail := [0, 1] * 700)
    assert abs(ctw.tree.cells[0, 1].exponent) <= 1
    assert ctw.log_probability == pytest.approx(
        compute_logarithm(compute_exact_probability(sequence + tail, [0], 1)), rel=1e-12
    )


@pytest.mark.parametrize(("alphabet", "length"), [(1, 2), (2, 6), (3, 4), (18, 2)])
def test_all_sequences_of_one_length_sum_to_one(alphabet, length):
    sequences = itertools.product(range(alphabet), repeat=length)
    total = sum(
        math.exp(train_model(each, alphabet=alphabet).log_probability) for each in sequences
    )
    assert total == pytest.approx(1)


actions = st.lists(st.integers(0, 17), max_size=40)


@given(actions, actions, actions)
def test_a_revert_restores_the_model_exactly(prefix, reverted, suffix):
    ctw, expected = train_model(prefix + reverted, alphabet=18), train_model(prefix, alphabet=18)
    for _ in reverted:
        ctw.revert()
    for model in ctw, expected:
        model.extend(suffix)
    assert ctw.log_probability == expected.log_probability
    assert np.array_equal(ctw.predict(), expected.predict())


def test_an_invalid_symbol_is_reported_and_changes_nothing():
    ctw = train_model([1])
    with pytest.raises(ValueError, match="symbol must be from 0 to 1, not 2"):
        ctw.extend([0, 2])
    ctw.revert()
    with pytest.raises(ValueError, match="no update to revert"):
        ctw.revert()
    assert ctw.log_probability == 0


def test_an_oversized_update_is_rejected_and_the_model_stays_usable():
    ctw = train_model([1], alphabet=256, depth=64)
    with pytest.raises(ValueError, match=r"depth=64 needs up to .* GB .* the limit is 1 GB"):
        ctw.extend([0] * 3000)
    ctw.update(1)
    assert ctw.log_probability == train_model([1, 1], alphabet=256, depth=64).log_probability


@given(st.lists(st.integers(0, 2), max_size=100), st.integers(0, 8))
def test_the_bound_on_contexts_holds(sequence, depth):
    contexts = train_model(sequence, alphabet=3, depth=depth).tree.sizes[CONTEXTS]
    assert contexts <= get_max_contexts(3, depth, len(sequence))
