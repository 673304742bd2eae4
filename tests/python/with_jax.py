"""The tests that test_jax.py runs in a process of their own."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import adjoin

jax.config.update("jax_enable_x64", True)


def energy(x, scale):
    total = 0.0
    for i in range(len(x)):
        x[i] *= scale  # JAX's array must not see this.
        total += math.sin(x[i])
    return total


def gather(data, index, *, power):
    out = np.empty(len(index), data["x"].dtype)
    for i in range(len(index)):
        out[i] = data["x"][index[i]] ** power / data["d"]
    return {"out": out, "count": len(index), "nothing": None}


def same(got, want):
    def check(a, b):
        assert a.dtype == b.dtype
        np.testing.assert_allclose(a, b, rtol=1e-5 if a.dtype == np.float32 else 1e-12)

    jax.tree.map(check, got, want)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "transform",
    [
        lambda f: f,
        jax.jit,
        lambda f: jax.grad(f, (0, 1)),
        lambda f: jax.jit(jax.value_and_grad(lambda x, s: f(2 * x, s) ** 2, 1)),
        lambda f: jax.grad(jax.jit(f)),
        lambda f: lambda x, s: jax.vmap(jax.grad(f), (0, None))(jnp.stack([x, -x]), s),
    ],
)
def test_a_scalar_function(transform, dtype):
    args = jnp.array([0.3, 0.5, 0.9], dtype), jnp.array(0.7, dtype)
    want = transform(lambda x, scale: jnp.sum(jnp.sin(x * scale)))(*args)
    same(transform(adjoin.jax.function(energy))(*args), want)


def test_structures_integers_and_array_results():
    data, index = {"x": jnp.array([1.0, 2.0, 3.0]), "d": 2.0}, jnp.array([2, 0, 2, 1])
    ours = adjoin.jax.function(gather)
    got = jax.jit(jax.jacrev(lambda data, index: ours(data, index, power=3)["out"]))(data, index)
    same(got, jax.jacrev(lambda data: data["x"][index] ** 3 / data["d"])(data))
    assert jax.jit(lambda data: ours(data, index, power=1)["count"])(data) == 4


def test_the_shape_can_be_given_where_a_trial_would_fail():
    def inverse(x):
        return np.array([1.0 / float(x[0] - x[1])])

    x = jnp.array([3.0, 1.0])
    with pytest.raises(adjoin.AdjoinError, match="result_like"):
        jax.jit(adjoin.jax.function(inverse))(x)
    shaped = adjoin.jax.function(inverse, result_like=lambda x: x[:1])
    same(jax.grad(lambda x: shaped(x)[0])(x), jnp.array([-0.25, 0.25]))


def test_jax_arrays_are_arguments_of_the_transforms():
    same(adjoin.grad(lambda x: x[0] * x[1])(jnp.array([2.0, 3.0])), np.array([3.0, 2.0]))
