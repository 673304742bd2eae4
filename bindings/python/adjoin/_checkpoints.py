"""`checkpointed`, as plain Python runs it. The compiler knows it by name."""

from typing import TypeVar

T = TypeVar("T")


def checkpointed(steps: T, /) -> T:
    """Marks a loop whose steps reverse mode should compute again, rather than store.

    Write `for i in checkpointed(range(n))`, with anything that can be looped over, or
    `while checkpointed(t < end)`. It returns its argument.
    """
    return steps
