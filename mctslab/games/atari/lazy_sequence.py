"""A sequence whose items are computed on access. It is pickled as a list."""

from collections.abc import Callable, Sequence
from typing import overload


class LazySequence[T](Sequence[T]):
    def __init__(self, create_item: Callable[[int], T], length: int) -> None:
        self._create_item, self._indices = create_item, range(length)

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(map(self._create_item, self._indices[index]))
        return self._create_item(self._indices[index])

    def __reduce__(self) -> tuple[object, ...]:
        return list, (self[:],)
