"""Where the text of a function may be: a file, a notebook's cell, `python -c`, or the prompt.

These are only candidates, which `source` checks against the function's code.
"""

import contextlib
import itertools
import linecache
import os
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, Final

_PROMPTS: Final = ("<stdin", "<console>")
_CONTINUATIONS: Final = (" ", "\t", ")", "]", "}", "#", "else", "elif", "except", "finally")

# The texts that are in no file, by the file's name and a function's, to be quoted in errors.
unfiled: Final[dict[tuple[str, str], str]] = {}


def line_of(file: str, function: str, number: int) -> str:
    text = unfiled.get((file, function))
    lines = text.split("\n") if text else []  # `splitlines` would also cut at a form feed.
    return lines[number - 1] if 0 < number <= len(lines) else linecache.getline(file, number)


def candidates(code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
    file = code.co_filename
    yield "".join(linecache.getlines(file, namespace))
    linecache.checkcache(file)
    yield "".join(linecache.getlines(file, namespace))
    if lines_of := getattr(linecache, "_getlines_from_code", None):  # the prompt, from Python 3.13
        yield "".join(lines_of(code))
    if file == "<string>":
        yield from sys.orig_argv[1:]
    if file.startswith(_PROMPTS):
        name = "lambda" if code.co_name == "<lambda>" else code.co_name
        script = _redirected_input()
        yield script
        yield from (each for each in _statements(_history() + script.splitlines()) if name in each)


def _redirected_input() -> str:
    """As in `python < script.py`. What came through a pipe is gone."""
    with contextlib.suppress(OSError):
        return os.pread(0, os.fstat(0).st_size, 0).decode(errors="replace")
    return ""


def _history() -> list[str]:
    if (readline := sys.modules.get("readline")) is None:
        return []
    numbers = range(1, readline.get_current_history_length() + 1)
    return [line for i in numbers for line in (readline.get_history_item(i) or "").splitlines()]


def _statements(lines: list[str]) -> Iterator[str]:
    """The latest first. The prompt numbers each one's lines from 1."""
    starts = [i for i, line in enumerate(lines) if not line.startswith(_CONTINUATIONS)]
    for i, (start, end) in reversed(list(enumerate(itertools.pairwise([*starts, len(lines)])))):
        while i > 0 and lines[starts[i - 1]].startswith("@"):
            i -= 1
        for first in dict.fromkeys((starts[i], start)):
            yield "\n".join(lines[first:end]) + "\n"
