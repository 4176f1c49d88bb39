"""Logarithms and exponentials with the same bits on every CPU, which libm does not guarantee.

`decimal` computes them with integer arithmetic, and rounds them correctly.
"""

import decimal
import functools

_CONTEXT = decimal.Context(prec=17, rounding=decimal.ROUND_HALF_EVEN, Emin=-999, Emax=999, traps=[])


@functools.lru_cache(maxsize=4096)
def compute_log(value: float) -> float:
    return float(_CONTEXT.ln(_CONTEXT.create_decimal_from_float(value)))


@functools.lru_cache(maxsize=4096)
def compute_exp(value: float) -> float:
    return float(_CONTEXT.exp(_CONTEXT.create_decimal_from_float(value)))
