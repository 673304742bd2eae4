"""Each function of the NumPy prelude, against NumPy's values and against finite differences.

Set ADJOIN_NUMPY_ROUNDS to draw more dtypes and layouts than a usual run does.
"""

import ast
import inspect
import os
import warnings
import zlib
from pathlib import Path

import numpy as np
import numpy_cases
import numpy_table
import pytest
from numpy_cases import FOR_ANY_DTYPE, FOR_FLOATS
from oracle import assert_close

import adjoin
from adjoin._compiler import interpreted

ROUNDS = int(os.environ.get("ADJOIN_NUMPY_ROUNDS", "1"))
FLOATS = [np.float32, np.float64]
OTHERS = [np.float32, np.int64, np.int32, np.uint32, np.bool_]


def name_of(case):
    return inspect.getsourcelines(case)[0][0].strip().removeprefix("lambda ")[:60]


def laid_out(array, layout):
    if layout == "strided" and array.ndim:
        spaced = np.zeros([2 * n for n in array.shape], array.dtype)
        view = spaced[(slice(None, None, -2),) * array.ndim]
        view[...] = array
        return view
    return np.array(array, order="F" if layout == "F" else "C")


class Drawer:
    """Makes arguments of one rank, dtype and layout each, so that a case is compiled once."""

    def __init__(self, case, round_, dtypes):
        self.rng = np.random.default_rng([zlib.crc32(name_of(case).encode()), round_, len(dtypes)])
        self.names = list(inspect.signature(case).parameters)
        self.layouts = {name: self.rng.choice(["C", "C", "F", "strided"]) for name in self.names}
        self.ranks = {name: self.rng.choice([0, 1, 1, 2, 2, 3]) for name in self.names}
        usual, other = self.rng.choice(dtypes, 2)
        self.dtypes = {name: usual if self.rng.random() < 0.7 else other for name in self.names}

    def draw(self, sizes):
        m, n, k, depth = map(int, self.rng.choice(sizes, 4))
        return [self.one(name, m, n, k, depth) for name in self.names]

    def one(self, name, m, n, k, depth):
        rng, dtype = self.rng, self.dtypes[name]
        if name in ("n", "k", "axis"):
            return {"n": n, "k": k, "axis": int(rng.integers(-3, 3))}[name]
        if name == "i":
            return laid_out(rng.integers(-n, max(n, 1), k + 1), self.layouts[name])
        shapes = {"u": (n,), "v": (n,), "w": (k,), "a": (m, n), "b": (m, n), "c": (n, k)}
        shape = (shapes | {"t": (depth, m, n), "s": (depth, n, n)}).get(name)
        if shape is None:
            shape = [size if rng.random() < 0.8 else 1 for size in (depth, m, n)]
            shape = shape[3 - self.ranks[name] :]
        values = rng.uniform(0.3, 2, shape) if name == "p" else rng.uniform(-1, 1, shape)
        if dtype not in FLOATS:
            values = np.ceil(3 * values) if name == "p" else np.rint(3 * values)
            values = abs(values) if dtype is np.uint32 else values
        return laid_out(np.asarray(values).astype(dtype), self.layouts[name])


def plain(result):
    """NumPy sometimes gives an array with no axes where Adjoin gives its number."""
    if isinstance(result, tuple | list):
        return [plain(each) for each in result]
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result


def outcome(function, arguments):
    try:
        with warnings.catch_warnings(action="ignore"):
            return plain(function(*arguments))
    except adjoin.AdjoinError:
        raise
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        return error


def floats_in(result):
    if isinstance(result, tuple | list):
        return np.concatenate([np.zeros(0), *map(floats_in, result)])
    return np.ravel(result) if np.asarray(result).dtype.kind == "f" else np.zeros(0)


def weights_like(result, rng):
    if isinstance(result, tuple | list):
        return type(result)(weights_like(each, rng) for each in result)
    if np.asarray(result).dtype.kind != "f":
        return None
    return rng.uniform(-1, 1, np.shape(result)).astype(np.asarray(result).dtype)


def only_floats(weights):
    if isinstance(weights, tuple | list):
        return [only_floats(each) for each in weights if each is not None]
    return [] if weights is None else weights


@pytest.fixture(autouse=True)
def nothing_is_left_to_the_interpreter(monkeypatch):
    def fail(f, callee, arguments, keywords, refused):
        raise AssertionError(refused.message)

    monkeypatch.setattr(interpreted, "call", fail)


CASES = [*((case, OTHERS) for case in FOR_ANY_DTYPE), *((case, FLOATS) for case in FOR_FLOATS)]


@pytest.mark.parametrize("round_", range(ROUNDS))
@pytest.mark.parametrize(("case", "dtypes"), CASES, ids=[name_of(case) for case, _ in CASES])
def test_values_dtypes_and_errors_are_numpys(case, dtypes, round_):
    drawer, compiled = Drawer(case, round_, dtypes), adjoin.jit(case)
    tolerance = 2e-4 if np.float32 in drawer.dtypes.values() else 1e-9
    for sizes in ([2, 3, 5], [2, 3, 5], [1, 2, 4], [1, 2, 4], [0, 1, 3], [0, 2, 3]):
        arguments = drawer.draw(sizes)
        got, want = outcome(compiled, arguments), outcome(case, arguments)
        if isinstance(want, Exception):
            # Of several mistakes either may be met first, and NumPy refuses more empty arrays.
            assert isinstance(got, Exception) or 0 in sizes, f"{arguments}: no {want!r}"
        else:
            assert_close(got, want, tolerance, f"with {arguments}, the result")


@pytest.mark.parametrize("round_", range(ROUNDS))
@pytest.mark.parametrize("case", [case for case, _ in CASES], ids=name_of)
def test_gradients_are_those_of_finite_differences(case, round_):
    drawer = Drawer(case, round_, [np.float64])
    for sizes in ([2, 3, 4], [1, 2, 3]):
        arguments = drawer.draw(sizes)
        result, pullback = adjoin.vjp(case, *arguments)
        assert_close(plain(result), plain(case(*arguments)))
        weights = weights_like(result, drawer.rng)
        gradients, flat = pullback(weights), floats_in(only_floats(weights))
        for k, gradient in enumerate(gradients):
            if gradient is None:
                continue
            step = 1e-6 * drawer.rng.uniform(-1, 1, gradient.shape)
            up, down = (
                floats_in(case(*arguments[:k], np.asarray(moved), *arguments[k + 1 :])) @ flat
                for moved in (arguments[k] + step, arguments[k] - step)
            )
            slopes = 1e6 * np.sum(gradient * step), 1e6 * (up - down) / 2
            np.testing.assert_allclose(*slopes, rtol=1e-5, atol=1e-6, err_msg=drawer.names[k])


EDGES = np.array([0, -0.0, 1, -1, 0.5, -2.5, 3, 40, -800, 1e-300, 1e300, np.inf, -np.inf, np.nan])
UFUNCS = {
    name: function
    for name, function in numpy_table.functions()
    if numpy_table.is_elementwise(function) and any(t.startswith("d") for t in function.types)
}


@pytest.mark.parametrize("name", UFUNCS)
def test_ufuncs_agree_at_zeros_infinities_and_nan(name):
    function = UFUNCS[name]
    follows_c = name.partition(".")[2] in ("betaln", "gammaln", "psi", "j0", "j1", "y0", "y1")
    edges = [0.25, 1.5, 40, 3e4, np.nan] if follows_c else EDGES
    operands = [each.ravel() for each in np.meshgrid(*[edges] * function.nin)]
    got = adjoin.jit(lambda function, *each: function(*each))(function, *operands)
    want = outcome(function, operands)
    is_wrong = ~np.isclose(got, want, rtol=1e-10, atol=0, equal_nan=True)
    assert np.column_stack([*operands, got, want])[is_wrong].tolist() == []


def test_every_function_has_a_case():
    tree = ast.parse(Path(numpy_cases.__file__).read_text())
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    modules = {
        name: vars(numpy_cases)[name]
        for name in ("np", "la", "sl", "sd", "si", "ss", "sp", "stride_tricks")
    }
    used = {
        id(getattr(modules[node.value.id], node.attr))
        for node in attributes
        if getattr(node.value, "id", None) in modules
    }
    assert [name for name, function in numpy_table.functions() if id(function) not in used] == []
    methods = {name for _, name in numpy_table.methods() if not name.startswith("__")}
    assert methods - {node.attr for node in attributes} == set()


def test_the_table_in_the_manual_is_current():
    assert numpy_table.PAGE.read_text() == numpy_table.page(), "run tests/python/numpy_table.py"
