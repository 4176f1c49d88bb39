"""Random numbers for user-defined steps and agents, equal on every CPU, compiled or not."""

from mctslab._jit.generator import below, generator, uniform

__all__ = ["below", "generator", "uniform"]
