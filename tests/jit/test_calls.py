"""The key by which the type of a piece is cached."""

import itertools
from typing import NamedTuple

import numpy as np
from numba import typeof

from mctslab._jit.calls import _get_type_key


class Box(NamedTuple):
    value: object


class OtherBox(NamedTuple):
    value: object


def test_equal_type_keys_imply_equal_numba_types():
    matrix = np.zeros((4, 4))
    read_only = matrix.copy()
    read_only.flags.writeable = False
    arrays = [
        matrix,
        matrix.copy(),
        matrix.T,
        matrix[::2],
        matrix[0],
        matrix.astype(int),
        read_only,
    ]
    scalars = [1, 2, 2**63, True, 1.0, 2.0, np.float32(1), None, (), (1,), (1.0,), (1, 1)]
    pieces = [cls(value) for cls in (Box, OtherBox) for value in [*arrays, *scalars]]
    pairs = [
        (first, second)
        for first, second in itertools.combinations(pieces, 2)
        if _get_type_key(first) == _get_type_key(second)
    ]
    assert len(pairs) == 6  # the copy, the two integers and the two floats, in each class
    assert all(typeof(first) == typeof(second) for first, second in pairs)
