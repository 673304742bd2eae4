"""Derivatives of derivatives, and derivatives taken inside compiled functions."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand
from processes import Project

import adjoin
from adjoin import grad, hessian, hvp, jit, jvp, value_and_grad


def second_differences(function, x, *rest, step=1e-4):
    def at(shift):
        return function(x + step * shift.reshape(x.shape), *(each.copy() for each in rest))

    units = np.eye(x.size)
    rows = [[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for b in units] for a in units]
    return np.reshape(rows, x.shape * 2) / (4 * step**2)


def running_product(x):
    y = x.copy()
    for i in range(1, len(y)):
        y[i] *= math.sin(y[i - 1]) + 2
    return y[-1] + x[0] ** 3


def newton_root(x):
    target, root = 1.0 + x[0] ** 2 + x[1] * x[2] ** 2, 1.0
    while abs(root * root - target) > 1e-14:
        root = (root + target / root) / 2
    return root


def tree(x, i=0):
    return x[i] if i == len(x) - 1 else math.tanh(x[i] * tree(x, i + 1)) + x[i] * x[i]


def grown_list(x):
    items = [x[0]]
    for value in x:
        items.append(math.cos(items[-1] * value))
    return sum(each * each for each in items)


def recovering(x):
    total = 0.0
    for value in x:
        try:
            total += math.log(value) * total + value
        except ValueError:
            total *= value
    return total


def clobbering(x):
    for i in range(1, len(x)):
        x[i] = x[i] * x[i - 1]
    return x[-1] * x[1]


@pytest.mark.parametrize(
    "function", [running_product, newton_root, tree, grown_list, recovering, clobbering]
)
def test_every_order_of_modes_gives_the_hessian(function):
    x, v = np.array([0.7, -0.4, 0.9, 0.3]), rand(4)
    want = second_differences(function, x)
    assert_close(hessian(function)(x.copy()), want, 1e-6)
    assert_close(hvp(function, (x.copy(),), (v,)), (want @ v,), 1e-6)
    assert_close(adjoin.vjp(grad(function), x.copy())[1](v), (want @ v,), 1e-6)
    assert_close(grad(lambda y: jvp(function, (y,), (v,))[1])(x.copy()), want @ v, 1e-6)


def test_a_wide_hessian_has_each_side_effect_once():
    x = rand(11, low=0.8, high=1.2)
    given, left = x.copy(), x.copy()
    clobbering(left)
    assert_close(hessian(clobbering)(given), second_differences(clobbering, x), 1e-6)
    assert_close(given, left)


def test_an_adjoint_of_zero_still_has_derivatives():
    def squared_sum(x):
        total = 0.0
        for value in x:
            total += value
        return total * total

    x = np.array([1.0, -1.0])
    assert_close(hessian(squared_sum)(x), np.full((2, 2), 2.0))
    assert_close(grad(lambda y: grad(squared_sum)(y)[0])(x), np.full(2, 2.0))

    def bump(t):
        return (math.exp(t) - 1) ** 2

    assert_close([grad(grad(bump))(0.0), grad(grad(grad(bump)))(0.0)], [2.0, 6.0])
    assert_close(jvp(lambda t: hvp(bump, (t,), (1.0,))[0], (0.0,), (1.0,)), (2.0, 6.0))


def test_a_power_has_its_mixed_derivative_where_the_exponent_is_zero():
    assert_close(
        hessian(lambda x, y: x**y, (0, 1))(2.0, 0.0), ((0.0, 0.5), (0.5, math.log(2) ** 2))
    )


def test_two_perturbations_are_not_confused():
    def by_gradient(x):
        return x * grad(lambda y: x + y)(1.0)

    def by_tangent(x):
        return x * jvp(lambda y: x * y * y, (x,), (x,))[1]

    assert grad(by_gradient)(3.0) == jvp(by_gradient, (3.0,), (1.0,))[1] == 1.0
    assert grad(by_tangent)(2.0) == jvp(by_tangent, (2.0,), (1.0,))[1] == 64.0


def test_an_array_that_is_captured_and_passed_gives_the_partial_derivative():
    def outer(x):
        return grad(lambda y: y[0] * y[0] * x[0] * x[1])(x)[0]

    assert_differentiates(outer, rand(2))


def with_scratch(x, scratch):
    scratch[0] += x * x
    return scratch[0] * x


def test_scratch_memory_enters_each_inner_call_with_no_derivative():
    def descend(x, scratch):
        for _ in range(3):
            x -= 0.1 * grad(with_scratch)(x, scratch)
        return x

    assert_differentiates(descend, 0.8, np.array([0.5]))


@dataclass
class Model:
    weights: np.ndarray
    bias: float
    layers: list


def energy(model, x):
    total = model.bias**3
    for layer in model.layers:
        x = math.tanh(layer * x)
    for weight in model.weights:
        total += (weight * x * model.bias) ** 2
    return total


def test_inner_derivatives_follow_objects():
    def penalty(model, x):
        value, slopes = value_and_grad(energy)(model, x)
        return value + slopes.bias**2 + slopes.weights[1] * slopes.layers[0]

    def along(model, direction, x):
        return jvp(energy, (model, x), (direction, None))[1]

    model, direction = Model(rand(2), 0.7, [0.9, 1.3]), Model(rand(2) + 1, -0.4, [0.2, 0.5])
    assert_differentiates(penalty, model, 0.6)
    assert_differentiates(along, model, direction, 0.6)
    (product, _), slopes = hvp(energy, (model, 0.6), (direction, None)), grad(along)
    assert_close(product, slopes(model, direction, 0.6))


def test_compiled_transforms_give_what_the_plain_ones_do():
    def pair(x, both, scale=2.0):
        return scale * x[0] * both[0] ** both[1], x[1]

    def scalar(x, both):
        return pair(x, both)[0]

    def uses(x, y):
        both = y, 3
        return (
            grad(pair, (1, -2), has_aux=True)(x, both, scale=y),
            value_and_grad(jit(pair), has_aux=True)(x, both),
            jvp(pair, (x, both), (x, (1, None)), has_aux=True),
            hvp(scalar, (x, both), (None, (y, None))),
            grad(lambda a, b: a[0] * b[1], (0, 1))(x, x),
        )

    assert_like_python(uses, rand(2), 1.5)
    assert_like_python(uses, rand(4, dtype=np.float32)[::2], np.float32(1.5))


SLOPE = grad(running_product)


def test_a_gradient_made_outside_can_be_called():
    assert_differentiates(lambda x: SLOPE(x)[1] ** 2, rand(3))


def test_a_hessian_has_blocks_for_several_arguments():
    def product(x, y):
        return x[0] * x[1] * y * y, "aux"

    blocks, aux = hessian(product, (0, 1), has_aux=True)(np.array([2.0, 3.0]), 5.0)
    mixed = np.array([30.0, 20.0])
    assert_close((blocks, aux), (((25 - 25 * np.eye(2), mixed), (mixed, 12.0)), "aux"))


def positive(x):
    if x < 0:
        raise ValueError("negative")  # fails
    return x**3


def test_an_inner_failure_can_be_caught_outside():
    def guarded(x):
        try:
            return grad(positive)(x)
        except ValueError:
            return 7 * x

    assert [grad(guarded)(x) for x in (2.0, -2.0)] == [12.0, 7.0]
    assert_fails_at(ValueError, positive, lambda: grad(grad(positive))(-1.0))


def test_what_has_no_inner_derivative_is_refused_at_its_line():
    def endless(x, order):
        return x**3 if order == 0 else grad(endless)(x, order - 1)  # fails

    def appending(items):
        items.append(1.0)  # fails
        return items[0]

    def whole(x):
        return adjoin.jacobian(running_product)(x)[0]  # fails

    def of_integer(x):
        return x * grad(positive)(2)  # fails

    def misshapen(x):
        return jvp(running_product, (x,), (x[1:],))[1]  # fails

    def overwritten(x):
        def inner(y):
            y[0] *= 2
            return x[0]

        return grad(inner)(x)[0]  # fails

    refused = adjoin.UnsupportedError
    assert grad(endless)(2.0, 0) == 12.0
    assert_fails_at(refused, endless, lambda: grad(endless)(2.0, 1), "its own derivative")
    assert_fails_at(refused, appending, lambda: jit(grad(appending))([1.0]), "Work on a copy")
    assert_fails_at(refused, whole, lambda: grad(whole)(rand(2)), "Use grad")
    assert_fails_at(TypeError, of_integer, lambda: grad(of_integer)(1.0), "holds no float")
    assert_fails_at(ValueError, misshapen, lambda: grad(misshapen)(rand(2)), "wrong shape")
    assert_fails_at(adjoin.AdjoinError, overwritten, lambda: grad(overwritten)(rand(1)), "a copy")


def test_a_second_process_compiles_nothing(tmp_path):
    project = Project(tmp_path)
    project.write(
        "cubes",
        """
        import adjoin
        def cubes(x):
            return x[0] ** 3 * adjoin.jvp(lambda y: y[1] ** 2, (x,), (x,))[1]
        """,
    )
    script = "import cubes; report(h=adjoin.hessian(cubes.cubes)(np.array([1.0, 2.0])).tolist())"
    cold, warm = project.run(script), project.run(script)
    assert cold["h"] == warm["h"] == [[48.0, 24.0], [24.0, 4.0]]
    assert (warm["compiled"], warm["lowered"]) == (0, 0)


@adjoin.custom_jvp
def softplus(x):
    return math.log(1 + math.exp(x))


@softplus.defjvp
def _(primals, tangents):
    return softplus(primals[0]), tangents[0] / (1 + math.exp(-primals[0]))


@adjoin.custom_vjp
def squares(x):
    y = x.copy()
    for i in range(len(y)):
        y[i] *= y[i]
    return y


def _doubling(x, cotangent):
    """Twice the truth, so that it shows where it is used."""
    out = np.zeros(len(x))
    for i in range(len(x)):
        out[i] = 4 * x[i] * cotangent[i]
    return (out,)


squares.defvjp(lambda x: (squares(x), x), _doubling)


def test_custom_rules_serve_second_derivatives_and_batches():
    assert_close([grad(grad(softplus))(0.0), hessian(softplus)(0.0)], [0.25, 0.25])
    x = rand(10)
    assert_close(hessian(lambda x: squares(x)[1] * adjoin.stop_gradient(x)[0])(x)[1, 1], 4 * x[0])
    assert_close(adjoin.jacobian(lambda x: squares(x)[:3])(x), 4 * np.diag(x)[:3])
    slopes = adjoin.jacobian(lambda x: (softplus(x[0]), softplus(x[0] * x[1])))(np.array([0.0, 2]))
    assert_close(slopes, (np.array([0.5, 0]), np.array([1.0, 0])))


@adjoin.custom_vjp
def clipped(x):
    return x


def _clip(_, cotangent):
    while abs(cotangent) > 1:
        cotangent /= 2
    return (cotangent,)


clipped.defvjp(lambda x: (x, None), _clip)


def test_a_rule_that_branches_on_its_cotangent_has_a_jacobian_but_no_batch():
    def pair(x):
        return 3 * clipped(x[0]), clipped(x[1])

    assert_close(adjoin.jacobian(pair)(np.ones(9)), (0.75 * np.eye(9)[0], np.eye(9)[1]))
    batch = adjoin.BatchDuplicated(np.ones(2), tuple(np.zeros((2, 2))))
    with pytest.raises(adjoin.UnsupportedError, match=r"(?s)one at a time.*while abs"):
        adjoin.autodiff(adjoin.Reverse, lambda x: pair(x)[0], batch)


def test_a_parallel_loop_has_a_hessian():
    def cubes(x):
        total = 0.0
        for i in adjoin.prange(len(x)):
            total += x[i] ** 3
        return total

    def slopes(x):
        total = 0.0
        for i in adjoin.prange(len(x)):
            total += grad(running_product)(x)[i]
        return total

    x = rand(3)
    assert_close(hessian(cubes)(x), np.diag(6 * x))
    assert_close(grad(slopes)(x), second_differences(running_product, x).sum(axis=0), 1e-6)


@pytest.mark.parametrize(
    "length",
    [
        lambda x: math.hypot(x[0], x[1], x[2]),
        lambda x: math.hypot(x[0], x[2] + x[1]),
        lambda x: math.dist(x, (0, 0.0, 0)),
    ],
)
def test_a_length_has_a_hessian_where_coordinates_are_zero(length):
    for x in np.array([[0.0, 0, 2], [0, -2, 0], [2, 0, 0], [0, 1, -2]]):
        assert_close(hessian(length)(x), second_differences(length, x), 1e-6)


@adjoin.custom_vjp
def root(a):
    """By bisection, whose own derivative is zero."""
    low, high = 0.0, 8.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if middle * middle < a else (low, middle)
    return low


root.defvjp(lambda a: (root(a), root(a)), lambda y, g: (g / (2 * y),))


def test_second_derivatives_take_a_reverse_rule_at_both_orders():
    def loss(x, scale, pick):
        return scale * pick(x[0] * x[1]) * x[2] ** 2, 7

    x, v = np.array([2.0, 3.0, 0.5]), rand(3)
    for transform in (
        lambda pick: hessian(loss, (0, 1), has_aux=True)(x, 1.5, pick),
        lambda pick: hvp(loss, (x, 1.5, pick), (v, 2.0, None), has_aux=True),
        lambda pick: hvp(loss, (x, 1.5, pick), (v, None, None), has_aux=True),
    ):
        assert_close(transform(root), transform(math.sqrt))


def test_second_derivatives_by_a_reverse_rule_keep_sharing_and_structure():
    def shared(a, b, pick):
        return pick(a[1] * b[0]) * b[1] ** 2

    def nested(p, pick):
        p["w"][0] *= p["k"]
        return pick(p["w"][0] * p["w"][1]) ** p["n"]

    def model():
        return {"w": [2.0, 3.0], "k": 0.5, "n": 3}

    x, v = np.array([2.0, 3.0, 0.5]), rand(3)
    along = {"w": [1.0, -2.0], "k": 0.25, "n": None}
    for transform in (
        lambda pick: hessian(shared, (0, 1))(x[:2], x[1:], pick),
        lambda pick: hvp(shared, (x, x, pick), (v, v, None)),
        lambda pick: hvp(shared, (x[:2], x[1:], pick), (v[:2], v[1:], None)),
        lambda pick: hessian(nested)(model(), pick),
        lambda pick: hvp(nested, (model(), pick), (along, None)),
    ):
        assert_close(transform(root), transform(math.sqrt))
    with pytest.raises(ValueError, match="two values to memory that appears twice"):
        hvp(shared, (x, x, root), (v, -v, None))


def test_a_batch_through_a_rule_for_a_list_is_refused_at_a_line():
    @adjoin.custom_vjp
    def product(pair):
        return pair[0] * pair[1]

    product.defvjp(
        lambda pair: (product(pair), pair), lambda pair, g: ([g * pair[1], g * pair[0]],)
    )
    batch = adjoin.BatchDuplicated(np.ones(2), tuple(np.zeros((2, 2))))
    with pytest.raises(adjoin.UnsupportedError, match=r"(?s)one at a time.*test_higher_order"):
        adjoin.autodiff(adjoin.Reverse, lambda x: product([x[0], x[1]]), batch)
