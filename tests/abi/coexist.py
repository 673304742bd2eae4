"""Uses the named libraries in order, in this one process, and then each once more.

usage: coexist.py LIBRARY STEP..., where a step is adjoin, numpy or numba
"""

import ctypes
import math
import sys
from ctypes import byref, c_double, c_int, c_size_t, c_uint32, c_void_p

ALLOCATORS = ["malloc", "calloc", "realloc", "free", "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"]
IR = b"func @f(%x: f64) -> f64 {\n  %y = sin %x\n  return %y\n}\n"
AUGMENTED, PULLBACK, ACTIVE = 3, 4, 1


class Signature(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("mode", c_int),
        ("flags", c_uint32),
        ("arguments", c_void_p),
        ("argument_count", c_size_t),
        ("results", c_void_p),
        ("result_count", c_size_t),
        ("unmodified", c_void_p),
    )


def allocators(library):
    return [ctypes.cast(library[name], c_void_p).value for name in ALLOCATORS]


def pointers(*values):
    return (c_void_p * len(values))(*map(ctypes.addressof, values)), c_size_t(len(values))


def use_adjoin():
    system = ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    before = allocators(ctypes.CDLL(None))
    # Loading globally gives its symbols, and those of all that it links, every chance to do harm.
    library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
    session, method, thunk, tape = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    assert library.adjoin_session_create(None, byref(session), None) == 0
    source = (IR, c_size_t(len(IR)), b"f.ir", None)
    assert library.adjoin_method_create(session, *source, byref(method), None) == 0
    active = c_int(ACTIVE)
    one_active = (ctypes.addressof(active), 1)
    x, y, seed, dx = c_double(0.5), c_double(), c_double(1), c_double()
    passes = [(AUGMENTED, [x], [tape, y]), (PULLBACK, [x, seed, tape], [dx])]
    for mode, arguments, results in passes:
        signature = Signature(ctypes.sizeof(Signature), mode, 0, *one_active, *one_active)
        assert library.adjoin_thunk_create(method, byref(signature), byref(thunk), None) == 0
        lists = (*pointers(*arguments), *pointers(*results))
        assert library.adjoin_thunk_call(thunk, None, *lists, None) == 0
    assert math.isclose(y.value, math.sin(0.5)) and math.isclose(dx.value, math.cos(0.5))
    assert allocators(ctypes.CDLL(None)) == before
    # Not `before`: a Python that is not position-independent has stubs of its own for these.
    assert allocators(library) == allocators(system)


def use_numpy():
    import numpy as np

    a = np.eye(200) * 2 + 0.001
    assert np.allclose(a @ np.linalg.solve(a, np.ones(200)), 1)


def use_numba():
    import numba
    import numpy as np

    assert numba.njit(lambda x: (x * x).sum())(np.arange(4.0)) == 14


if __name__ == "__main__":
    for step in sys.argv[2:] * 2:
        {"adjoin": use_adjoin, "numpy": use_numpy, "numba": use_numba}[step]()
    print("ok")
