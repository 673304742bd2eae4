"""Indexing, views, allocation, and arrays of every layout."""

import itertools

import numpy as np
import pytest
from oracle import (
    assert_close,
    assert_differentiates,
    assert_fails_at,
    assert_like_python,
    differences,
    rand,
)

import adjoin


def test_slices_follow_python():
    def sliced(x, start, stop, step):
        return x[start:stop:step], x[start:], x[:stop], x[::step], x[start:stop:-1]

    for start, stop, step in itertools.product((-9, -2, 0, 3, 9), (-9, -1, 4, 9), (-2, 0, 1, 3)):
        assert_like_python(sliced, rand(6), start, stop, step)


def test_writes_through_views_reach_the_array():
    def views(a):
        row, column = a[1], a[:, 2]
        row[2] *= a[0][1]
        column[0] += row[-1]
        inner = a[1:, ::-1].T
        inner[0, 0] = inner[1, 1] * column[1]
        total = 0.0
        for line in a[..., 1:]:
            total += line[0] * line[-1] * len(line)
        return total

    assert_differentiates(views, rand(3, 4))


def test_slices_are_filled_and_copied():
    def assign(a, x):
        a[0] = x[0]
        a[1:, 1] = x[:2]
        x[1:] = x[:-1]
        a[2] = x
        a[:2, ::2] = (x[1], 2.0)
        x.fill(a[1, 1])
        return a[0, 0] * a[0, 1] + a[1, 1] * a[2, 2] * x[2]

    assert_differentiates(assign, rand(3, 3), rand(3))
    assert_like_python(assign, rand(3, 3), rand(4))


def test_allocation():
    def allocate(x, n):
        return (
            *(np.zeros(n), np.zeros((n, 2), dtype=x.dtype), np.zeros([2, n], int), np.zeros(())),
            *(np.ones(n, np.float32), np.full((2, n), x[0, 0]), np.full(n, 3), np.eye(n)),
            *(np.zeros_like(x), np.ones_like(x, dtype=bool), np.full_like(x, 2.5), x.copy()),
            *(np.array([x[0, 0], 1]), np.array([[1, 2], [3, n]]), np.array([v for v in x[0]])),
            *(x.astype(np.float32), np.empty_like(x).shape, np.zeros(n, "uint8"), np.asarray(x)),
            *(x.size, x.ndim, x.dtype == np.float32, np.zeros((n, 2), order="F").T),
        )

    for x in (rand(2, 3), np.asfortranarray(rand(2, 3, dtype=np.float32))):
        for n in (2, 0, -1):
            assert_like_python(allocate, x, n)


def weighted(a):
    total = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            total += (i + 2 * j + 1) * a[i, j] ** 2
    return total


@pytest.mark.parametrize(
    "a",
    [
        np.asfortranarray(rand(3, 4)),
        rand(6, 8)[::-2, 1::2],
        rand(3, 1),
        rand(4, 3).T[:1],
        np.broadcast_to(rand(4), (3, 4)),
        np.zeros((0, 4)),
    ],
)
def test_a_gradient_is_indexed_like_its_argument(a):
    assert_close(adjoin.grad(weighted)(a), differences(weighted, a)[0], 1e-7)


def test_arrays_with_no_axes():
    def scale(s, x):
        s[()] = s * x[0]
        return s[()] * float(s) + s.item()

    assert_differentiates(scale, np.array(0.7), rand(2))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_integer_arrays_index_and_count(dtype):
    def gather(x, index, mask, counts):
        total = 0.0
        for k in range(len(index)):
            counts[index[k]] += 1
            if mask[k]:
                total += x[index[k]] * counts[index[k]]
        return total

    index, mask = np.array([2, 0, 2], dtype), np.array([True, False, True])
    assert_like_python(gather, rand(3), index, mask, np.zeros(3, dtype))
    gradient = adjoin.grad(gather)(rand(3), index, mask, np.zeros(3, dtype))
    assert_close(gradient, np.array([0.0, 0.0, 3.0]))


def test_a_stored_number_takes_the_dtype():
    def store(a, value):
        a[0] = value

    for dtype, value in itertools.product((np.int8, bool, np.float32), (2.7, np.nan, 300, -3)):
        assert_like_python(store, np.zeros(1, dtype), value)


def test_a_read_only_array_is_never_written():
    def maybe_write(x, write):
        if write:
            x[1:][0] = 0.0  # fails
        return x[1] ** 2

    x = np.array([1.0, 2.0])
    x.flags.writeable = False
    gradient = adjoin.grad(maybe_write)
    assert_close(gradient(x, False), np.array([0.0, 4.0]))
    assert_fails_at(ValueError, maybe_write, lambda: gradient(x, True), "read-only")
    assert x[1] == 2.0


def test_bad_indices():
    for i in (-4, -3, 2, 3):
        assert_like_python(lambda a, i: (a[i, 0], a[i][1], a[0, i]), rand(3, 3), i)
    assert_like_python(lambda a: a[0.0], rand(3))
    assert_like_python(lambda a: a[0, 0], rand(3))
    assert_like_python(lambda a: a[0][0], rand(3))


def test_a_returned_array_keeps_its_identity_and_its_memory():
    def results(x):
        made = x.copy()
        return x, x[1:], made, made, made[::-1]

    x = rand(3)
    same, tail, made, again, backward = adjoin.jit(results)(x)
    assert same is x
    assert again is made
    assert np.shares_memory(tail, x)
    del x, same, made, again
    litter = [np.full(3, np.nan) for _ in range(50)]
    assert_close((tail, backward), (rand(3)[1:], rand(3)[::-1]))


def test_views_that_overlap_share_one_total_gradient():
    def shift(a, b):
        for i in range(len(a)):
            a[i] *= b[i]
        return a[0] * b[-1] + a[-1]

    x = rand(4)
    (want,) = differences(lambda x: shift(x[1:], x[:-1]), x)
    assert_close(adjoin.grad(shift, (0, 1))(x[1:], x[:-1]), (want[1:], want[:-1]), 1e-7)


def test_columns_of_one_matrix_do_not_overlap():
    def mix(a, b):
        a[0] *= b[1]
        return a[0] * b[0]

    m = rand(2, 2)
    want = differences(mix, m[:, 0], m[:, 1])
    assert_close(adjoin.grad(mix)(*m.copy().T), want[0], 1e-7)
    assert_close(adjoin.grad(mix, (0, 1))(*m.T), want, 1e-7)


def test_gradients_are_aligned_and_never_reused_while_they_live():
    gradient = adjoin.grad(lambda x: x[0] * x[-1])
    first = gradient(np.full(20_000, 2.0))
    gradient(np.full(20_000, 3.0))
    third = gradient(np.full(20_000, 4.0))
    assert (first.sum(), third.sum()) == (4.0, 8.0)
    assert first.ctypes.data % 64 == third.ctypes.data % 64 == 0


@pytest.mark.parametrize("dtype", [np.float16, complex])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(adjoin.AdjoinError, match="float"):
        adjoin.grad(lambda x: x[0])(np.ones(2, dtype))
    with pytest.raises(adjoin.UnsupportedError, match="dtype"):
        adjoin.grad(lambda s, x: s * x[0])(1.0, np.ones(2, dtype))


def test_evenly_spaced_values():
    def spaced(x, n):
        return (
            np.linspace(x, 2.0, n),
            np.linspace(0, 1, n, False),
            np.arange(n),
            np.arange(x, n, 0.5),
        )

    for n in (0, 1, 5):
        assert_like_python(spaced, 0.25, n)
    assert_like_python(
        lambda x: (np.finfo(x.dtype).eps, x.dtype.type(2)), rand(1, dtype=np.float32)
    )
