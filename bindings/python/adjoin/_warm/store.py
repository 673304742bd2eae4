"""Finds a call's module in a bundle or on disk, or else compiles it and keeps it on disk."""

import marshal
import os
import sys
import time
from collections.abc import Callable
from typing import Any, Final, NamedTuple

import _adjoin
from adjoin._compiler.module import Basis, Lessons, Module
from adjoin._warm.entries import Query, Stale
from adjoin._warm.fingerprints import Indescribable

# Calls with one key differ in what their lookups find, such as the type of a global.
_MOST_ENTRIES_PER_KEY: Final = 16

# The entries of each bundle that is open, by their keys.
shipped: Final[dict[object, dict[bytes, list[bytes]]]] = {}
_lowered = 0


class Found(NamedTuple):
    module: Module
    basis: Basis
    stored: tuple[bytes, bytes] | None = None  # its key and its entry, if it can be described


def lowered() -> int:
    """How often the front end has run."""
    return _lowered


def obtain(
    inputs: list[Any],
    strided: bool,
    options: Any,
    lessons: Lessons,
    lower: Callable[[], tuple[Module, Basis]],
) -> Found:
    """`lower` runs the front end, which is given the plain data `options`, and the `lessons`.

    A stored module will do if it has learned at least those.
    """
    try:
        query = Query(inputs, strided, options)
    except (Indescribable, RecursionError) as obstacle:
        return Found(*_lower(lower, inputs[0], f"it cannot be stored, because of {obstacle}"))

    packed = _adjoin.cache_get(query.key)
    on_disk: list[bytes] = marshal.loads(packed) if packed else []
    in_bundles = [entry for each in [*shipped.values()] for entry in each.get(query.key, ())]
    reasons = []
    for entry in (*in_bundles, *on_disk):
        try:
            found = Found(*query.read(entry), (query.key, entry))
            learned = found.module.program.lessons
            if all(set(new) <= set(learned.get(site, ())) for site, new in lessons.items()):
                return found
            reasons.append("a call in the interpreter has given a new type")
        except Stale as change:
            reasons.append(str(change))
        except (Indescribable, RecursionError) as obstacle:
            reasons.append(f"its entry cannot be checked, because of {obstacle}")

    reason = reasons[0] if reasons else "nothing is stored for this code and these types"
    module, basis = _lower(lower, inputs[0], reason)
    try:
        entry = query.write(module, basis)
    except (Indescribable, RecursionError) as obstacle:
        _explain(f"cannot store {_title(inputs[0])}, because of {obstacle}")
        return Found(module, basis)
    kept = [*dict.fromkeys([entry, *on_disk])][:_MOST_ENTRIES_PER_KEY]
    _adjoin.cache_put(query.key, marshal.dumps(kept))
    return Found(module, basis, (query.key, entry))


def _lower(
    lower: Callable[[], tuple[Module, Basis]], function: Any, reason: str
) -> tuple[Module, Basis]:
    global _lowered
    start = time.perf_counter()
    made = lower()
    _lowered += 1
    milliseconds = 1e3 * (time.perf_counter() - start)
    _explain(f"lowered {_title(function)} in {milliseconds:.1f} ms: {reason}")
    for site in made[0].program.sites:
        where = "".join(f" at {file}:{line}" for file, line, _ in site.position)
        _explain(f"left to the interpreter{where}: {site.what}")
    return made


def _title(function: Any) -> str:
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def _explain(message: str) -> None:
    if os.environ.get("ADJOIN_EXPLAIN", "").lower() in ("1", "on"):
        print(f"adjoin: {message}", file=sys.stderr)
