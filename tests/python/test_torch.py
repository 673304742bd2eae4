"""adjoin.torch.function, beside PyTorch's own checks. PyTorch is too large to install for this."""

import math

import numpy as np
import pytest

import adjoin

torch = pytest.importorskip("torch", reason="PyTorch is not installed: pip install torch")


def scatter(x, weights, targets, *, scale=1.0):
    out = np.zeros(3, x.dtype)
    for i in range(len(x)):
        out[targets[i]] += math.sin(x[i]) * weights["w"][i] * scale
    return out, {"first": x[0] * weights["b"], "count": len(x), "same": x}


def inputs(dtype=torch.float64):
    make = torch.Generator().manual_seed(0)
    shapes = (4,), (4,), ()
    return [torch.rand(each, dtype=dtype, generator=make).requires_grad_() for each in shapes]


def ours(x, w, b):
    targets = torch.tensor([0, 2, 0, 1])
    out, rest = adjoin.torch.function(scatter)(x, {"w": w, "b": b}, targets, scale=2.0)
    assert rest["count"] == 4 and not rest["count"].requires_grad
    return out, rest["first"], rest["same"]


def theirs(x, w, b):
    terms = 2.0 * torch.sin(x) * w
    return x.new_zeros(3).index_add(0, torch.tensor([0, 2, 0, 1]), terms), x[0] * b, x


def test_it_passes_gradcheck():
    assert torch.autograd.gradcheck(ours, inputs())
    x, w, b = inputs()
    assert torch.autograd.gradcheck(ours, (x.detach(), w, b.detach()))
    assert torch.autograd.gradcheck(lambda x: ours(x, x, x[1]), (x,))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_graph_can_be_retained_and_the_inputs_overwritten(dtype):
    given = inputs(dtype)
    want = torch.autograd.grad(sum(each.square().sum() for each in theirs(*given)), given)
    loss = sum(each.square().sum() for each in ours(*given))
    with torch.no_grad():
        given[0].zero_()
    loss.backward(retain_graph=True)
    loss.backward()
    torch.testing.assert_close([each.grad for each in given], [2 * each for each in want])


def test_a_spent_graph_and_a_second_order_are_errors():
    x = inputs()[0]
    cube = adjoin.torch.function(lambda x: x[0] ** 3)
    (y := cube(x)).backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    (slope,) = torch.autograd.grad(cube(x), x, create_graph=True)
    with pytest.raises(adjoin.AdjoinError, match="hvp"):
        torch.autograd.grad(slope.sum() + x.sum(), x)


def test_without_gradients_it_is_the_primal():
    with torch.no_grad():
        torch.testing.assert_close(ours(*inputs()), theirs(*inputs()))


def test_tensors_are_arguments_of_the_transforms():
    def double(x):
        x[0] *= 2.0
        return x[0] * x[1]

    x = torch.tensor([1.0, 3.0])
    assert adjoin.grad(double)(x).tolist() == [6.0, 2.0] and x[0] == 2.0
    with pytest.raises(TypeError, match=r"adjoin\.torch"):
        adjoin.grad(double)(x.requires_grad_())
    with pytest.raises(ValueError, match="read-only"):
        adjoin.torch.function(double)(x)
    with pytest.raises(TypeError, match="float32 or float64"):
        adjoin.torch.function(double)(x.half())


def test_a_tangent_is_never_dropped():
    square, x = adjoin.torch.function(lambda x: x * x), inputs()[0].detach()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(TypeError, match="forward mode"):
        square(torch.autograd.forward_ad.make_dual(x, x))
    with pytest.raises(TypeError, match="loop over the batch"):
        torch.vmap(square)(x)


def test_an_output_may_be_changed_in_place():
    x = inputs()[0]
    adjoin.torch.function(lambda x: np.exp(x))(x).mul_(2).sum().backward()
    torch.testing.assert_close(x.grad, 2 * x.exp())
