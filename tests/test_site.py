"""The site builds without warnings, needs no network, and shows what the sources contain."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import mctslab as ml

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    (task,) = runpy.run_path(ROOT / "tasks.py")["MODULES"]["docs"]
    arguments = [directory / name if name.startswith("build/") else name for name in task]
    subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, check=True)
    return directory / "build/site"


def test_every_resource_is_local_and_every_relative_link_resolves(site):
    pages = list(site.rglob("*.html"))
    assert site / "index.html" in pages
    for page in pages:
        html = page.read_text(encoding="utf-8")
        for tag, url in re.findall(r'<(\w+)\s[^>]*?\b(?:src|href)="([^"]*)"', html):
            parts = urlsplit(url)
            if parts.netloc:
                assert tag == "a", (page, url)
            elif parts.path and not parts.scheme:
                assert (page.parent / unquote(parts.path)).is_file(), (page, url)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_shows_its_stored_tables_and_images(site, path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
    markdown = "\n".join("".join(output.get("text/markdown", ())) for output in outputs)
    html = (site / "notebooks" / f"{path.stem}.html").read_text(encoding="utf-8")
    assert html.count("<table") >= len(re.findall(r"^\|[-:|]+\|$", markdown, re.M))
    assert html.count("<img") >= sum("image/png" in output for output in outputs)


def test_the_api_reference_has_every_export(site):
    html = "".join(path.read_text(encoding="utf-8") for path in site.glob("docs/site/api/*.html"))
    for module in ml, ml.stats, ml.viz, ml.toolbox, ml.lab:
        for name in module.__all__:
            if callable(getattr(module, name)):
                assert f'id="{module.__name__}.{name}"' in html
