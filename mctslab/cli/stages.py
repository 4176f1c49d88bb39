"""Filters a profile's cells by --stages, --games, --planners and --seeds."""

import dataclasses
from argparse import Namespace
from collections.abc import Iterator

from mctslab import checks, registry, replication
from mctslab.experiments import Cell
from mctslab.experiments.formatting import make_slug
from mctslab.games.checked_game import checked

type Stage = tuple[str, list[Cell]]


def select_stages(profile: str, options: Namespace, estimate: bool) -> Iterator[Stage]:
    """Yield each stage's matching cells, if it has any. Play a stage before requesting the next."""
    if not (options.stages or options.games or options.planners or options.seeds):
        yield from replication.iterate_stages(profile, options.folder, estimate)
        return
    # With placeholders for missing results, every stage can be listed before any is played.
    all_stages = dict(replication.iterate_stages(profile, options.folder, estimate=True))
    all_cells = [cell for cells in all_stages.values() for cell in cells]
    prefixes = options.stages or [""]
    stage_names = {name for prefix in prefixes for name in _match_stages(prefix, list(all_stages))}
    requested_games = [checked(registry.make(name)).name for name in options.games or ()]
    games = _select_names("game", requested_games, [cell.labels[0] for cell in all_cells])
    requested_labels = list(map(_get_planner_label, options.planners or ()))
    labels = _select_names("planner", requested_labels, [cell.labels[1] for cell in all_cells])
    seeds = set(options.seeds or (seed for cell in all_cells for seed in cell.seeds))

    def filter_cells(cells: list[Cell]) -> list[Cell]:
        return [
            dataclasses.replace(cell, seeds=matching_seeds)
            for cell in cells
            if cell.labels[0] in games
            and cell.labels[1] in labels
            and (matching_seeds := [seed for seed in cell.seeds if seed in seeds])
        ]

    selected = [
        name for name, cells in all_stages.items() if name in stage_names and filter_cells(cells)
    ]
    if not selected:
        raise ValueError(f"the {profile} profile has no episode that matches all of the filters")
    for name, cells in replication.iterate_stages(profile, options.folder, estimate, only=selected):
        if matching_cells := filter_cells(cells):
            yield name, matching_cells


def _match_stages(prefix: str, stages: list[str]) -> list[str]:
    """Return the stages whose first words are `prefix`, such as "tuning"."""
    slug = f"{make_slug(prefix)}_"
    matches = [name for name in stages if not prefix or f"{make_slug(name)}_".startswith(slug)]
    if not matches:
        raise checks.make_unknown_name_error("stage", prefix, stages)
    return matches


def _select_names(kind: str, requested: list[str], available: list[str]) -> set[str]:
    for name in requested:
        if name not in available:
            raise checks.make_unknown_name_error(f"{kind} in this profile", name, available)
    return set(requested or available)


def _get_planner_label(name: str) -> str:
    try:
        return registry.planner(name).label
    except ValueError:  # a label that the profile defines
        return name
