"""custom_vjp, custom_jvp and stop_gradient. A rule's slope differs from its body's on purpose."""

import dataclasses
import functools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from processes import Project

import adjoin


def scaled(x, k):
    y = np.empty_like(x)
    for i in range(len(x)):
        y[i] = k * x[i]
    return y


def times(a, b):
    y = np.empty_like(a)
    for i in range(len(a)):
        y[i] = a[i] * b[i]
    return y


def total(x):
    s = 0.0
    for v in x:
        s += v
    return s


# Both are x * x, and claim ten times its slope.
@adjoin.custom_vjp
def square_vjp(x):
    return times(x, x)


square_vjp.defvjp(lambda x: (square_vjp(x), x), lambda x, g: (scaled(times(x, g), 20.0),))


@adjoin.custom_jvp
def square_jvp(x):
    return times(x, x)


@square_jvp.defjvp
def _(primals, tangents):
    return square_jvp(*primals), scaled(times(primals[0], tangents[0]), 20.0)


both = pytest.mark.parametrize("square", [square_vjp, square_jvp], ids=["vjp", "jvp"])


@both
def test_a_rule_survives_writes_to_its_argument_and_result(square):
    def f(x):
        s = 0.0
        for _ in range(2):
            y = square(x)
            y[0] *= 3.0
            s += total(y)
            x[0], x[1] = x[1], 0.0
        return s

    x = np.array([2.0, 5.0])
    assert f(x.copy()) == adjoin.jit(f)(x.copy()) == 112.0
    assert_allclose(adjoin.grad(f)(x.copy()), [120.0, 400.0])
    slope = adjoin.jvp(f, (x.copy(),), (np.array([1.0, 0.0]),))[1]
    assert slope == (12.0 if square is square_vjp else 120.0)


@both
def test_a_pullback_is_retained_and_its_argument_overwritten(square):
    x = np.array([2.0, 5.0], np.float32)[::-1]
    y, pullback = adjoin.vjp(square, x)
    x[:] = y[:] = 0.0
    for seed in ([1.0, 0.0], [1.0, 2.0]):
        (gradient,) = pullback(np.array(seed), retain=True)
        assert gradient.dtype == np.float32
        assert_allclose(gradient, np.array([100.0, 40.0]) * seed)


@both
def test_a_rule_takes_constants_aliases_and_failures(square):
    def f(x, same, constant):
        try:
            failed = square(x)[5]
        except IndexError:
            failed = 0.0
        return failed + total(times(square(x), square(constant))) + total(square(same))

    x = np.array([2.0, 5.0])
    gradient = adjoin.grad(f, (0, 1))(x, x, np.array([1.0, 3.0]))
    assert_allclose(gradient[0], 20.0 * x * [2.0, 10.0])


@both
@pytest.mark.parametrize("size", [2, 9])
def test_a_jacobian_follows_the_rule_whatever_its_shape(square, size):
    x = np.arange(1.0, size + 1)
    assert_allclose(adjoin.jacobian(square)(x), np.diag(20.0 * x))


def test_a_result_is_a_copy_in_every_mode():
    same = adjoin.custom_vjp(lambda x: x)
    same.defvjp(lambda x: (x, None), lambda _, g: (scaled(g, 10.0),))

    def f(x):
        y = same(x)
        y[0] *= 3.0
        return x[0] + y[0]

    assert f(np.ones(1)) == adjoin.jit(f)(np.ones(1)) == 4.0
    assert adjoin.jvp(f, (np.ones(1),), (np.ones(1),)) == (4.0, 4.0)
    assert adjoin.value_and_grad(f)(np.ones(1)) == (4.0, 31.0)


@dataclasses.dataclass
class Layer:
    weights: list
    bias: float
    count: int = 3


def affine(layer, extra):
    return {
        "out": total(layer.weights[0]) * layer.bias + extra["shift"][0],
        "pair": (1, layer.bias),
    }


affine_vjp, affine_jvp = adjoin.custom_vjp(affine), adjoin.custom_jvp(affine)


def affine_backward(kept, g):
    layer = kept["layer"]
    weights = [np.full(len(w), 10.0 * g["out"] * layer.bias) for w in layer.weights]
    return Layer(weights, 100.0 * g["pair"][1]), {"shift": (7.0 * g["out"], None)}


affine_vjp.defvjp(lambda a, b: (affine(a, b), {"layer": a, "name": "x"}), affine_backward)


@affine_jvp.defjvp
def _(primals, tangents):
    d = tangents[0]
    out = 10.0 * primals[0].bias * total(d.weights[0]) + 7.0 * tangents[1]["shift"][0] + d.count
    return affine(*primals), {"out": out, "pair": (None, 100.0 * d.bias)}


@pytest.mark.parametrize("custom", [affine_vjp, affine_jvp], ids=["vjp", "jvp"])
def test_structures_may_be_rearranged_after_the_call(custom):
    def f(layer, extra):
        made = custom(layer, extra=extra)
        first = made["out"]
        layer.weights[0] = np.zeros(5)
        layer.weights.append(np.ones(1))
        layer.bias, made["out"] = 0.0, 0.0
        return first + made["pair"][1]

    layer, extra = Layer([np.array([1.0, 2.0])], 0.5), {"shift": (4.0, 1.0)}
    value, (dlayer, dextra) = adjoin.value_and_grad(f, (0, 1))(layer, extra)
    assert (value, dlayer.bias, dextra) == (6.0, 100.0, {"shift": (7.0, 0.0)})
    assert_allclose(dlayer.weights[0], [5.0, 5.0])


def test_nondiff_argnums_defaults_methods_and_closures():
    @functools.partial(adjoin.custom_vjp, nondiff_argnums=(0, 1))
    def clipped(function, limit, x, gain=2.0):
        return gain * function(x)

    def backward(function, limit, _, g):
        return min(function(g), limit), None

    clipped.defvjp(lambda function, limit, x, gain: (gain * function(x), None), backward)

    class Model:
        def __init__(self):
            self.k = 4.0

        @adjoin.custom_jvp
        def __call__(self, x, n):
            return self.k * x**n

        __call__.defjvps(None, lambda dx, y, self, x, n: dx * y * n, lambda dn, *_: 1e9)

    model = Model()

    def f(x, limit):
        return 3.0 * clipped(lambda v: v * v, limit, x) + model(x, 2)

    assert adjoin.value_and_grad(f)(1.0, 5.0) == (f(1.0, 5.0), 5.0 + 8.0)
    assert adjoin.grad(f)(1.0, 50.0) == 9.0 + 8.0
    with pytest.raises(adjoin.UnsupportedError, match="no derivative for argument 1"):
        adjoin.grad(f, 1)(1.0, 5.0)


def test_a_rule_reads_and_writes_globals_when_it_runs():
    seen, gain = np.zeros(1), np.array([3.0])

    @adjoin.custom_vjp
    def spy(x):
        return x

    def backward(_, g):
        seen[0] += g
        return (gain[0] * g,)

    spy.defvjp(lambda x: (x, None), backward)
    _, pullback = adjoin.vjp(lambda x: 5.0 * spy(x), 1.0)
    gain[0] = 4.0
    assert (pullback(1.0), seen[0]) == ((20.0,), 5.0)

    def smuggles(x):
        gain[0] = x
        return spy(x)

    with pytest.raises(adjoin.UnsupportedError, match=r"no derivative for .*`gain`"):
        adjoin.grad(smuggles)(1.0)


def test_a_rule_serves_recursion_and_unions():
    @adjoin.custom_vjp
    def power(x, n, offset):
        return (offset or 0.0) + 1.0 if n == 0 else x * power(x, n - 1, offset)

    power.defvjp(lambda x, n, o: (power(x, n, o), n), lambda n, g: (n * g, None, 7.0 * g))

    def f(x, n):
        return power(x, n, x if n > 3 else None)

    assert adjoin.value_and_grad(f)(2.0, 3) == (8.0, 3.0)
    assert adjoin.value_and_grad(f)(2.0, 4) == (48.0, 11.0)
    assert adjoin.jvp(f, (2.0, 3), (1.0, None)) == (8.0, 12.0)


def first(x):
    return x[0]


def clears(x):
    x[0] = 0.0
    return 1.0, None


def overwrites(kept, g):
    kept[0] = g
    return (kept,)


def keeps(x):
    return x[0], x


@pytest.mark.parametrize(
    ("forward", "backward", "error", "words"),
    [
        (keeps, lambda x, g: (np.zeros(9),), ValueError, "shape: axis 0 has size 9, but must be 3"),
        (keeps, lambda x, g: (np.zeros((3, 1)),), ValueError, "but is an array of 2 dimension"),
        (keeps, lambda x, g: (g,), ValueError, "but is a number"),
        (keeps, lambda x, g: x, ValueError, "a tuple of length 1"),
        (keeps, lambda x, g: (x, x), ValueError, "a tuple of length 1"),
        (first, lambda x, g: (x,), TypeError, "must return a pair"),
        (lambda x: (x, x), lambda x, g: (x,), ValueError, "a result of the wrong shape"),
        (clears, lambda x, g: (None,), adjoin.UnsupportedError, "changes its argument"),
        (keeps, overwrites, ValueError, "read-only"),
    ],
)
def test_a_faulty_rule_is_an_error(forward, backward, error, words):
    custom = adjoin.custom_vjp(first)
    custom.defvjp(forward, backward)
    with pytest.raises(error, match=words):
        adjoin.grad(custom)(np.ones(3))


def test_a_tangent_of_the_wrong_shape_is_an_error_in_both_modes():
    custom = adjoin.custom_jvp(lambda x: x)
    custom.defjvp(lambda primals, tangents: (primals[0], tangents[0][1:]))
    with pytest.raises(adjoin.AdjoinError, match=r"tangent .* size 2, but must be 3"):
        adjoin.jvp(custom, (np.ones(3),), (np.ones(3),))
    with pytest.raises(adjoin.AdjoinError, match=r"tangent .* size 2, but must be 3"):
        adjoin.vjp(custom, np.ones(3))


def test_an_integer_result_cannot_take_a_tangent():
    alone, paired = (
        adjoin.custom_jvp(lambda x: round(x)),
        adjoin.custom_jvp(lambda x: (round(x), x)),
    )
    alone.defjvps(lambda dx, y, x: dx)
    paired.defjvps(lambda dx, y, x: (dx, dx))
    with pytest.raises(adjoin.UnsupportedError, match="returns no float"):
        adjoin.grad(lambda x: 2.0 * alone(x))(1.3)
    with pytest.raises(adjoin.AdjoinError, match="a tangent for an integer"):
        adjoin.grad(lambda x: sum(paired(x)))(1.3)


def test_what_a_rule_raises_comes_out_of_the_pullback():
    def backward(_, g):
        raise ArithmeticError(f"too steep: {g}")

    custom = adjoin.custom_vjp(lambda x: x)
    custom.defvjp(lambda x: (x, None), backward)
    _, pullback = adjoin.vjp(custom, 1.0)
    with pytest.raises(ArithmeticError, match=r"too steep: 2\.5"):
        pullback(2.5)


def test_a_rule_must_be_whole_and_takes_effect_at_once():
    @adjoin.custom_vjp
    def f(x):
        return x

    gradient = adjoin.grad(f)
    with pytest.raises(TypeError, match="`bwd`"):
        f.defvjp(f, None)
    assert f(2.0) == adjoin.jit(f)(2.0) == 2.0
    with pytest.raises(adjoin.UnsupportedError, match=r"(?s)has no rule yet.*defvjp"):
        gradient(2.0)
    f.defvjp(lambda x: (x, ()), lambda _, g: (2.0 * g,))
    assert gradient(2.0) == 2.0
    f.defvjp(lambda x: (x, ()), lambda _, g: (3.0 * g,))
    assert gradient(2.0) == 3.0


def test_stop_gradient_copies_a_structure_without_its_derivative():
    def f(layer):
        frozen = adjoin.stop_gradient({"all": (layer, None, "text")})["all"][0]
        frozen.weights[0][1] += layer.bias
        products = times(frozen.weights[0], layer.weights[0])
        return frozen.bias * layer.bias + frozen.count * total(products)

    layer = Layer([np.array([1.0, 2.0])], 0.5)
    value, gradient = adjoin.value_and_grad(f)(layer)
    assert value == f(layer) == 18.25
    assert gradient.bias == 0.5 + 6.0
    assert_allclose(gradient.weights[0], [3.0, 7.5])
    assert_allclose(layer.weights[0], [1.0, 2.0])


def test_stop_gradient_refuses_a_structure_of_unbounded_depth():
    @dataclasses.dataclass
    class Link:
        value: float
        rest: object

    with pytest.raises(adjoin.UnsupportedError, match="can hold another"):
        adjoin.grad(lambda link: adjoin.stop_gradient(link).value)(Link(1.0, Link(2.0, None)))


MODEL = """
import ctypes, adjoin
libm = ctypes.CDLL("libm.so.6")
wave = libm.{function}
wave.argtypes, wave.restype = [ctypes.c_double], ctypes.c_double

@adjoin.custom_vjp
def g(x):
    return wave(x)

def backward(_, seed):
    return ({slope} * seed,)

g.defvjp(lambda x: (g(x), None), backward)

def f(x):
    return g(x) + libm.{function}(0.0)
"""


def test_a_changed_rule_or_c_function_is_seen_by_a_warm_process_and_past_a_bundle(tmp_path):
    project = Project(tmp_path)
    call = "import model; report(outcome=adjoin.value_and_grad(model.f)(1.0))"
    project.write("model", MODEL.format(function="sin", slope=2.0))
    save = "import model; adjoin.precompile({'f': (adjoin.value_and_grad(model.f), (1.0,))}, 'b')\n"
    assert project.run(save + call)["outcome"] == [math.sin(1.0), 2.0]
    load = "bundle = adjoin.load_bundle('b')\n"
    for warm in project.run(call), project.run(load + call, ADJOIN_CACHE="off"):
        assert (warm["outcome"], warm["lowered"], warm["compiled"]) == ([math.sin(1.0), 2.0], 0, 0)
    project.write("model", MODEL.format(function="sin", slope=3.0))
    assert project.run(load + call)["outcome"] == [math.sin(1.0), 3.0]
    project.write("model", MODEL.format(function="cos", slope=2.0))
    assert project.run(load + call)["outcome"] == [math.cos(1.0) + 1.0, 2.0]
