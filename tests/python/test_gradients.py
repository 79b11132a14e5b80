import functools

import numpy as np
import pytest
import tenfold
from helpers import refused
from numpy.testing import assert_allclose

A = np.random.default_rng(3).standard_normal((4, 50))
G = np.arange(4.0)
VAR_SLOPE = 2 * (A - A.mean(1, keepdims=True)) / 49


@pytest.fixture
def x(client):
    return client.upload(A).requires_grad_()


def test_backward_takes_a_tensor_an_array_or_nothing(client, x):
    y = x.var(dim=1)
    assert_allclose(y.backward(), VAR_SLOPE)
    assert_allclose(y.backward(G), VAR_SLOPE * G[:, None])
    assert_allclose(y.backward(client.upload(G)), VAR_SLOPE * G[:, None])


def test_each_result_has_its_own_gradient_and_several_add(x):
    var, mean = x.var_mean(dim=1)
    assert_allclose(mean.backward(), np.full_like(A, 1 / 50))
    assert_allclose(tenfold.backward([mean, var], [np.ones(4), G]), VAR_SLOPE * G[:, None] + 1 / 50)
    assert_allclose(tenfold.backward([mean, var], [None, G]), VAR_SLOPE * G[:, None])
    assert_allclose(tenfold.backward([mean, var]), VAR_SLOPE + 1 / 50)
    assert_allclose(x.gradient(["var", "mean"], 1, grads=[G, None]), VAR_SLOPE * G[:, None])


def test_backward_follows_a_chain_of_reductions(x):
    winner = np.arange(4) == A.var(1).argmax()
    assert_allclose(x.var(dim=1).max(dim=0).values.backward(), VAR_SLOPE * winner[:, None])


def test_backward_refuses_what_it_cannot_differentiate(x):
    for result in (x.detach().sum(), x[0].sum(), x.argmax(), x):
        with refused("requires_grad_", "FAILED_PRECONDITION"):
            result.backward()
    for call in (x.rms, x.detach().rms, functools.partial(x.gradient, "rms")):
        with refused("detach"):
            call(minus=x.mean())
    with refused("one reduction"):
        tenfold.backward([x.sum(), x.mean()])


def test_backward_notices_a_write(client, x):
    y = x.var(dim=1)
    client.zeros((2, 50), "float64").sum(dim=0, out=x[0])
    with refused("written", "FAILED_PRECONDITION"):
        y.backward()


def test_an_overwritten_result_forgets_its_origin(x):
    y = x.var(dim=1)
    x.detach().sum(dim=1, out=y)
    with refused("requires_grad_", "FAILED_PRECONDITION"):
        y.backward()


def test_backward_notices_a_result_written_through_a_view(x):
    y = x.var(dim=1)
    x.detach().sum(dim=1, out=y[:])
    with refused("result has been written", "FAILED_PRECONDITION"):
        y.backward()


def test_backward_notices_a_write_to_its_out(client, x):
    out = client.zeros((), "float64")
    for _ in range(2):
        y = x.var(out=out[()])
        assert y.backward().shape == x.shape
    x.detach().sum(out=out)
    with refused("result has been written", "FAILED_PRECONDITION"):
        y.backward()


@pytest.mark.parametrize("ops", [["logsumexp", "sum"], ["sum", "logsumexp"], ["logsumexp"]])
def test_a_cast_to_an_integer_has_no_gradient(x, ops):
    with refused("a cast to int32 has no gradient"):
        x.gradient(ops, dim=1, dtype="int32")
    with refused("a cast to int32 has no gradient"):
        x.reduce(ops, dim=1, dtype="int32")["logsumexp"].backward()
