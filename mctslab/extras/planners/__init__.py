"""Planners that are not from the thesis: Adaptive, IW(1) and p-IW(1)."""
