"""Matrix products and factorisations, which become the IR's BLAS and LAPACK operations."""

from collections.abc import Sequence

import numpy as np

from adjoin._compiler import allocation, arrays, numbers, operators, prelude
from adjoin._compiler.arrays import array_type
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic, method
from adjoin._compiler.numbers import DOUBLE
from adjoin._compiler.values import Value, literal, static


def _as_arrays(f: Frame, what: str, values: Sequence[Value], floats: bool) -> list[Value]:
    """Arrays of one dtype, of at most two axes."""
    given = [allocation.as_array(f, each) for each in values]
    types = [array_type(each) for each in given]
    if any(each.rank > 2 for each in types):
        f.refuse(f"{what} on arrays of more than two axes", "Loop over the leading axes.")
    elements = [each.element if each.element.is_float or not floats else DOUBLE for each in types]
    dtype = static(np.result_type(*(each.dtype for each in elements)))
    return [allocation.as_array(f, each, dtype) for each in given]


def _require_equal(f: Frame, a: Value, b: Value, error: type[Exception], message: str) -> None:
    f.check(f.op(f"eq {a}, {b}"), error, message)


@intrinsic(np.matmul, takes_display=True)
@intrinsic(prelude.matrix_product)
def _matmul(f: Frame, a: Value, b: Value, /) -> Value:
    a, b = _as_arrays(f, "a matrix product", [a, b], floats=False)
    left, right = array_type(a), array_type(b)
    if not left.rank or not right.rank:
        f.fail(ValueError, "matmul: an operand does not have enough dimensions")
    *rows, inner = arrays.shape(f, a)
    other, *columns = arrays.shape(f, b)
    _require_equal(f, inner, other, ValueError, "the operands' inner dimensions are not aligned")
    element, extents = left.element, rows + columns
    if element.is_float and not extents:
        return f.emit(element, f"dot {a}, {b}{f.at}")
    result = allocation.allocate(f, extents, element, fortran=False, zeroed=True)
    if not element.is_float:
        f.inline(prelude.add_product, result, a, b)
        return arrays.item_if_scalar(f, result)
    if not rows:
        a, b = f.inline(prelude.transposed, b), a
    one = literal(element, 1)
    f.line(f"{'gemm' if rows and columns else 'gemv'} {one}, {a}, {b}, {one}, {result}{f.at}")
    return result


@intrinsic(np.dot, takes_display=True)
@method(np.ndarray, "dot")
def _dot(f: Frame, a: Value, b: Value, /) -> Value:
    a, b = arrays.item_if_scalar(f, a), arrays.item_if_scalar(f, b)
    if numbers.is_number(a) or numbers.is_number(b):
        a, b = (arrays.item_if_scalar(f, allocation.as_array(f, each)) for each in (a, b))
        return operators.binary(f, "mul", a, b)
    return _matmul(f, a, b)


def _require_square(f: Frame, a: Value) -> None:
    if (rank := array_type(a).rank) < 2:
        message = f"{rank}-dimensional array given. Array must be at least two-dimensional"
        f.fail(np.linalg.LinAlgError, message)
    rows, columns = arrays.shape(f, a)
    message = "Last 2 dimensions of the array must be square"
    _require_equal(f, rows, columns, np.linalg.LinAlgError, message)


def _new_like(f: Frame, a: Value, zeroed: bool) -> Value:
    element = array_type(a).element
    return allocation.allocate(f, arrays.shape(f, a), element, fortran=False, zeroed=zeroed)


def _require_success(f: Frame, operation: str, message: str) -> None:
    f.check(f.op(f"eq {f.op(operation + f.at)}, 0"), np.linalg.LinAlgError, message)


@intrinsic(np.linalg.solve, takes_display=True)
def _solve(f: Frame, a: Value, b: Value) -> Value:
    a, b = _as_arrays(f, "np.linalg.solve", [a, b], floats=True)
    _require_square(f, a)
    if not array_type(b).rank:
        f.fail(ValueError, "solve: the right side does not have enough dimensions")
    message = "solve: the right side has a mismatch in its core dimension"
    _require_equal(f, arrays.dimension(f, a, 0), arrays.dimension(f, b, 0), ValueError, message)
    x = _new_like(f, b, zeroed=False)
    f.inline(prelude.copy_into, x, b)
    _require_success(f, f"solve {a}, {x}", "Singular matrix")
    return x


@intrinsic(np.linalg.cholesky, takes_display=True)
def _cholesky(f: Frame, a: Value, /, *, upper: Value | None = None) -> Value:
    if upper is not None and upper.known is None:
        f.refuse("this `upper`", "Write True or False.")
    (a,) = _as_arrays(f, "np.linalg.cholesky", [a], floats=True)
    _require_square(f, a)
    triangle = "upper" if upper is not None and upper.known else "lower"
    factor = _new_like(f, a, zeroed=True)
    f.line(f"lacpy.{triangle} {a}, {factor}{f.at}")
    _require_success(f, f"potrf.{triangle} {factor}", "Matrix is not positive definite")
    return factor
