"""JIT compilation, its cache and the random generator: the only code that uses Numba directly."""
