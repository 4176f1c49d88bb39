"""Writes a profile's figures and tables, and the index page that shows them all.

Notebooks may run concurrently, so every file is replaced atomically.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from mctslab.files import write_atomic
from mctslab.replication.profiles import Profile

MAIN_FIGURE, VERDICT_TABLE = "figure_5_4.png", "table_A_7.md"
DEFINITIONS = (
    "The planners are forms of Monte Carlo tree search. **CA-k** holds each action for k steps, so "
    "CA1 is standard UCT. **VTS** chooses that length as it searches, and **CTW-UCT** learns "
    "sequences of actions from an expert. Tables and figures have their numbers in Vafadost's "
    "thesis (2013), and those numbered A are additions."
)
VERDICT_LINKS = (
    f"[The verdict]({VERDICT_TABLE}) says which of the thesis's claims hold, and "
    "[notebook 9](../../notebooks/09_verdict.ipynb) how each is tested."
)


class Gallery:
    """The directory figures/<profile>/ under `output_directory`."""

    def __init__(self, output_directory: Path, profile: Profile) -> None:
        self.directory, self.profile = output_directory / "figures" / profile.name, profile

    def save_files(self, name: str, contents: Mapping[str, str | bytes]) -> None:
        """Write `contents` by suffix, and the index. "table A.1" and "csv" give table_A_1.csv."""
        self.directory.mkdir(parents=True, exist_ok=True)
        stem = "_".join(re.findall(r"[0-9A-Za-z]+", name))
        for suffix, content in contents.items():
            write_atomic(self.directory / f"{stem}.{suffix}", content)
        # Repeat until the page is stable, since a write may replace another notebook's newer page.
        written_page = None
        while (page := self._format_index()) != written_page:
            write_atomic(self.directory / "README.md", page)
            written_page = page

    def _format_index(self) -> str:
        parts = [f"# Figures and tables: the `{self.profile.name}` profile"]
        parts += [*map(_format_figure, self._list_files(MAIN_FIGURE)), DEFINITIONS]
        parts += [self.profile.caveat, *(VERDICT_LINKS for _ in self._list_files(VERDICT_TABLE))]
        parts += ["## Tables", *map(_format_table, self._list_files("table_*.md"))]
        parts += ["## Figures", *map(_format_figure, self._list_files("figure_*.png"))]
        return "\n\n".join(parts) + "\n"

    def _list_files(self, pattern: str) -> list[Path]:
        """Return the matching files in the order of their numbers."""
        paths = self.directory.glob(pattern)
        return sorted(paths, key=lambda path: [part.zfill(3) for part in path.stem.split("_")])


def _format_table(path: Path) -> str:
    title = path.read_text(encoding="utf-8").partition("\n")[0]
    return f"{title} {_format_links(path, md='Markdown', csv='CSV', tex='LaTeX')}"


def _format_figure(path: Path) -> str:
    with Image.open(path) as image:
        title = image.info.get("Description", "")
    return f"![{path.stem}]({path.name})\n\n{title} {_format_links(path, pdf='PDF', svg='SVG')}"


def _format_links(path: Path, **labels: str) -> str:
    return ", ".join(f"[{label}]({path.stem}.{suffix})" for suffix, label in labels.items())
