"""Frozen dataclasses whose fields determine behaviour, and are therefore in an episode's key.

A field with the metadata {"formerly": x} is left out of the key while its value is x. That is how
a release adds a setting and keeps the episodes that were stored without it.
"""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, ClassVar, Self

REQUIRED = dataclasses.MISSING  # the default of a setting that has none

_PARAMETERS_SECTION = re.compile(r"Parameters\n-+\n(.*?)(?=\n\n[\w ]+\n-+\n|\s*\Z)", re.DOTALL)


def setting(
    default: object, check: Callable[..., object], *limits: float, **metadata: object
) -> Any:
    """Return a field whose value must pass `check`, from mctslab.checks, within `limits`."""
    return dataclasses.field(default=default, metadata={"check": (check, *limits), **metadata})


class HasSettings:
    """The base class of planners, tools and Atari options. A subclass is a frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        """Add the inherited parameters to the docstring, so that `?` lists every keyword."""
        sections = (_PARAMETERS_SECTION.search(base.__doc__ or "") for base in cls.__mro__[1:])
        if cls.__doc__ and (inherited := next(filter(None, sections), None)):
            if own := _PARAMETERS_SECTION.search(cls.__doc__):
                cls.__doc__ = (
                    f"{cls.__doc__[: own.end()]}\n{inherited[1]}{cls.__doc__[own.end() :]}"
                )
            else:
                summary, *rest = re.split(r"(?=\n\n[\w ]+\n-+\n)", cls.__doc__.rstrip(), maxsplit=1)
                cls.__doc__ = "".join([summary, "\n\n", inherited[0], *rest])

    def __post_init__(self) -> None:
        # Class by class, so that a subclass that only changes a default keeps its check.
        rules = {
            field.name: field.metadata["check"]
            for cls in filter(dataclasses.is_dataclass, reversed(type(self).__mro__))
            for field in dataclasses.fields(cls)
            if "check" in field.metadata
        }
        for name, rule in rules.items():
            self._check_field(name, *rule)

    def settings(self) -> dict[str, Any]:
        """Return every field that determines behaviour, by name."""
        names = (field.name for field in dataclasses.fields(self) if field.name != "name")
        return {name: getattr(self, name) for name in names}

    def get_stored_settings(self) -> dict[str, Any]:
        """Return the settings as an episode stores them: without those at their former value."""
        former = self._get_former_values()
        return {
            name: value
            for name, value in self.settings().items()
            if name not in former or value != former[name]
        }

    @classmethod
    def from_stored_settings(cls, values: dict[str, Any]) -> Self:
        """Return the instance whose `get_stored_settings` gave `values`."""
        return cls(**cls._get_former_values() | values)

    @classmethod
    def _get_former_values(cls) -> dict[str, object]:
        fields = dataclasses.fields(cls)
        return {
            each.name: each.metadata["formerly"] for each in fields if "formerly" in each.metadata
        }

    def _check_field(self, name: str, check: Callable[..., object], *limits: float) -> None:
        object.__setattr__(self, name, check(name, getattr(self, name), *limits))
