"""NumPy as people write it, and its behaviour at edges."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from oracle import assert_close, assert_differentiates, assert_fails_at, assert_like_python, rand
from scipy.special import logsumexp

import adjoin


def gaussian_process(theta, points, y):
    length, noise = np.exp(theta)
    squares = np.sum((points[:, None] - points) ** 2, axis=-1)
    kernel = np.exp(-0.5 * squares / length**2) + noise * np.eye(len(y))
    factor = np.linalg.cholesky(kernel)
    return y @ scipy.linalg.cho_solve((factor, True), y) + 2 * np.log(np.diag(factor)).sum()


def bar(stiffness):
    matrix = np.zeros((len(stiffness) + 1,) * 2)
    for e, k in enumerate(stiffness):
        matrix[np.ix_([e, e + 1], [e, e + 1])] += k * np.array([[1, -1], [-1, 1]])
    return np.linalg.solve(matrix[1:, 1:], np.r_[np.zeros(len(stiffness) - 1), 1])[-1]


def growing(x):
    table, total = None, 0.0
    for i in range(3):
        table = x if table is None else np.column_stack([table, x * i])
        total += x * i
    return table.sum() * total[np.s_[1:]].sum()


def diagonal_follows_its_matrix(a):
    diagonal = np.diag(a)
    a *= 2
    return diagonal @ diagonal


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (gaussian_process, (rand(2), rand(4, 2), rand(4))),
        (bar, (rand(3, low=1, high=2),)),
        (growing, (rand(3),)),
        (diagonal_follows_its_matrix, (rand(3, 3),)),
    ],
)
def test_programs_have_their_derivatives(function, arguments):
    assert_differentiates(function, *arguments)


@pytest.mark.parametrize("n", [3, 7])
def test_stacks_of_small_and_of_large_matrices(n):
    a, b = rand(2, 1, n, n), rand(3, n, n)
    value, gradient = adjoin.value_and_grad(lambda a, b: np.sum((a @ b) ** 2))(a, b)
    assert_close((value, gradient), (np.sum((a @ b) ** 2), 2 * (a @ b @ b.mT).sum(1)[:, None]))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia"])
def test_a_sparse_gradient_has_the_stored_entries(form):
    matrix = scipy.sparse.diags([1.0, -2.0, 3.0], [-1, 0, 2], shape=(4, 5)).asformat(form)
    x, y = rand(4), rand(5)
    gradients = adjoin.grad(lambda matrix, y, x: x @ (matrix @ y), (0, 1))(matrix, y, x)
    assert_close(gradients[0].toarray(), np.outer(x, y) * (matrix.toarray() != 0))
    assert_close(gradients[1], matrix.T @ x)


def test_constant_sparse_matrices_go_through_the_interpreter():
    def energy(x, a):
        laplacian = scipy.sparse.diags(np.asarray(a.sum(axis=1)).ravel()) - a
        return x @ (laplacian @ a.T) @ x

    a = scipy.sparse.csr_matrix(np.tril(rand(3, 3)))
    dense = (np.diag(a.toarray().sum(1)) - a.toarray()) @ a.toarray().T
    assert_close(adjoin.grad(energy)(rand(3), a), (dense + dense.T) @ rand(3))
    with pytest.raises(adjoin.UnsupportedError, match="two sparse matrices"):
        adjoin.grad(lambda s, a: ((s * a) @ a).sum())(2.0, a)


def test_extremes_pass_nan_on_and_give_a_tie_to_the_first():
    def extremes(a):
        return a.max(), a.max(0), a.min(1), np.nanmax(a)

    for last in (np.nan, np.inf, -np.inf, 0.0):
        assert_like_python(extremes, np.array([[1.0, -np.inf], [last, -np.inf]]))
    gradient = adjoin.grad(lambda a: a.max() + 2 * a.min(0).sum() + 4 * a.max(1).sum())
    assert gradient(np.ones((2, 2))).tolist() == [[7, 2], [4, 0]]


def test_derivatives_at_edges():
    assert adjoin.grad(lambda x: x.prod())(np.array([2.0, 0, 3])).tolist() == [0, 6, 0]
    assert adjoin.grad(lambda x: np.linalg.norm(x))(np.zeros(2)).tolist() == [0, 0]
    singular = np.array([[1.0, 2], [2, 4]])
    assert_close(adjoin.grad(lambda a: np.linalg.det(a))(singular), np.array([[4.0, -2], [-2, 1]]))
    x = np.array([-np.inf, 1000, 1000])
    assert_close(adjoin.grad(lambda x: logsumexp(x))(x), np.array([0, 0.5, 0.5]))


def test_second_derivatives_pass_through_views_and_folds():
    def loss(x):
        m = x.reshape(2, 2)
        return logsumexp(m @ m.T) + np.sort(x)[1] ** 3 + x.max() * np.diag(m).prod()

    x, slope = rand(4), adjoin.grad(loss)
    want = np.array([(slope(x + step) - slope(x - step)) / 2e-6 for step in 1e-6 * np.eye(4)])
    assert_close(adjoin.hessian(loss)(x), want, 1e-7)


def test_an_unused_mismatch_still_fails_at_its_line():
    def mismatched(x, y):
        x + y  # fails
        return x.sum()

    assert_fails_at(ValueError, mismatched, lambda: adjoin.grad(mismatched)(rand(2), rand(3)))


def test_a_function_that_is_not_supported_names_one_that_is():
    with pytest.raises(adjoin.UnsupportedError, match=r"(?s)linalg.svd.*np.linalg.eigh"):
        adjoin.grad(lambda a: np.linalg.svd(a)[1].sum())(rand(2, 2))


SCRIPT = """
import sys, numpy as np, numpy.random, adjoin

def plain(x):
    return np.exp(np.zeros(x.shape)[0] + x[0])

def joined(x):
    return np.r_[x, 1].sum() * np.random.default_rng(0).random()

def parts():
    return sum(".numpy_prelude." in name for name in sys.modules)

adjoin.grad(plain)(np.ones(2))
before = parts()
adjoin.grad(joined)(np.ones(2))
print(before, parts() > 0, adjoin.cache_stats().lowered > 0, "scipy" in sys.modules)
"""


def test_the_prelude_is_loaded_only_to_compile_what_needs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("ADJOIN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("ADJOIN_CACHE", raising=False)
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    assert subprocess.check_output(command, text=True) == "0 True True False\n"
    assert subprocess.check_output(command, text=True) == "0 False False False\n"
