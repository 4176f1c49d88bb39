"""Classifies a class, function or module by the location of its file, never by its name."""

import enum
import functools
import site
import sys
import sysconfig
import types
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_HEAP_TYPE = 1 << 9  # the flag of a class that is not compiled into the interpreter
_LIBRARY_DIRECTORIES = [
    Path(directory).resolve()
    for directory in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
]


class Origin(enum.Enum):
    """The location of a module's file."""

    BUILT_IN = enum.auto()  # in mctslab
    INSTALLED = enum.auto()  # in the standard library, an installed package or an extension
    LOCAL = enum.auto()  # anywhere else: a notebook, a script, or a module beside it


def get_module_name(definition: object) -> str:
    """Return the name of a module, or of the module that defines a class or a function."""
    if isinstance(definition, types.ModuleType):
        return definition.__name__
    if isinstance(definition, types.FunctionType):  # functools.wraps overwrites __module__
        return str(definition.__globals__.get("__name__"))
    return str(getattr(definition, "__module__", None))


def get_origin(definition: object) -> Origin:
    """Return the origin of a module, or of the module that defines a class or a function."""
    name = get_module_name(definition)
    module = definition if isinstance(definition, types.ModuleType) else sys.modules.get(name)
    if module is None or name in ("__main__", "__mp_main__"):
        return Origin.LOCAL
    members = vars(module)
    if (
        isinstance(definition, type)
        and definition.__flags__ & _HEAP_TYPE
        and find_definition(name, definition.__qualname__) is not definition
    ):
        return Origin.LOCAL  # a class from exec or a factory names a module that lacks it
    location = members.get("__file__") or next(iter(members.get("__path__", ())), None)
    return _classify_location(location) if location else Origin.INSTALLED


def is_built_in(definition: object) -> bool:
    """Return whether a class or a function is mctslab's."""
    return get_origin(definition) is Origin.BUILT_IN


def is_library_code(definition: object, *packages: str) -> bool:
    """Return whether `definition` is from mctslab, the standard library or installed `packages`."""
    origin, package = get_origin(definition), get_module_name(definition).partition(".")[0]
    is_listed = package in sys.stdlib_module_names or package in packages
    return origin is Origin.BUILT_IN or (origin is Origin.INSTALLED and is_listed)


def find_definition(module_name: str, qualified_name: str) -> object:
    """Return what a loaded module holds under `qualified_name`, or None. This runs no code."""
    found: object = sys.modules.get(module_name)
    for name in qualified_name.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found


@functools.cache
def _classify_location(location: str) -> Origin:
    path = Path(location).resolve()
    if path.is_relative_to(PACKAGE):
        return Origin.BUILT_IN
    is_source = path.suffix == ".py" or path.is_dir()
    is_installed = "site-packages" in path.parts or any(
        map(path.is_relative_to, _LIBRARY_DIRECTORIES)
    )
    return Origin.LOCAL if is_source and not is_installed else Origin.INSTALLED
