"""Three workers, each with a server too small for the array. TENFOLD_TEST_SCALE enlarges both."""

import collections
import gc
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import dask.array as da
import distributed
import ml_dtypes
import numpy as np
import pytest
import tenfold
import tenfold.dask
import xarray as xr
import zarr
from tenfold import _proto
from tenfold.dask import _worker

SCALE = int(os.environ.get("TENFOLD_TEST_SCALE", 1))
SHAPE, CHUNKS = (1501 * SCALE, 61, 70), (400 * SCALE, 25, 50)
LIMIT = SCALE * 24 << 20
NEVER_STOLEN = frozenset(distributed.stealing.fast_tasks)


def start(**options):
    settings = {"n_workers": 3, "threads_per_worker": 1, "dashboard_address": None} | options
    # Even without a dashboard it serves HTTP, by default on every address.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.Client(host="127.0.0.1", scheduler_kwargs=scheduler, **settings)


def on_servers(cluster, field):
    return cluster.run(lambda dask_worker: getattr(_worker.server(dask_worker).info(), field))


def handles(cluster):
    return sum(on_servers(cluster, "handles").values())


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        gc.collect()
        time.sleep(0.05)


def bytes_moved(cluster):
    return sum(cluster.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """With many ties, and NaN in one corner."""
    random = np.random.default_rng(1)
    values = np.round(1 + 0.02 * random.standard_normal(SHAPE, np.float32), 2)
    values[::7, :2, :3] = np.nan
    path = tmp_path_factory.mktemp("zarr") / "x.zarr"
    zarr.create_array(path, data=values, chunks=CHUNKS)
    assert values.nbytes > LIMIT
    return da.from_zarr(path)


@pytest.fixture(scope="module")
def single(client, source):
    return client.upload(source.compute(scheduler="sync"))


@pytest.fixture(scope="module")
def cluster():
    with start() as cluster:
        cluster.register_plugin(tenfold.dask.Plugin(memory_limit=LIMIT))
        yield cluster


@pytest.fixture
def x(cluster, source):
    eventually(lambda: handles(cluster) == 0)
    return tenfold.dask.persist(source, cluster)


def parameters(op):
    given = {"k": 3} if op == "kthvalue" else {"q": [0.2, 0.9]} if "quantile" in op else {}
    return given | ({"bins": 50} if op in ("histogram", "approx_quantile") else {})


def assert_same(found, expected, exact=False):
    """Both are within 2 ulp of the truth, and the data has no cancellation."""
    pairs = zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
    for ours, theirs in pairs:
        assert (ours.shape, np.dtype(ours.dtype)) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(
            np.asarray(ours), theirs, rtol=0 if exact else 2**-21, strict=True
        )


ORDER = ("median", "kthvalue", "mode", "quantile", "nanmedian", "nanquantile")


def test_every_op_and_gradient_is_the_single_servers(client, x, single):
    ops = client._connection.call("GetServerInfo", _proto.GetServerInfoRequest(), None).ops
    for op in ops:
        orders = op.startswith(ORDER)
        for dim, keepdim in [(1, True)] if orders else [((0, -1), False), (None, True)]:
            arguments = {"dim": dim, "keepdim": keepdim, **parameters(op)}
            expected = single.reduce(op, **arguments, fetch=True)[op]
            assert_same(
                x.reduce(op, **arguments)[op], expected, exact=orders or "max" in op or "min" in op
            )
            first = expected[0] if isinstance(expected, tuple) else expected
            if first.dtype != np.float32 or dim is None:
                continue
            expected = single.gradient(op, **arguments).numpy()
            bound = 2**-19 * np.nanmax(abs(expected))
            np.testing.assert_allclose(
                x.gradient(op, **arguments).numpy(), expected, 0, bound, err_msg=op
            )
            eventually(lambda: handles(x._client) == 24)


def test_operands_and_incoming_gradients_of_any_chunking(x, single, source):
    random = np.random.default_rng(2)
    weights, mask = random.random((61, 1)), random.random(SHAPE[1:]) < 0.7
    ours = {"weights": weights, "where": da.from_array(mask, chunks=13), "minus": 0.5}
    theirs = ours | {"where": mask}
    ops = ["nanmean", "nanvar"]
    found, expected = (
        x.reduce(ops, (1, 2), **ours),
        single.reduce(ops, (1, 2), fetch=True, **theirs),
    )
    assert_same(tuple(found.values()), tuple(expected.values()))
    assert x.nanmax(minus=x, abs=True, fetch=True) == 0

    grad = random.random(SHAPE[0], np.float32)
    found = x.gradient(ops, (1, 2), grads=[da.from_array(grad, chunks=99), None], **ours)
    expected = single.gradient(ops, (1, 2), grads=[grad, None], **theirs).numpy()
    np.testing.assert_allclose(found.numpy(), expected, rtol=2**-19)


def test_a_reduction_moves_only_states(cluster, x):
    used = on_servers(cluster, "memory_used").values()
    assert max(used) < 1.25 * min(used)
    before = bytes_moved(cluster)
    x.nanvar().compute()
    assert 0 < bytes_moved(cluster) - before < 1000 * 24
    x.gradient("nanvar", weights=np.ones(70))
    assert bytes_moved(cluster) - before < 5000 * 24


def test_a_rechunked_gradient_is_spread_evenly(cluster, x):
    for _ in range(3):
        gradient = x.gradient("median", dim=1)
        assert gradient.chunks != x.chunks
        held = cluster.who_has(distributed.futures_of(gradient._blocks))
        sizes = collections.Counter()
        for (_, *index), (worker,) in held.items():
            sizes[worker] += gradient._blocks.blocks[tuple(index)].size
        assert len(sizes) == 3 and max(sizes.values()) < 1.25 * min(sizes.values())
        del gradient
        eventually(lambda: handles(cluster) == 24)


def test_chunks_are_freed_with_their_array(cluster, x):
    eventually(lambda: handles(cluster) == 24)
    gradient = x.gradient("sum")
    eventually(lambda: handles(cluster) == 48)
    del gradient
    eventually(lambda: handles(cluster) == 24)


def test_errors_name_their_cause(cluster, x, source):
    with pytest.raises(tenfold.Error, match="RESOURCE_EXHAUSTED.*a slice takes.*histogram"):
        x.median()
    with pytest.raises(tenfold.Error, match="dim 3"):
        x.sum(dim=3)
    with pytest.raises(tenfold.Error, match="where"):
        x.sum(where=np.ones(5, bool))
    with pytest.raises(tenfold.Error, match="must be of shape"):
        x.gradient("sum", grads=[np.ones(2)])
    with pytest.raises(tenfold.Error, match="unknown"):
        tenfold.dask.persist(source[source > 1])
    with pytest.raises(tenfold.Error, match="RESOURCE_EXHAUSTED"):
        tenfold.dask.persist(da.concatenate([source + 1] * 3))
    eventually(lambda: handles(cluster) == 24)


def test_persisting_again_reads_the_source_again(cluster, tmp_path):
    stored = zarr.create_array(tmp_path / "x.zarr", data=np.ones(4), chunks=2)
    first = tenfold.dask.persist(da.from_zarr(tmp_path / "x.zarr"))
    stored[:] = 2
    second = tenfold.dask.persist(da.from_zarr(tmp_path / "x.zarr"))
    assert (first.sum().compute(), second.sum().compute()) == (4, 8)


def test_small_and_empty_shapes(cluster):
    a = np.arange(12).reshape(3, 4)
    x = tenfold.dask.persist(da.from_array(a, chunks=((2, 0, 1), (1, 3))))
    assert x.argmax().compute() == 11 and x.sum(dim=0, fetch=True).tolist() == a.sum(0).tolist()
    assert x.median(dim=0).indices.compute().tolist() == [1] * 4
    assert tenfold.dask.persist(da.from_array(np.float32(2))).prod(dim=0).compute() == 2
    assert tenfold.dask.persist(da.zeros((0, 3))).sum(dim=0).compute().tolist() == [0] * 3


def test_a_data_array_keeps_its_chunks_and_its_names(cluster):
    a = np.random.default_rng(4).random((6, 6))
    data = xr.DataArray(a, dims=("lat", "lon")).chunk(lat=2, lon=3)
    x = tenfold.dask.persist(data)
    assert x.chunks == data.chunks
    weights = xr.DataArray(np.arange(6.0), dims="lat")
    expected = np.average(a, 0, weights.values)
    for operand in (weights, weights.chunk(4), tenfold.dask.persist(weights)):
        assert_same(x.mean(dim=0, weights=operand, fetch=True), expected)


def test_the_documented_way_decodes_a_store_that_xarray_wrote(cluster, tmp_path):
    values = np.array([[280.5, np.nan], [281.5, 290], [np.nan, 291]])
    packing = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 280, "_FillValue": -999}
    path = tmp_path / "era5.zarr"
    store = xr.Dataset({"sst": (("time", "x"), values)}).chunk(time=2)
    store.to_zarr(path, encoding={"sst": packing}, zarr_format=2)
    page = (Path(__file__).parents[2] / "docs/scaling.md").read_text()
    recipe = page[page.index("sst = ") : page.index("x.nanmean")].replace("era5.zarr", str(path))
    exec(recipe, names := {"xr": xr, "tenfold": tenfold})
    assert names["x"].nanmean(dim=0).compute().tolist() == [281, 290.5]


def test_weights_are_judged_by_the_whole_shape_and_not_by_a_chunks(cluster):
    a, weights = np.arange(18.0).reshape(3, 6), np.arange(1.0, 7)
    x = tenfold.dask.persist(da.from_array(a, chunks=3))
    assert_same(x.mean(dim=0, weights=weights, fetch=True), a.mean(0))
    with pytest.raises(tenfold.Error, match="would cancel"):
        tenfold.dask.persist(da.ones((6, 6), chunks=(2, 3))).mean(dim=0, weights=weights)


def test_masked_chunks_are_missing(cluster):
    masked = da.ma.masked_greater(da.from_array(np.array([1.0, 2, 99, 3]), chunks=2), 9)
    assert tenfold.dask.persist(masked).nanmean().compute() == 2


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_dtypes_that_numpy_lacks_cross_between_workers(cluster, dtype):
    a = np.random.default_rng(5).integers(8, size=(81, 160)).astype(getattr(ml_dtypes, dtype))
    x = tenfold.dask.persist(da.from_array(a, chunks=(1, 160)))
    assert x.numpy().dtype == a.dtype and (x.numpy() == a).all()
    assert (x.to_dask().compute() == a).all()
    medians = x.median(dim=0, fetch=True).values
    assert (medians.astype(float) == np.median(a.astype(float), axis=0)).all()


def test_the_tasks_of_others_may_still_be_stolen(cluster, x):
    x.to_dask().sum().compute()
    x.nanmean().compute()
    assert cluster.run_on_scheduler(lambda: distributed.stealing.fast_tasks) == NEVER_STOLEN


def test_a_client_that_is_not_the_default(cluster):
    program = f"""
        import dask.array as da, distributed, tenfold.dask
        with distributed.Client({cluster.scheduler.address!r}, set_as_default=False) as client:
            x = tenfold.dask.persist(da.arange(6.0, chunks=2), client)
            print(x.sum().compute(), x.median(fetch=True), x.to_dask().compute()[1])
            with client.as_current():
                print(x.gradient("sum").to_dask().sum().compute())
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    assert subprocess.check_output(command, text=True, timeout=60) == "15.0 2.0 1.0\n6.0\n"


@pytest.mark.parametrize("victims", ["both", "server", "worker"])
def test_a_loss_during_a_reduction_changes_no_result(cluster, x, single, victims):
    def pids(dask_worker):
        server = _worker.server(dask_worker)._connection._server._process.pid
        return {"both": [server, os.getpid()], "server": [server], "worker": [os.getpid()]}

    gate = distributed.Event()
    ones = da.ones(SHAPE[0], chunks=CHUNKS[0], dtype=bool)[:, None, None]
    # The first chunks are reduced before the loss, and the others after it.
    mask = ones.map_blocks(lambda b, block_id: b & (block_id[0] == 0 or gate.wait()), dtype=bool)
    future = cluster.compute(x.nanvar(dim=0, where=mask))
    held = cluster.who_has(distributed.futures_of(x._blocks))
    victim = held[max(held)][0]
    time.sleep(0.5)
    for pid in cluster.run(pids)[victim][victims]:
        os.kill(pid, signal.SIGKILL)
    assert not future.done()
    gate.set()
    assert_same(future.result(), single.nanvar(dim=0, fetch=True))
    eventually(lambda: victim not in cluster.nthreads())
    cluster.wait_for_workers(3)


def test_servers_by_address_and_chunks_that_dask_moves(start_server):
    addresses = {0: start_server().address, 1: start_server().address}
    a = np.random.default_rng(3).random((40, 50))
    with start(n_workers=2, processes=False, protocol="tcp", set_as_default=False) as cluster:
        cluster.register_plugin(tenfold.dask.Plugin(addresses))
        x = tenfold.dask.persist(da.from_array(a, chunks=10), cluster)
        assert all(tenfold.connect(address).info().handles for address in addresses.values())
        cluster.retire_workers(list(cluster.nthreads())[:1])
        assert_same(x.argmin(dim=0, fetch=True), a.argmin(0))
