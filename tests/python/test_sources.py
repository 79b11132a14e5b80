"""Arrays as their own libraries hand them out: masked, nullable, labelled, or still in a file."""

import tracemalloc

import dask.array as da
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from helpers import refused
from numpy.testing import assert_allclose, assert_array_equal

MASKED = np.ma.array([1, 99, 3], "f4", mask=[False, True, False])
FILLED = np.array([1, np.nan, 3], "f4")


def test_masked_floats_are_nan_in_whatever_holds_them(client):
    lazy = da.from_array(MASKED, chunks=2, asarray=False)
    for value in (MASKED, lazy, xr.DataArray(lazy), [MASKED], [lazy], [1, np.ma.masked, 3]):
        assert_array_equal(client.upload(value).numpy().ravel(), FILLED)
    assert client.upload(MASKED).dtype == "float32" and MASKED.data[1] == 99
    assert client.upload(MASKED).nanmean(weights=MASKED) == 2.5


def test_masked_integers_get_advice_that_works(client):
    a = MASKED.astype("i2")
    assert client.upload(a[::2]).dtype == "int16"
    with refused(r"int16 .* a\.astype\(float\) .* a\.data and pass where=~a\.mask"):
        client.upload(a)
    assert client.upload(a.astype(float)).nansum() == 4
    assert client.upload(a.data).sum(where=~a.mask) == 4
    with refused(r"a\.filled\(False\)"):
        client.upload(MASKED).sum(where=MASKED > 1)


def test_nullable_columns(client):
    frame = pd.DataFrame({"a": [1.5, None], "b": [2, 3]}).convert_dtypes()
    assert_array_equal(client.upload(frame).numpy(), [[1.5, 2], [np.nan, 3]], strict=True)
    assert client.upload(frame[["b"]]).dtype == "int64"
    assert_array_equal(client.upload(pd.Series([1, None, 3], dtype="Float32")), FILLED, strict=True)
    with refused("dtype"):
        client.upload(frame.assign(c=["x", "y"]))


@pytest.mark.parametrize("chunks", [(1, 500, 700), (2, 999, 100)])
@pytest.mark.parametrize("library", ["h5py", "zarr", "netCDF4"])
def test_an_array_in_a_file_is_never_whole_in_memory(client, tmp_path, library, chunks):
    values = np.arange(41 * 999 * 1001, dtype="f4").reshape(41, 999, 1001)
    if library == "zarr":
        stored = zarr.create_array(tmp_path / "x", data=values, chunks=chunks, compressors=None)
    elif library == "h5py":
        stored = h5py.File(tmp_path / "x", "w").create_dataset("x", data=values, chunks=chunks)
    else:
        file = netCDF4.Dataset(tmp_path / "x", "w")
        dims = [file.createDimension(*pair) for pair in zip("tyx", values.shape, strict=True)]
        stored = file.createVariable("x", "f4", dims, chunksizes=chunks)
        stored[:] = values
    tracemalloc.start()
    x = client.upload(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
    assert_array_equal(x.numpy(), values, strict=True)


def test_rows_longer_than_a_slab(client, tmp_path):
    values = np.arange(2 * 5_000_011, dtype=">i4").reshape(2, -1)
    stored = h5py.File(tmp_path / "x", "w").create_dataset("x", data=values)
    assert_array_equal(client.upload(stored).numpy(), values)


def test_a_packed_netcdf_variable_is_unpacked(client, tmp_path):
    file = netCDF4.Dataset(tmp_path / "x", "w", format="NETCDF3_CLASSIC")
    packed = file.createVariable("x", "i2", [file.createDimension("x", 3)], fill_value=-1)
    packed.scale_factor = np.float32(0.5)
    packed[:] = MASKED
    assert_array_equal(client.upload(packed).numpy(), FILLED, strict=True)


DATA = xr.DataArray(np.arange(9.0).reshape(3, 3) ** 2, {"lat": [0, 30, 60]}, ("lat", "lon"))
WEIGHTS = xr.DataArray([1.0, 2, 5], {"lat": [0, 30, 60]})


def test_operands_line_up_by_name(client):
    x = client.upload(DATA)
    expected = DATA.weighted(WEIGHTS).mean().item()
    for weights in (WEIGHTS, client.upload(WEIGHTS)):
        assert_allclose(x.detach().mean(weights=weights), expected)
        with client.batch() as batch:
            means = [batch.use(source).mean(weights=weights) for source in (x, DATA)]
        assert_allclose([mean.result().item() for mean in means], expected)
    assert x.amax(minus=DATA.T, abs=True) == 0
    assert x.sum(where=WEIGHTS > 2) == DATA[2].sum()
    assert_array_equal(x.gradient("sum", weights=WEIGHTS), WEIGHTS.broadcast_like(DATA))


def test_incoming_gradients_line_up_by_name(client):
    x = client.upload(DATA.expand_dims(time=2)).requires_grad_()
    assert_array_equal(x.gradient("sum", dim=0, grads=[DATA.T])[0], DATA)
    assert_array_equal(x.sum(dim=0).backward(DATA.T)[0], DATA)
    with refused("the input has no names"):
        x[:].gradient("sum", dim=0, grads=[DATA.T])


def test_netcdf_variables_line_up_by_name(client, tmp_path):
    xr.Dataset({"data": DATA, "weights": WEIGHTS}).to_netcdf(tmp_path / "x.nc")
    file = netCDF4.Dataset(tmp_path / "x.nc")
    assert client.upload(file["data"]).sum(weights=file["weights"]) == (DATA * WEIGHTS).sum()


def test_names_that_leave_a_doubt_are_refused(client):
    x = client.upload(DATA)
    with refused("the dim 'y'"):
        x.mean(weights=WEIGHTS.rename(lat="y"))
    with refused("other coordinates along 'lat'"):
        x.mean(weights=WEIGHTS[::-1])
    for unnamed in (client.upload(DATA.values), x.permute(1, 0)):
        with refused("the input has no names"):
            unnamed.mean(weights=WEIGHTS)
    assert client.upload(np.ones((2, 3))).sum(weights=WEIGHTS) == 16
