"""The argument parser of each command."""

import argparse
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mctslab.cli import commands
from mctslab.experiments.cell import MAX_SEEDS
from mctslab.files import expand_path

_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mctslab",
        description="Monte Carlo tree search with macro actions.",
        suggest_on_error=True,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        name: str, handler: Callable[[argparse.Namespace], int], summary: str
    ) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, suggest_on_error=True
        )
        subparser.set_defaults(command=handler)
        return subparser

    reproduce = add_command("reproduce", commands.reproduce_profile, "write every table and figure")
    _add_profile_arguments(reproduce)
    _add_cluster_arguments(reproduce, allows_local=False)
    reproduce.add_argument(
        "--notebooks",
        nargs="+",
        metavar="PREFIX",
        help="prefixes of the notebooks' names (default: 0, the thesis)",
    )

    run = add_command("run", commands.run_episodes, "play a profile's or a grid's missing episodes")
    _add_profile_arguments(run)
    _add_cluster_arguments(run)
    _add_run_arguments(run)

    verify = add_command("verify", commands.verify_stores, "replay and check stored episodes")
    _add_cluster_arguments(verify)
    _add_verify_arguments(verify)

    bench = add_command("bench", commands.run_benchmarks, "run benchmarks on this machine")
    bench.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    return parser


def _add_profile_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", help="smoke (default), desk, thesis or penalty")
    add("--folder", type=expand_path, default=Path(), help="output directory (default: .)")
    add("--yes", action="store_true", help="confirm a long profile, or a run of over a day")


def _add_cluster_arguments(parser: argparse.ArgumentParser, allows_local: bool = True) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786")
    if allows_local:
        add("--workers", type=int, metavar="N", help="local workers (default: one per core)")


def _add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="print the estimated cost, and play nothing")
    add("--time-limit", type=_parse_duration, metavar="TIME", help="stop after 90s, 45m or 8h")

    add = parser.add_argument_group(
        "episode selection",
        "--games with --planners and no --profile is a custom grid; otherwise these filter the "
        "profile",
    ).add_argument
    add = partial(add, nargs="+", action=_ExtendAction)
    add("--games", type=_parse_names, metavar="GAME")
    add("--planners", type=_parse_names, metavar="PLANNER", help="such as CA8 VTS")
    add("--seeds", type=_parse_seeds, metavar="SEED", help="such as 0 1 5-9")
    add("--stages", type=_parse_names, metavar="STAGE", help="as --dry-run lists them")

    add = parser.add_argument_group("custom grid").add_argument
    add("--episodes", type=int, metavar="N", help="per game and planner (default: 5)")
    add("--max-frames", type=int, metavar="N", help="frame cap per episode (default: 20000)")
    add("--simulations", type=int, metavar="N", help="per decision")
    add("--horizon", type=int, metavar="FRAMES")
    add("--set", type=_parse_setting, action="append", metavar="NAME=VALUE", help="planner setting")
    add(
        "--game-set",
        type=_parse_setting,
        action="append",
        metavar="NAME=VALUE",
        help="a game's option, such as lives=one or frameskip=4",
    )
    add("--store", type=expand_path, metavar="DIRECTORY", help="default: runs, in --folder")


def _add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "stores",
        nargs="*",
        type=expand_path,
        metavar="DIRECTORY",
        help="searched for stores (default: data)",
    )
    add("--decisions", type=int, metavar="N", help="to recompute per episode (default: 3)")
    add("--sample", type=int, metavar="N", help="the seed that selects the decisions")
    add("--model", choices=["ale", "console"], help="the lookahead model of Atari decisions")

    add = parser.add_argument_group("the JIT Atari emulator").add_argument
    add("--console", action="store_true", help="compare it with ale-py, and check no store")
    add("--games", type=_parse_names, nargs="+", action=_ExtendAction, metavar="GAME")
    add(
        "--frames",
        type=int,
        metavar="N",
        help=f"to compare per game (default: {commands.DEFAULT_COMPARED_FRAMES})",
    )


class _ExtendAction(argparse.Action):
    """Collects one flat list from `--games a,b c --games d`."""

    def __call__(self, parser: object, options: object, values: Any, *_: object) -> None:
        previous = getattr(options, self.dest) or []
        setattr(options, self.dest, previous + [item for value in values for item in value])


def _parse_names(text: str) -> list[str]:
    names = [name.strip() for name in re.split(",(?! )", text) if name.strip()]
    if not names:
        raise argparse.ArgumentTypeError(f"{text!r} contains no name")
    return names


def _parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in _parse_names(text):
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        if not match or not 0 <= int(match[2] or match[1]) - int(match[1]) < MAX_SEEDS:
            raise argparse.ArgumentTypeError(
                f"{part!r} is neither a seed nor a range, like 5-9, of at most {MAX_SEEDS:,}"
            )
        seeds += range(int(match[1]), int(match[2] or match[1]) + 1)
    return seeds


def _parse_duration(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in _SECONDS_PER_UNIT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 90s, 45m, 8h or 2d")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]


def _parse_setting(text: str) -> tuple[str, object]:
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as discount=0.95")
    try:
        return name, json.loads(value.lower() if value.title() in ("True", "False") else value)
    except ValueError:  # an unquoted string, such as rollout=single
        return name, value
