"""Keeps one measurement from disturbing another."""

import ctypes
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

R = TypeVar("R")


def apart(function: Callable[..., R], *arguments: Any) -> R:
    """Calls it in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def pin_to_one_core() -> None:
    os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})
