"""Context tree weighting: a model that predicts the next symbol of a sequence."""

from mctslab.ctw.model import CTW

__all__ = ["CTW"]
