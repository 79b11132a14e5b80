"""From what users hold (PyTorch, masked, pandas, xarray, Dask, HDF5 and Zarr arrays) to NumPy's."""

import math
import sys
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._arrays import WIRE_DTYPES, Array, dtype_number, is_instance
from ._errors import invalid

if TYPE_CHECKING:
    import torch

# An array in a file is read about this much at a time.
_SLAB_BYTES = 16 << 20


class Source(NamedTuple):
    """What to upload: `slabs` hold its elements in order, each in row-major order."""

    shape: tuple[int, ...]
    dtype: "np.dtype[Any]"
    slabs: Iterator[Array]
    column_major: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def as_source(value: Any) -> Source:
    if _lies_in_a_file(value):
        return _in_slabs(value)
    array = as_array(value)
    column_major = array.flags.f_contiguous and not array.flags.c_contiguous
    return Source(
        array.shape, array.dtype, iter([array.T if column_major else array]), column_major
    )


def as_array(value: Any) -> Array:
    """`value` as an array of a supported dtype, sharing its memory wherever that is possible."""
    plain = _without_masks(value)
    try:
        array = np.asanyarray(plain)
    except (TypeError, ValueError, RuntimeError) as error:
        raise invalid(f"a {type(value).__name__} is not an array: {error}") from None
    array = _without_masks(array)  # A netCDF variable, for one, only now shows its mask.
    dtype_number(array.dtype)
    return np.asarray(array)


def _without_masks(value: Any) -> Any:
    """Takes apart the containers in which NumPy would overlook missing values."""
    if type(value) is np.ndarray or isinstance(value, float | int):
        return value
    if isinstance(value, list | tuple | deque):
        return [item if isinstance(item, float | int) else _without_masks(item) for item in value]
    if isinstance(value, np.ma.MaskedArray):
        return _from_masked(value)
    # By name, which finds PyTorch's and Astropy's kinds without importing them.
    if any(kind.__name__.startswith("Masked") for kind in type(value).__mro__):
        raise invalid(
            f"a {type(value).__name__} would lose its mask; fill it with NaN for the nan ops, or "
            "upload its data and pass the mask as where="
        )
    if is_instance(value, "torch", "Tensor"):
        return _from_torch(value)
    if is_instance(value, "xarray", "DataArray", "Variable"):
        return _without_masks(value.data)
    if is_instance(value, "dask.array", "Array"):
        return _without_masks(value.compute())
    if is_instance(value, "pandas", "DataFrame", "Series"):
        return _from_pandas(value)
    return value


def _from_masked(array: Any) -> Any:
    if not np.ma.is_masked(array):
        return array.data
    dtype_number(array.dtype)
    if "float" in array.dtype.name:
        return np.where(array.mask, array.dtype.type(np.nan), array.data)
    advice = "a.astype(float) for the nan ops, or a.data and pass where=~a.mask"
    raise invalid(
        f"a masked array of {array.dtype.name} has no NaN for its masked elements; upload "
        f"{'a.filled(False)' if array.dtype == bool else advice}. Of a netCDF variable v, a is v[:]"
    )


def _from_pandas(table: Any) -> Any:
    """NumPy takes nullable columns for objects."""
    declared = list(table.dtypes) if table.ndim == 2 else [table.dtype]
    dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in declared]
    numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    if not numeric or all(isinstance(dtype, np.dtype) for dtype in declared):
        return table
    dtype = np.result_type(*dtypes)
    if not table.isna().to_numpy().any():
        return table.to_numpy(dtype)
    return table.to_numpy(dtype if dtype.kind == "f" else np.float64, na_value=np.nan)


def _from_torch(tensor: "torch.Tensor") -> Array:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        kind = "nested" if tensor.is_nested else "meta" if tensor.is_meta else tensor.layout
        raise invalid(f"a {kind} tensor has no dense elements to upload")
    dtype = WIRE_DTYPES[dtype_number(tensor.dtype)]
    # PyTorch hands NumPy neither bfloat16 nor float8, so elements cross as integers.
    bits = getattr(torch, f"int{8 * dtype.itemsize}")
    return tensor.detach().cpu().resolve_neg().view(bits).numpy().view(dtype)


def _lies_in_a_file(value: Any) -> bool:
    stored = (
        is_instance(value, "h5py", "Dataset")
        or is_instance(value, "zarr", "Array")
        or is_instance(value, "netCDF4", "Variable")
    )
    return stored and bool(value.shape) and 0 not in value.shape


def _in_slabs(stored: Any) -> Source:
    shape = tuple(stored.shape)
    # Not the declared dtype, since netCDF4 unpacks integers into floats as it reads.
    dtype = as_array(stored[(slice(1),) * len(shape)]).dtype
    chunk = stored.chunking() if is_instance(stored, "netCDF4", "Variable") else stored.chunks
    if not isinstance(chunk, list | tuple):
        chunk = (1,) * len(shape)

    # Slabs end where the file's chunks do, so that none is decompressed twice.
    def row_bytes(dim: int) -> int:
        return math.prod(shape[dim + 1 :]) * dtype.itemsize

    cut = 0
    while row_bytes(cut) > _SLAB_BYTES and min(chunk[cut], shape[cut]) == 1:
        cut += 1
    length = chunk[cut] * max(1, _SLAB_BYTES // (chunk[cut] * row_bytes(cut)))
    slabs = (
        as_array(stored[(*outer, slice(start, start + length))]).astype(
            dtype, casting="safe", copy=False
        )
        for outer in np.ndindex(shape[:cut])
        for start in range(0, shape[cut], length)
    )
    return Source(shape, dtype, slabs)
