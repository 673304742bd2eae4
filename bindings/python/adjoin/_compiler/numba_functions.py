"""Takes Numba's functions as they are. Numba is never imported here, only recognised.

`numba.prange` is parallel only where Numba's would be, since elsewhere its iterations may depend
on each other: in a function with `parallel=True`, outermost, and with no array as a reduction.
"""

import ast
import sys
from collections.abc import Sequence

from adjoin._compiler.frame import Frame
from adjoin._compiler.places import IsParallel
from adjoin._compiler.scopes import walk
from adjoin._compiler.types import Array
from adjoin._compiler.values import Value, static
from adjoin._threads import prange


def is_prange(function: object) -> bool:
    return function is getattr(sys.modules.get("numba"), "prange", prange) is not prange


def call_prange(f: Frame, arguments: Sequence[Value]) -> Value:
    loops = [each for each in walk(f.scope.node.body) if isinstance(each, ast.For)]
    own = next((each for each in loops if each.iter is f.node), None)
    is_parallel = (
        own is not None
        and f.root is not None
        and f.program.pin(IsParallel(f.root.slot))
        and not any(_is_over_prange(each) and own in walk(each.body) for each in loops)
        and all(map(_can_be_parallel, [f] * len(own.body), own.body))
    )
    return f.call(static(prange if is_parallel else range), arguments)


def _is_over_prange(loop: ast.For) -> bool:
    """Going by any call but that of `range`, since `prange` may have been given another name."""
    return isinstance(loop.iter, ast.Call) and getattr(loop.iter.func, "id", "") != "range"


def _can_be_parallel(f: Frame, statement: ast.stmt) -> bool:
    targets = [each.target for each in walk([statement]) if isinstance(each, ast.AugAssign)]
    updated = [f.variables.get(each.id) for each in targets if isinstance(each, ast.Name)]
    types = [one for value in updated if value for one in value.type.alternatives]
    return not any(isinstance(each, Array) for each in types)
