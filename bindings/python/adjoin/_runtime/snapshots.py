"""What a shadow container held at one moment, and where in native memory its floats lay then.

A call may change a container's structure. A gradient follows the structure on entry, and a seed
follows the one on exit, so both are remembered.
"""

import struct
from typing import Any, Protocol

import numpy as np

import _adjoin
from adjoin._errors import ShadowError
from adjoin._objects import FLOATS, contents, replace_contents
from adjoin._runtime.structures import Path, at_path, with_float


class Moment(Protocol):
    def restore(self) -> None:
        """Gives the container what it held then."""

    def clear_native(self) -> None: ...

    def push(self) -> None:
        """Writes to native memory the floats that the container holds now."""

    def pull(self) -> None:
        """Gives the container the structure that it had, with native memory's present floats."""

    def carry_floats_over(self) -> None:
        """Gives the container the floats that it held, wherever it still has a float."""


def _changed(container: object) -> ShadowError:
    return ShadowError(
        f"the structure of a shadow {type(container).__name__} changed between the two passes. "
        "Assign its floats, and fill its arrays in place."
    )


class Fields:
    """A Moment of any container."""

    def __init__(self, container: Any) -> None:
        self._container, self._contents = container, contents(container)
        self.floats: list[tuple[Any, Path, int, struct.Struct]] = []  # key, path, address, format
        self.references: list[tuple[Any, Path]] = []

    def restore(self) -> None:
        replace_contents(self._container, self._contents)

    def clear_native(self) -> None:
        for _, _, address, form in self.floats:
            _adjoin.write(address, bytes(form.size))

    def push(self) -> None:
        held = contents(self._container)
        try:
            for key, path, address, form in self.floats:
                _adjoin.write(address, form.pack(at_path(held[key], path)))
            for key, path in self.references:
                if at_path(held[key], path) is not at_path(self._contents[key], path):
                    raise _changed(self._container)
        except (LookupError, TypeError, struct.error):
            raise _changed(self._container) from None

    def pull(self) -> None:
        held = self._contents.copy()
        for key, path, address, form in self.floats:
            held[key] = with_float(held[key], path, *form.unpack(_adjoin.read(address, form.size)))
        replace_contents(self._container, held)

    def carry_floats_over(self) -> None:
        held = contents(self._container)
        for key, path, _, _ in self.floats:
            try:
                if type(at_path(held[key], path)) in FLOATS:
                    held[key] = with_float(held[key], path, at_path(self._contents[key], path))
            except (LookupError, TypeError):
                continue
        replace_contents(self._container, held)


class FloatList:
    """A Moment of a list of nothing but floats, which are moved all at once."""

    def __init__(self, items: list[Any], address: int, dtype: np.dtype[Any]) -> None:
        self._items, self._held = items, items.copy()
        self._address, self._dtype, self._size = address, dtype, len(items) * dtype.itemsize

    def restore(self) -> None:
        self._items[:] = self._held

    def clear_native(self) -> None:
        _adjoin.write(self._address, bytes(self._size))

    def push(self) -> None:
        data = np.array(self._items, self._dtype).tobytes()
        if len(data) != self._size:
            raise _changed(self._items)
        _adjoin.write(self._address, data)

    def pull(self) -> None:
        numbers = np.frombuffer(_adjoin.read(self._address, self._size), self._dtype).tolist()
        if set(map(type, self._held)) != {float}:
            numbers = [
                with_float(old, (), new) for old, new in zip(self._held, numbers, strict=True)
            ]
        self._items[:] = numbers

    def carry_floats_over(self) -> None:
        count = min(len(self._items), len(self._held))
        self._items[:count] = self._held[:count]
