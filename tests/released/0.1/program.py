"""A program written against release 0.1, which uses each of its Python names and keywords."""

import pickle

import numpy as np
from model import cubes
from numpy.testing import assert_allclose as same

import adjoin
from adjoin import Active, BatchDuplicated, Const, Duplicated, DuplicatedNoNeed, MixedDuplicated

x, ones, slope = np.array([1.0, 2.0]), np.ones(2), [3, 12]
options = {"strict": False, "tape_budget": None}
first = {"argnums": 0, "has_aux": False, **options}

same(adjoin.jit(cubes, **options)(x), 9)
same(adjoin.grad(cubes, **first)(x), slope)
same(adjoin.value_and_grad(cubes, (0,), has_aux=False, **options)(x)[1], [slope])
same(adjoin.jvp(cubes, args=(x,), tangents=(ones,), has_aux=False, **options), (9, 15))
same(adjoin.vjp(cubes, x, has_aux=False, **options)[1](1.0, retain=True), [slope])
same(adjoin.jacobian(cubes, **first)(x), slope)
same(adjoin.hessian(cubes, **first)(x), [[6, 0], [0, 12]])
same(adjoin.hvp(cubes, args=(x,), tangents=(ones,), has_aux=False, **options), [[6, 12]])
same(pickle.loads(pickle.dumps(adjoin.grad(cubes)))(x), slope)
assert isinstance(adjoin.explain(cubes, x, **first), str)

for activity in Duplicated, DuplicatedNoNeed:
    dx = adjoin.make_zero(x)
    assert adjoin.autodiff(adjoin.Reverse, cubes, Active, activity(x, dx), **options) == (None,)
    same(dx, slope)
assert adjoin.autodiff(adjoin.ReverseWithPrimal, cubes, Active, Const(x)) == ((None,), 9)
same(adjoin.autodiff(adjoin.Forward, cubes, BatchDuplicated(x, (ones, x.copy()))), (15, 27))
same(adjoin.autodiff(adjoin.ForwardWithPrimal, cubes, Duplicated, Duplicated(x, ones)), (15, 9))
pair = MixedDuplicated((2.0, x), (0.0, np.zeros(2)))
assert adjoin.autodiff(adjoin.Reverse, lambda p: p[0] * p[1][1], Active, pair)[0][0] == 2
for mode, result in (adjoin.ReverseSplitWithPrimal, 4), (adjoin.ReverseSplitNoPrimal, None):
    forward, reverse = adjoin.autodiff_thunk(mode, lambda v: v * v, Active, Active, **options)
    tape, value, _ = forward(Active(2.0))
    assert value == result
    assert reverse(Active(2.0), 1.0, tape, retain=True) == (4,)


@adjoin.custom_jvp
def doubled(v):
    return 2 * v


def scaled(k, v):
    return k * v


doubled.defjvps(lambda dv, y, v: 2 * dv)
doubled.defjvp(lambda primals, tangents: (2 * primals[0], 2 * tangents[0]))
scaled = adjoin.custom_vjp(scaled, nondiff_argnums=(0,))
scaled.defvjp(lambda k, v: (k * v, ()), lambda k, residuals, g: (k * g,))


def everything(x):
    cells = np.array([0.0, -9.0, 9.0])
    for i in adjoin.prange(len(x)):
        adjoin.atomic_add(cells, 0, x[i])
        adjoin.atomic_max(cells, 1, x[i])
        adjoin.atomic_min(cells, 2, x[i])
    total = cells.sum()
    for _ in adjoin.checkpointed(range(2)):
        total = scaled(3, doubled(total))
    return total + adjoin.stop_gradient(x[0])


same(adjoin.grad(everything)(x), [72, 72])
adjoin.check_grads(cubes, (x,), order=1, modes=("fwd", "rev"), atol=None, rtol=None, eps=None)

assert issubclass(adjoin.UnsupportedError, adjoin.AdjoinError)

for source in "python.bundle", adjoin.precompile({"slope": (adjoin.grad(cubes), (x,))}, path=None):
    bundle = adjoin.load_bundle(source)
    assert isinstance(bundle, adjoin.Bundle)
    assert list(bundle) == ["slope"]
    same(bundle["slope"](x), slope)
    same(bundle.bind("slope", cubes)(x), slope)
    bundle.close()

counts = adjoin.cache_stats()
assert counts.compiled + counts.memory_hits + counts.disk_hits + counts.bundle_hits > 0
assert counts.lowered >= 0 < counts.code_bytes
assert adjoin.__version__
