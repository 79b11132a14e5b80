"""Tensors larger than one server, on a Dask cluster.

    x = tenfold.dask.persist(xarray.open_zarr("era5.zarr")["sst"])
    x.nanmean(dim=0).compute()

Dask places, schedules and recovers the chunks. Each worker's server holds them, and does the
arithmetic.
"""

from ._sharded import Sharded, persist
from ._worker import Plugin

__all__ = ["Plugin", "Sharded", "persist"]
