"""What an f-string stands for. A stored module names these, so they import no compiler."""

from collections.abc import Callable


def concatenate(*pieces: str) -> str:
    return "".join(pieces)


def format_field(value: object, conversion: str, specification: str) -> str:
    converters: dict[str, Callable[[object], str]] = {"r": repr, "s": str, "a": ascii}
    return format(converters[conversion](value) if conversion else value, specification)
