"""Shadows for what the closures among the differentiated data have captured.

A closure's variables and defaults are hidden arguments, which are constant as a rule. But after
`self.rate = lambda t: self.k * t`, the `self` in the closure is the very object that is being
differentiated, and a derivative that left it out would be wrong.
"""

from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from adjoin._compiler.places import Assigned, Cell, Default
from adjoin._compiler.scan import Scan, plain_function
from adjoin._errors import UnsupportedError
from adjoin._objects import MISSING, is_container, is_float_array
from adjoin._runtime.cache import Compiled
from adjoin._runtime.structures import Copier, Zeros


def shadows_of_captures(
    compiled: Compiled, scan: Scan, inputs: Sequence[Any], zeros: Zeros
) -> dict[int, Any]:
    """By the index of the input. A function that is itself an argument is constant."""
    given = set(map(id, inputs))
    functions = [each for each in zeros.functions if id(each) not in given]
    if not functions:
        return {}
    moving, shadows = _memory_of(zeros), {}
    arrays = [each for each in moving.values() if is_float_array(each)]
    captures = list(_captures(compiled, scan, inputs, functions))
    in_data = {id(plain_function(each)) for each in functions}
    constant = [each for each in scan.functions if id(each) not in in_data]
    constant_cells = {id(cell) for each in constant for cell in each.__closure__ or ()}
    for function, index, place, reached in captures:
        for key, each in reached.items():
            is_other = key not in moving and is_float_array(each)
            if is_other and any(np.shares_memory(each, array) for array in arrays):
                _refuse(function, place.name, "holds a view of", "Take the view inside it")
        if not reached.keys().isdisjoint(moving):
            if isinstance(place, Assigned):
                _refuse(function, place.name, "is assigned, and holds", "Keep it in an attribute")
            if isinstance(place, Cell) and id(scan.cells[place.slot]) in constant_cells:
                how = "is shared with a constant function, and holds"
                _refuse(function, place.name, how, "Pass it as an argument")
            shadows[index] = zeros.of(inputs[index])
    return shadows


def _memory_of(copier: Copier) -> dict[int, Any]:
    met = copier.copies.items()
    return {key: each for key, (each, _) in met if is_float_array(each) or is_container(each)}


def _captures(
    compiled: Compiled, scan: Scan, inputs: Sequence[Any], functions: list[FunctionType]
) -> Iterator[tuple[FunctionType, int, Cell | Default | Assigned, dict[int, Any]]]:
    """The places that the functions own, and the memory that each reaches.

    The functions that are found there are added to the list.
    """
    places = compiled.program.places
    index = len(inputs) - sum(bool(type_.size) for type_ in places.values())
    by_owner: dict[int, list[tuple[int, Cell | Default | Assigned, Any]]] = {}
    for place, type_ in places.items():
        if isinstance(place, Cell | Default | Assigned):
            inner = place.place if isinstance(place, Assigned) else place
            if isinstance(inner, Cell | Default) and (value := inner.read(scan)) is not MISSING:
                owner = (scan.cells if isinstance(inner, Cell) else scan.functions)[inner.slot]
                by_owner.setdefault(id(owner), []).append((index, place, value))
        index += bool(type_.size)
    for function in map(plain_function, functions):
        for owner in (function, *(getattr(function, "__closure__", None) or ())):
            for index, place, value in by_owner.pop(id(owner), ()):
                walk = Copier(id)
                walk.of(value)
                functions += walk.functions
                yield function, index, place, _memory_of(walk)


def _refuse(function: FunctionType, name: str, how: str, way_out: str) -> NoReturn:
    code = function.__code__
    raise UnsupportedError(
        f"cannot differentiate through {code.co_qualname}, whose variable `{name}` {how} data that "
        f'is being differentiated\n  File "{code.co_filename}", line {code.co_firstlineno}\n'
        f"{way_out}, or make the function a method."
    )
