import numpy as np
import pytest
from helpers import refused

X = np.round(np.random.default_rng(3).normal(size=(40, 3, 500)), 1)


@pytest.mark.parametrize(
    "options",
    [{}, {"bins": 70}, {"bins": 30, "range": (-1, 2)}, {"bins": [-np.inf, -1, 0, 0, 0.3, 2]}],
)
def test_counts_and_edges_are_numpys(client, options):
    x = client.upload(X)
    counts, edges = x.histogram(**options, fetch=True)
    np.testing.assert_equal((counts, edges), np.histogram(X, **options))
    by_channel = x.histogram(dim=(0, 2), keepdim=True, **options).counts.numpy()
    assert by_channel.shape == (1, 3, 1, len(counts))
    np.testing.assert_equal(by_channel[0, 1, 0], np.histogram(X[:, 1], edges)[0])


def test_stored_states_merge_only_with_equal_edges(client):
    ops, edges = ["histogram", "mean", "approx_quantile"], np.linspace(-5, 5, 1001)
    states = [client.upload(part).state(ops, bins=edges, q=[0.9]).numpy() for part in X]
    results = client.finish(states, fetch=True)
    np.testing.assert_equal(results["histogram"], np.histogram(X, edges))
    assert results["mean"] == pytest.approx(X.mean())
    assert results["approx_quantile"] == pytest.approx([np.quantile(X, 0.9)], abs=0.01)
    edges[5] += 0.001
    with refused("other edges"):
        client.merge([states[0], client.upload(X).state(ops, bins=edges, q=[0.9])])
    states[0][-1] = 255
    with refused("damaged"):
        client.finish(states)


def test_other_ops_keep_their_gradients_beside_a_histogram(client):
    x = client.upload(X).requires_grad_()
    results = x.reduce(["histogram", "var"], dim=0)
    np.testing.assert_array_equal(results["var"].backward(), x.var(dim=0).backward())
    with refused("takes no gradient"):
        results["histogram"].edges.backward()


def test_bad_bins_are_refused(client):
    x = client.upload(X)
    for cause, options in {
        "from 1 to 65536, not 0": {"bins": 0},
        "must not decrease": {"bins": [1, 0]},
        "or be NaN": {"bins": [0, np.nan]},
        "2 to 65537 edges": {"bins": [1]},
        "edges, or bins and a range": {"bins": [0, 1], "range": (0, 1)},
        "the smaller first": {"range": (1, 0)},
        "takes numbers": {"bins": "auto"},
        "no weights": {"weights": 1.0},
    }.items():
        with refused(cause):
            x.histogram(**options)
    with refused("only for given edges"):
        x.state("histogram")
    with refused("more than 2\\^46"):
        x[0, 0, :1].expand(1 << 40, 1).approx_quantile(0.5, dim=1, bins=1000)
