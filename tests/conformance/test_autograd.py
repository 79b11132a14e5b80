"""tenfold.torch inside PyTorch's autograd."""

import runpy
from pathlib import Path

import pytest
import tenfold
import torch
from tenfold.torch import remote
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

DIFFERENTIABLE = """sum mean prod var std var_mean std_mean norm rms logsumexp amax amin aminmax max
    min nansum nanmean nanprod nanvar nanstd nanrms nanmax nanmin median nanmedian mode"""
FIRST_ARGUMENTS = {"kthvalue": [2], "quantile": [[0.9, 0.2]], "nanquantile": [0.4]}


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(2, 3, 4, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("dim", [None, 1, (0, 2)])
@pytest.mark.parametrize("op", [*DIFFERENTIABLE.split(), *FIRST_ARGUMENTS])
def test_gradcheck(client, x, op, dim, keepdim):
    def reduce(t):
        return getattr(remote(t, client), op)(
            *FIRST_ARGUMENTS.get(op, ()), dim=dim, keepdim=keepdim
        )

    assert torch.autograd.gradcheck(reduce, x)


def test_gradcheck_with_several_ops_and_operands(client, x):
    operands = {"where": x > -1, "weights": torch.arange(1.0, 5.0), "minus": 0.5}

    def reduce(t):
        return tuple(remote(t.mT.mT, client).reduce(["rms", "std"], (0, 2), **operands).values())

    assert torch.autograd.gradcheck(reduce, x)


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_softmax_and_log_softmax_from_a_keepdim_sum(client, x, dim, dtype):
    x = x.to(dtype)
    shifted = x - x.amax(dim, keepdim=True).detach()
    total = remote(shifted.exp(), client).sum(dim, keepdim=True)
    grad = torch.randn_like(x)
    for found, expected in [
        (shifted.exp() / total, x.softmax(dim)),
        (shifted - total.log(), x.log_softmax(dim)),
    ]:
        assert_close(found, expected)
        assert_close(
            *(torch.autograd.grad(y, x, grad, retain_graph=True) for y in (found, expected))
        )


def test_a_second_derivative_is_an_error(client, x):
    # The other term would give a second derivative, and hide a missing one.
    y = remote(x, client).var() + x.pow(3).sum()
    (slope,) = torch.autograd.grad(y, x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.grad(slope.sum(), x)


def test_the_input_may_change_in_place_afterwards(client, x):
    def slope(wrap):
        h = 2 * x
        h -= wrap(h).mean(1, keepdim=True)
        total = wrap(h.exp()).sum(2)
        total += 1
        return torch.autograd.grad(total.square().sum(), x)

    assert_close(slope(lambda h: remote(h, client)), slope(lambda h: h))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(client, x, reentrant):
    checkpoint(lambda t: remote(t.sin(), client).var().exp(), x, use_reentrant=reentrant).backward()
    assert_close(x.grad, torch.autograd.grad(x.sin().var().exp(), x)[0])


def test_an_operand_that_wants_a_gradient_is_refused(client, x):
    with pytest.raises(tenfold.Error, match="detach"):
        remote(x.detach(), client).rms(minus=x)


def test_the_server_forgets_a_graph_after_its_backward_pass(server, x):
    client = tenfold.connect()
    loss = remote(x, client).var(dim=1).sum()
    loss.backward(retain_graph=True)
    assert client.info().handles > 0
    loss.backward()
    assert client.info().handles == 0


@pytest.mark.parametrize("name", tenfold._arrays.DTYPE_NAMES.values())
def test_torch_tensors_of_every_dtype_make_the_round_trip(client, name):
    whole = (torch.arange(24).reshape(4, 6) % 5).to(getattr(torch, name))
    for tensor in (whole, whole.T[::2], whole[1, 2], whole[:0], whole[:1].expand(3, 6)):
        back = client.upload(tensor).torch()
        assert back.dtype == tensor.dtype and torch.equal(back.double(), tensor.double())


def test_tensors_without_plain_elements_are_refused(client):
    dense = torch.eye(2)
    masked = torch.masked.masked_tensor(dense, dense > 0)
    for tensor, cause in [
        (dense.to_sparse(), "sparse"),
        (dense.to("meta"), "meta"),
        (masked, "mask"),
    ]:
        with pytest.raises(tenfold.Error, match=cause):
            client.upload(tensor)


def test_the_example_learns():
    losses = runpy.run_path(Path(__file__).parents[2] / "examples/train.py")["main"]()
    assert losses[-1] < losses[0] / 4
