"""Lets one use of a transform run its function several times, with each outside effect made once.

A function runs again when a call left to the interpreter gives a type that it was not compiled for,
and for each batch of a Jacobian. A later run is given what the interpreter answered the first time.
"""

import functools
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Final, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Answers = dict[Hashable, list[Any]]  # in order, for each kind of question


class StartAgain(BaseException):
    """The arguments are as they were on entry, and a program that knows more will be found."""


@dataclass
class Answered:
    forward: Answers = field(default_factory=dict)
    pullback: Answers = field(default_factory=dict)  # of one that has yet to run to its end


class Journal:
    def __init__(self) -> None:
        self.answers = Answered()
        self.last_call: Any = None  # that ran to its end, with its plan

    def run(self, transform: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        token = current.set(self)
        try:
            while True:
                try:
                    return transform(*args, **kwargs)
                except StartAgain:
                    continue
        finally:
            current.reset(token)


current: Final[ContextVar[Journal]] = ContextVar("journal")


def journalled(transform: Callable[P, R]) -> Callable[P, R]:
    """Every way of starting a Call goes through a journal."""

    @functools.wraps(transform)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        return Journal().run(transform, *args, **kwargs)

    return run
