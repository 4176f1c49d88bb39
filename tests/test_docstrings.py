"""The examples in the package's docstrings run, and print the expected output."""

import doctest
import importlib
from pathlib import Path

import pytest

import mctslab as ml

PACKAGE = Path(ml.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.slow
def test_the_examples_of_a_module_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(importlib.import_module(module), globs={"ml": ml}, verbose=False)
    assert results.attempted > 0
    assert results.failed == 0


def test_a_planner_lists_the_parameters_that_it_inherits():
    names = "epsilon", "threshold", "expert", "depth", "horizon", "name"
    assert all(f"\n{name} : " in ml.CTWUCT.__doc__ for name in names)
