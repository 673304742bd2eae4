"""Arrays as they come: any strides, unaligned, byte-swapped, mapped, or behind DLPack."""

import numpy as np
import pytest
from oracle import assert_close, rand

import adjoin


class Tensor:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def unaligned(array):
    made = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    made[...] = array
    return made


def read_only(array):
    array.flags.writeable = False
    return array


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def reversed_strides(array):
    return array[::-1, ::-1].copy()[::-1, ::-1]


WRITABLE = [np.asfortranarray, reversed_strides, unaligned, swapped, Tensor]
WRITABLE.append(lambda a: swapped(np.asfortranarray(a)))


def cubes(data):
    a = data["a"]
    return sum((i + 1) * a[i, j] ** 3 for i in range(a.shape[0]) for j in range(a.shape[1]))


def square(a):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] *= a[i, j]
    return a[1, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("lay_out", [*WRITABLE, read_only, lambda a: read_only(unaligned(a))])
def test_a_gradient_is_indexed_like_its_argument(lay_out, dtype):
    a = rand(2, 3, dtype=dtype)
    want, data = (3 * a**2 * [[1], [2]]).astype(dtype), {"a": lay_out(a.copy())}
    assert_close(adjoin.grad(cubes)(data), {"a": want})
    assert_close(adjoin.vjp(cubes, data)[1](1.0), ({"a": want},))
    assert adjoin.jvp(cubes, (data,), (data,))[1] == pytest.approx(np.sum(a * want), abs=1e-5)


@pytest.mark.parametrize("lay_out", WRITABLE)
def test_writes_reach_the_caller(lay_out):
    a, given = rand(2, 3), lay_out(rand(2, 3))
    assert_close(adjoin.grad(square)(given)[1, 2], 2 * a[1, 2])
    assert_close(np.array(getattr(given, "array", given), float), a * a)
    assert_close(adjoin.hessian(square)(lay_out(rand(2, 3)))[1, 2, 1, 2], np.float64(2))


def test_zero_strides_no_elements_and_no_axes():
    wide = np.broadcast_to(rand(3), (2, 3))
    assert_close(adjoin.grad(cubes)({"a": wide}), {"a": 3 * wide**2 * [[1], [2]]})
    assert_close(adjoin.grad(cubes)({"a": swapped(np.zeros((0, 3)))}), {"a": np.zeros((0, 3))})
    assert_close(adjoin.grad(lambda x: x * x)(swapped(np.array(3.0))), np.array(6.0))


def test_a_tensor_is_not_copied_and_may_be_a_shadow():
    a, shadow = rand(2, 3), np.zeros((2, 3))
    assert np.shares_memory(adjoin.jit(lambda x: x[1])(Tensor(a)), a)
    marked = adjoin.Duplicated(Tensor(a.copy()), Tensor(shadow))
    adjoin.autodiff(adjoin.Reverse, square, adjoin.Active, marked)
    assert shadow[1, 2] == pytest.approx(2 * a[1, 2])
    total, _ = adjoin.grad(lambda x, y: x[0] * y[0], (0, 1))(Tensor(a[0]), a[0])
    assert total[0] == pytest.approx(2 * a[0, 0])


def test_a_mapped_file_is_used_in_place(tmp_path):
    mapped = np.memmap(tmp_path / "data", float, "w+", shape=(2, 3))
    mapped[...] = 3.0
    assert adjoin.grad(square)(mapped)[1, 2] == 6.0
    assert (mapped == 9.0).all()


def test_a_copy_never_hides_that_memory_is_shared():
    def move(a, b):
        a[1] = 5.0
        return b[0]

    x = swapped(rand(3))
    assert adjoin.grad(lambda a, b: a[1] * b[0])(x[:2], x[1:])[1] == x[1]
    with pytest.raises(adjoin.UnsupportedError, match="byte-swapped"):
        adjoin.jit(move)(x[:2], x[1:])
    with pytest.raises(adjoin.UnsupportedError, match="byte-swapped"):
        adjoin.grad(lambda a, b: a[1] * b[0], (0, 1))(x[:2], x[1:])


def test_a_subclass_is_refused_with_what_to_pass():
    with pytest.raises(TypeError, match=r"a MaskedArray.*np\.asarray"):
        adjoin.grad(lambda x: x.sum())(np.ma.array(rand(2)))


def test_a_tensor_that_can_only_be_copied_is_read_but_not_written():
    class Remote:
        def __dlpack__(self, *, copy=None, **options):
            if copy is False:
                raise BufferError("it must be copied")
            return np.array([3.0]).__dlpack__(**options)

    def clear(x):
        x[0] = 0.0

    assert adjoin.grad(lambda x: x[0] ** 2)(Remote()) == [6.0]
    with pytest.raises(ValueError, match="read-only"):
        adjoin.jit(clear)(Remote())


@pytest.mark.parametrize(
    "copied",
    [
        lambda x: np.broadcast_to(x, (2, 3, 3)).ravel(),
        lambda x: np.ascontiguousarray(np.diagonal(x)),
        lambda x: np.lib.stride_tricks.sliding_window_view(x[0], 2).reshape(-1),
    ],
)
def test_a_write_to_a_copy_of_a_read_only_view_is_not_the_programs_error(copied):
    def f(x, copies):
        try:
            u = copied(x).copy() if copies else copied(x)
            u *= 2
        except ValueError:
            return 0.0
        return u.sum()

    x = np.ones((3, 3))
    assert adjoin.grad(f)(x, True).sum() == f(x, False) > 0
    with pytest.raises(adjoin.UnsupportedError, match=r"Write to a `.copy\(\)`"):
        adjoin.grad(f)(x, False)


def test_a_broadcast_whose_size_does_not_fit_is_an_error():
    size = adjoin.jit(lambda x, n: np.broadcast_to(x, (n, n)).size)
    assert size(np.ones(1), 2**20) == 2**40
    with pytest.raises(ValueError, match="too large"):
        size(np.ones(1), 2**40)
