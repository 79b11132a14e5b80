import pickle

import numpy as np
import pytest
import tenfold
from helpers import refused
from numpy.testing import assert_allclose, assert_array_equal
from tenfold import _proto

A = np.random.default_rng(2).standard_normal((4, 3, 5))


@pytest.fixture
def x(client):
    return client.upload(A)


def test_every_op_of_the_server_is_a_method(client, x):
    ops = client._connection.call("GetServerInfo", _proto.GetServerInfoRequest(), None).ops
    assert len(ops) >= 28
    for op in ops:
        given = {"k": 2} if op == "kthvalue" else {"q": [0.3]} if "quantile" in op else {}
        given |= {"bins": 9} if op.startswith("approx") else {}
        name, dim = op.removesuffix("_value"), None if op.endswith("_value") else 1
        direct = getattr(x, name)(dim=dim, **given)
        listed = x.reduce([op], dim=dim, fetch=True, **given)[op]
        pairs = (
            zip(direct, listed, strict=True) if isinstance(direct, tuple) else [(direct, listed)]
        )
        for one, other in pairs:
            assert_array_equal(np.asarray(one), other)


def test_methods_take_pytorchs_arguments(x):
    assert_allclose(x.var(dim=(0, 2), keepdim=True), A.var((0, 2), ddof=1, keepdims=True))
    assert_allclose(x.std(1, False, True), A.std(1, keepdims=True))
    assert_allclose(x.var(False), A.var())
    assert_allclose(x.var_mean(np.int64(-1), correction=2).var, A.var(-1, ddof=2))
    assert_allclose(x.norm(1, [1]), np.abs(A).sum(1))
    assert_allclose(x.norm("fro"), np.sqrt((A * A).sum()))
    assert x.max() == A.max() and x.aminmax().min == A.min()
    values, indices = x.min(dim=1)
    assert_array_equal(values, A.min(1))
    assert_array_equal(indices, A.argmin(1))


def test_order_statistics(x):
    assert_array_equal(x.median(dim=1).values, np.median(A, 1))
    assert_array_equal(x.kthvalue(2).indices, A.argsort(-1)[..., 1])
    assert_allclose(x.quantile([0.5, 0.99], dim=(0, 2)), np.quantile(A, [0.5, 0.99], (0, 2)))
    assert (x.quantile(0.5).shape, x.quantile([0.5]).shape, x.mode().values.shape) == (
        (),
        (1,),
        (4, 3),
    )
    assert x.median() == x.quantile(0.5, interpolation="lower")


def test_single_numbers_compare_by_value(client, x):
    assert x.sum() == x.sum() and x.amin() < x.amax() and client.upload(np.float32(0.1)) == 0.1
    assert x != None  # noqa: E711


def test_a_list_of_ops_shares_its_parameters(x):
    found = x.reduce(["mean", "var", "max", "norm", tenfold.Op("norm", p=1)], 0, correction=0)
    assert list(found) == ["mean", "var", "max", "norm", "norm_2"]
    assert_allclose(found["var"], A.var(0))
    assert_array_equal(found["max"].indices, A.argmax(0))
    assert_allclose(found["norm_2"], np.abs(A).sum(0))


def test_operands_may_be_tensors_arrays_or_numbers(client, x):
    weights, mask = np.arange(1.0, 6.0), A > -0.5
    found = x.mean(dim=2, where=client.upload(mask), weights=weights, minus=0.25, abs=True)
    assert_allclose(found, np.average(np.abs(A - 0.25), 2, weights * mask))


def test_fetch_gives_arrays_of_any_size(client, x):
    small = x.sum(dim=0, dtype="float32", fetch=True)
    assert isinstance(small, np.ndarray) and small.dtype == np.float32 and small.flags.writeable
    large = client.upload(np.float64(2)).expand(3, 1 << 19).max(dim=0, fetch=True)
    assert_array_equal(large.values, np.full(1 << 19, 2.0))
    assert x[:0].sum(dim=1, fetch=True).shape == (0, 5)


def test_out_changes_only_its_view(client, x):
    table = client.zeros((3, 4), "float64")
    column = table[:, 1]
    assert x.sum(dim=(0, 2), out=column) is column
    assert_allclose(table, np.outer(A.sum((0, 2)), [0, 1, 0, 0]))


KEYS = np.s_[1], np.s_[::2, 1], np.s_[..., -2:], np.s_[None, 1:9, ..., None, 0], np.s_[3:1], ()


@pytest.mark.parametrize("key", KEYS)
def test_indexing_is_numpys(x, key):
    assert x[key].shape == A[key].shape
    assert_array_equal(x[key], A[key])


def test_other_views(x):
    assert_array_equal(x.permute(2, 0, 1), A.transpose(2, 0, 1))
    assert_array_equal(x.expand((2, -1, 3, 5)), [A, A])
    assert_array_equal(x.reshape(-1, 5), A.reshape(-1, 5))
    assert_array_equal(x[1].as_strided([2], [6]), [A[1, 0, 0], A[1, 1, 1]])
    assert [row.shape for row in x] == [(3, 5)] * 4


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: x.sum(dim=()), "pass None"),
        (lambda x: x.sum(dim=3), "out of range"),
        (lambda x: x.sum(dim=1.0), "dim takes"),
        (lambda x: x.sum(True), "dim takes"),
        (lambda x: x.sum(dim=2**70), "dim takes"),
        (lambda x: x.sum(dtype="complex64"), "complex64"),
        (lambda x: x.sum(correction=0), "takes no correction"),
        (lambda x: x.sum(out=np.zeros(())), "on the server"),
        (lambda x: x.var(unbiased=True, correction=1), "not both"),
        (lambda x: x.norm("nuc"), "takes a number"),
        (lambda x: x.reduce(["medium"]), "unknown op"),
        (lambda x: x.sum(0, np.float64), "keepdim takes a bool"),
        (lambda x: x == x, "single numbers"),
        (lambda x: x.quantile([]), "values of q"),
        (lambda x: x.state("median"), "no partial state"),
        (lambda x: x[4], "out of range"),
        (lambda x: x[0, 0, 0, 0], "too many"),
        (lambda x: x[..., 0, ...], "one ellipsis"),
        (lambda x: x[::-1], "positive"),
        (lambda x: x[A > 0], "where="),
        (lambda x: x[True], "integers"),
        (lambda x: x[(None,) * 30], "32"),
        (lambda x: x.to("cuda:0"), "no device 'cuda:0', only cpu"),
        (lambda x: float(x), "single number"),
        (lambda x: x.client.get("\udc80"), "Unicode"),
    ],
)
def test_bad_arguments_name_their_cause(x, call, cause):
    with refused(cause):
        call(x)


def test_a_misspelt_keyword_is_not_ignored(x):
    with pytest.raises(TypeError, match="takes dim"):
        x.sum(axis=0)


def test_repr_shows_small_tensors(client):
    x = client.upload([1, 2])
    assert repr(x) == "Tensor([1, 2], shape=(2,), dtype=int64, device=cpu)"
    assert repr(x.expand(99, 2)) == "Tensor(shape=(99, 2), dtype=int64, device=cpu)"
    assert f"{x.sum():.1f}" == "3.0"
    x.release()
    assert "<NOT_FOUND>" in repr(x)


def test_errors_cross_processes_and_tensors_do_not(x):
    with pytest.raises(tenfold.Error) as caught:
        x.sum(9)
    assert pickle.loads(pickle.dumps(caught.value)).code == caught.value.code
    with pytest.raises(TypeError, match="by name"):
        pickle.dumps(x)


def test_a_vector_of_weights_that_would_cancel_is_refused(client):
    a, weights = np.arange(9.0).reshape(3, 3), np.array([1, 2, 3])
    x = client.upload(a)
    for op in ("mean", "nanvar", "std_mean", "rms"):
        with refused(rf"cancel in {op}; .* \[3, 1\] to weigh along dim 0, or \[1, 3\]"):
            x.reduce(["sum", op], dim=0, weights=weights)
    with refused("would cancel"):
        x.gradient("mean", dim=0, weights=weights)
    assert x.mean(dim=0, weights=weights[:, None]).tolist() == [4, 5, 6]
    assert x.mean(dim=0, weights=weights[None]).tolist() == [3, 4, 5]
    assert x.sum(dim=0, weights=weights).tolist() == [9, 24, 45]
    assert x[:2].mean(dim=0, weights=weights).tolist() == [1.5, 2.5, 3.5]
    # A batch may have any length.
    state = x.state("mean", dim=0, weights=weights)
    assert client.finish([state])["mean"].tolist() == [3, 4, 5]
    assert x.mean(dim=0, weights=weights, piece=((9, 3), (0, 0))).tolist() == [3, 4, 5]
