"""Calls of ctypes functions, which must do what ctypes does."""

import ctypes
from ctypes import CFUNCTYPE, c_bool, c_double, c_float, c_int, c_int8, c_size_t, c_uint8

import numpy as np
import pytest
from numpy.ctypeslib import ndpointer
from numpy.testing import assert_allclose

import adjoin

libm, libc = ctypes.CDLL("libm.so.6"), ctypes.CDLL("libc.so.6")
libm.ldexp.argtypes, libm.ldexp.restype = [c_double, c_int], c_double


def declared(library, name, argtypes, restype):
    function = library[name]
    function.argtypes, function.restype = argtypes, restype
    return function


def test_inactive_arguments_make_a_constant():
    def f(x, n):
        return x * libm.ldexp(n, 3) + x * libm.ldexp(adjoin.stop_gradient(x), n)

    assert adjoin.value_and_grad(f)(1.5, 2) == (f(1.5, 2), 16.0 + 6.0)


def test_active_arguments_are_refused_with_the_line_and_a_rule():
    def f(x):
        return libm.ldexp(x, 3)

    assert adjoin.jit(f)(1.5) == 12.0
    expected = r'(?s)C function "ldexp".*return libm.ldexp\(x, 3\).*@adjoin.custom_jvp'
    with pytest.raises(adjoin.UnsupportedError, match=expected):
        adjoin.grad(f)(1.5)
    with pytest.raises(adjoin.UnsupportedError, match=expected):
        adjoin.jvp(f, (1.5,), (1.0,))


def test_a_rule_that_does_not_serve_the_mode_leaves_the_call_refused():
    def f(x):
        return libm.ldexp(x, 3)

    reverse, forward, none = adjoin.custom_vjp(f), adjoin.custom_jvp(f), adjoin.custom_jvp(f)
    reverse.defvjp(lambda x: (f(x), None), lambda _, g: (f(g),))
    forward.defjvps(lambda dx, y, x: f(dx))
    assert adjoin.grad(reverse)(1.0) == adjoin.jvp(forward, (1.0,), (1.0,))[1] == 8.0
    with pytest.raises(adjoin.UnsupportedError, match="ldexp"):
        adjoin.jvp(reverse, (1.0,), (1.0,))
    with pytest.raises(adjoin.UnsupportedError, match="ldexp"):
        adjoin.grad(forward)(1.0)
    with pytest.raises(adjoin.UnsupportedError, match="no rule yet"):
        adjoin.grad(none)(1.0)


def test_numbers_are_converted_and_each_callback_is_told_apart():
    signature = CFUNCTYPE(c_uint8, c_int8, c_uint8, c_bool, c_float)
    for k in (1, 2):
        callback = signature(lambda a, b, c, d, k=k: int(a + b + 10 * c + k * d))

        def f(n, callback=callback):
            return callback(n, n, n, 4)

        assert adjoin.jit(f)(-3) == f(-3) == (260 + 4 * k) % 256


def test_an_array_is_passed_to_a_function_with_a_rule():
    matrix = ndpointer(np.float64, 2, flags="C_CONTIGUOUS")
    memcpy = declared(libc, "memcpy", [matrix, matrix, c_size_t], None)

    def copy(a):
        b = np.zeros(a.shape)
        memcpy(b, a, 8 * a.size)
        return b

    custom = adjoin.custom_vjp(copy)
    custom.defvjp(lambda a: (copy(a), None), lambda _, g: (copy(g),))

    def f(a, constant):
        return custom(a)[0, 1] * copy(constant)[1, 0]

    a = np.array([[1.0, 2.0], [3.0, 4.0]])
    assert_allclose(adjoin.grad(f)(a, a + 1.0), [[0.0, 4.0], [0.0, 0.0]])
    with pytest.raises(adjoin.UnsupportedError, match='"memcpy"'):
        adjoin.grad(f, 1)(a, a + 1.0)
    with pytest.raises(adjoin.UnsupportedError, match="not contiguous"):
        adjoin.jit(copy)(a.T)
    with pytest.raises(TypeError, match="data type"):
        adjoin.jit(copy)(a.astype(np.float32))


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (libm["sqrt"], adjoin.UnsupportedError, "Set its `argtypes`"),
        (declared(libc, "atoi", [ctypes.c_char_p], c_int), adjoin.UnsupportedError, "c_char_p"),
        (declared(libc, "abs", [c_int], c_int), TypeError, "must be an integer"),
        (libm.ldexp, TypeError, "takes 2"),
        (CFUNCTYPE(c_double, c_double)(), adjoin.UnsupportedError, "null pointer"),
        (ctypes.PYFUNCTYPE(c_double, c_double)(abs), adjoin.UnsupportedError, "GIL"),
    ],
)
def test_what_cannot_be_called_is_an_error(function, error, words):
    with pytest.raises(error, match=words):
        adjoin.jit(lambda x: function(x))(1.5)
