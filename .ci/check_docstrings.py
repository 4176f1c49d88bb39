"""Validates the docstring of every exported function and class with numpydoc.

Arguments narrow it to some modules, as in: python .ci/check_docstrings.py mctslab.stats
"""

import importlib
import sys
from pathlib import Path

from numpydoc.validate import validate

# The modules that have a page in the API reference.
MODULES = sorted(path.stem for path in Path(__file__).parents[1].glob("docs/site/api/*.rst"))
# A summary, known sections in order, and every parameter and result with a type and a description.
CHECKS = {
    "GL06",
    "GL07",
    "GL08",
    "SS01",
    "PR01",
    "PR02",
    "PR04",
    "PR07",
    "PR10",
    "RT01",
    "RT03",
    "YD01",
}


def list_exports(module_names):
    """Return the dotted name of each function and class in the modules' `__all__`."""
    modules = map(importlib.import_module, module_names)
    exports = {
        getattr(module, name): f"{module.__name__}.{name}"
        for module in modules
        for name in module.__all__
        if callable(getattr(module, name))
    }
    return {name: value for value, name in exports.items()}


def main():
    problems = [
        f"{name}: {code} {message}"
        for name, value in list_exports(sys.argv[1:] or MODULES).items()
        for code, message in validate(name)["errors"]
        # A protocol has no constructor, whatever its signature says.
        if code in CHECKS and not (code == "PR01" and getattr(value, "_is_protocol", False))
    ]
    print(*problems, f"{len(problems)} problems in the exported docstrings", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
