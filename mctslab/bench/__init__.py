"""Benchmarks. Each measures its alternatives in one run, since timings vary between runs."""

import pkgutil
from collections.abc import Sequence

from tabulate import tabulate

from mctslab import checks

# Each section is a module and a function in it that yields rows. The first line of its
# docstring is the table's caption. Modules are imported lazily, as they need different libraries.
SECTIONS = {
    "toy": "toy:measure_searches",
    "start": "processes:measure_startup",
    "memory": "processes:measure_memory",
    "atari": "atari:measure_thesis_games",
    "atari-others": "atari:measure_other_games",
    "python": "peers:measure_python_games",
    "boards": "peers:measure_board_games",
    "strength": "peers:measure_strength",
    "chance": "peers:measure_stochastic_games",
    "network": "network:measure_network_search",
    "gymnasium": "gymnasium:measure_adapter",
    "frozen-lake": "gymnasium:measure_frozen_lake",
    "environments": "gymnasium:measure_atari_environments",
    "parallel": "atari:measure_parallel_search",
    "statistics": "statistics:measure_intervals",
    "store": "runs:measure_loading",
    "workers": "runs:measure_scaling",
}


def print_report(sections: Sequence[str] = ()) -> None:
    """Run the benchmarks in `sections`, by default all, and print their tables."""
    for name in sections:
        if name not in SECTIONS:
            raise checks.make_unknown_name_error("benchmark", name, SECTIONS)
    for name in sections or SECTIONS:
        measure = pkgutil.resolve_name(f"{__name__}.{SECTIONS[name]}")
        print(f"## {name}\n\n{measure.__doc__.splitlines()[0]}\n", flush=True)
        try:
            text = tabulate(list(measure()), "keys", "pipe", floatfmt=",.2f", intfmt=",")
        except ModuleNotFoundError as error:
            text = f'Skipped, as {error.name} is missing: install the "peers" extra.'
        print(f"{text}\n", flush=True)
