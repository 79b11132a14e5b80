import numpy as np
import pytest
import tenfold
from helpers import eventually, refused
from numpy.testing import assert_allclose, assert_array_equal

A = np.random.default_rng(4).standard_normal((30, 4))


def test_steps_use_earlier_results(client):
    out = client.zeros(4, "float64")
    with client.batch() as batch:
        x = batch.use(A)
        spread = x.amax(dim=0, minus=x.mean(dim=0), abs=True, fetch=True)
        _, indices = x[5:].max(dim=0)
        total = x.sum(dim=0, out=out).sum(fetch=True)
        gradient = x.gradient("mean", dim=0)
        merged = batch.finish([x[:7].state("var", 0), x[7:].state("var", 0)], fetch=True)
        for misuse in (bool, list, np.asarray, lambda step: step == 0):
            with pytest.raises(TypeError, match="result"):
                misuse(x)
        with refused("has not run", "FAILED_PRECONDITION"):
            spread.result()
    assert_allclose(spread.result(), np.abs(A - A.mean(0)).max(0))
    assert_array_equal(indices.result(), A[5:].argmax(0))
    assert_allclose(total.result(), A.sum())
    assert_allclose(out, A.sum(0))
    assert_allclose(gradient.result(), np.full_like(A, 1 / 30))
    assert_allclose(merged.result()["var"], A.var(0, ddof=1))
    with refused("already run", "FAILED_PRECONDITION"):
        x.sum()


def test_a_batch_takes_and_gives_arrays_larger_than_a_message(client):
    large = np.arange(1 << 20, dtype=np.float64)
    with client.batch() as batch:
        same = batch.use(large)[None].sum(dim=0, fetch=True)
    assert_array_equal(same.result(), large)


def test_a_batch_leaves_only_what_is_held(server):
    client = tenfold.connect()
    with refused("step 2"), client.batch() as batch:
        batch.use(A).sum(dim=0).sum(dim=5)
    with client.batch() as batch:
        total = batch.use(A).sum(dim=0).sum()
    eventually(lambda: client.info().handles == 1)
    assert_allclose(total.result(), A.sum())


def test_states_merge_across_pieces_and_servers(client):
    ops, starts = ["var_mean", "max"], [0, 11]
    pieces = [client.upload(A[:11]), client.upload(A[11:])]
    places = [tenfold.Piece(A.shape, (start, 0)) for start in starts]
    states = [x.state(ops, dim=0, piece=place) for x, place in zip(pieces, places, strict=True)]
    with tenfold.local() as other:
        found = other.finish([state.numpy() for state in states], fetch=True)
    assert_allclose(found["var_mean"].var, A.var(0, ddof=1))
    assert_array_equal(found["max"].indices, A.argmax(0))

    grads = [np.ones(4), None, None, None]
    gradient = pieces[1].gradient(ops, 0, grads=grads, state=client.merge(states), piece=places[1])
    assert_allclose(gradient, (2 * (A - A.mean(0)) / 29)[11:])
