"""The native part of the binding. It trusts the addresses that it is given."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Failure(Exception):
    """Its arguments are the status, the code, the message, and each (file, line, column)."""

class Method:
    @staticmethod
    def create(text: str, source_name: str, /) -> Method: ...

class Tape: ...

class Owner:
    """Keeps the memory of a returned array alive."""

    @staticmethod
    def retain(owner: int, /) -> Owner: ...

class Heap:
    @staticmethod
    def create() -> Heap: ...
    def new_object(self, layout: str, /) -> int:
        """The address of a zeroed object."""
    def new_vector(self, type: str, length: int, /) -> bytes:
        """The descriptor of a zeroed array of rank one."""

class Thunk:
    def __init__(
        self,
        method: Method,
        mode: int,
        flags: int,
        tape_budget: int,
        width: int,
        activities: Sequence[int],
        result_activities: Sequence[int],
        arguments: Sequence[str],
        results: Sequence[str],
        /,
    ) -> None:
        """A format is a letter of the `struct` module, "T" for a tape, or "A" and a rank."""
    def may_write(self, parameter: int, /) -> bool: ...
    def explain(self) -> bytes:
        """The text of adjoin_thunk_explain."""
    def call(
        self,
        arguments: list[Any],
        heap: Heap | None,
        flags: int,
        locks: list[Any] | None,
        interpreter: Callable[[int, bytes, int], None] | None,
        /,
    ) -> list[Any]:
        """Runs without the GIL. An array comes back as its Owner and its descriptor.

        `locks` has each Lock and RLock whose address is among the arguments or in the heap.
        `interpreter` runs each `host` operation, on any thread. It is given the number that is the
        operation's name, the addresses of the operands, and the address of the zeroed result.
        """

class Dispatcher:
    """A callable that tries its shortcuts, and otherwise calls `self._run(args, kwargs)`.

    If a shortcut's thunk fails, it calls `self._fail(failure, args, the thunk's arguments)`, which
    must raise.
    """

    _general: Callable[..., Any]  # A subclass sets it to the function that serves every call.

    def __init__(self) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def _add_shortcut(
        self,
        thunk: Thunk,
        steps: tuple[tuple[int, Any, Any, int, Any], ...],
        arguments: Sequence[int],
        outputs: tuple[tuple[int, int, Any], ...],
        /,
    ) -> None:
        """native/dispatcher.h describes the steps and the outputs."""

def suspend_shortcuts(change: int, /) -> None:
    """No shortcut is taken while the sum of the changes is positive."""

def shortcuts_taken() -> int: ...

class Bundle:
    @staticmethod
    def open(path: bytes, data: bytes | None, /) -> Bundle:
        """With `data`, the path only names it in errors."""
    def items(self) -> list[tuple[str, bytes]]: ...
    def close(self) -> None: ...

def classify(array: NDArray[Any], /) -> int:
    """Equal for arrays of one type. The low two bits name the unit axis: none, first or last.

    The next says that it is aligned, and in the processor's byte order.
    """

def describe(array: NDArray[Any], /) -> bytes:
    """The array's descriptor: an ADJOIN_ARRAY."""

def are_apart(arrays: list[NDArray[Any]], /) -> bool:
    """Whether the arrays' ranges of addresses are disjoint."""

def view(
    data: int,
    shape: Sequence[int],
    strides: Sequence[int],
    dtype: np.dtype[Any],
    writable: bool,
    base: object,
    /,
) -> NDArray[Any]:
    """An array over memory that `base` keeps alive."""

def zeros_like(array: NDArray[Any], /) -> NDArray[Any]:
    """Dense, aligned to 64 bytes unless it is small, and with the same unit axis."""

def bind_function(name: str, address: int, /) -> bool:
    """False if the name is bound to another address."""

def read(address: int, size: int, /) -> bytes: ...
def write(address: int, data: bytes, /) -> None: ...
def compare_exchange(address: int, expected: bytes, desired: bytes, /) -> bool:
    """Atomically, on 1, 2, 4 or 8 aligned bytes."""

def cache_stats() -> tuple[int, int, int, int, int]:
    """The counts of adjoin_cache_stats, in its order."""

def cache_get(key: bytes, /) -> bytes | None: ...
def cache_put(key: bytes, data: bytes, /) -> None: ...
def take_warning() -> str | None:
    """What the session has warned of since this was last called."""

def unload() -> None:
    """Frees the code that no Thunk or Tape needs."""

def write_bundle(items: Sequence[tuple[str, Thunk | None, bytes]], path: bytes | None, /) -> bytes:
    """An item is a name, a thunk and data."""

def version() -> str: ...
