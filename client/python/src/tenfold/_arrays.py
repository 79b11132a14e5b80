"""Between arrays in this process and the bytes on the wire."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import ml_dtypes  # noqa: F401  Teaches NumPy the names of bfloat16 and float8.
import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _proto as pb
from ._errors import invalid

if TYPE_CHECKING:
    import torch

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = "DTypeLike | torch.dtype"
Device: TypeAlias = "str | torch.device"

CHUNK_BYTES = 1 << 20

DTYPE_NAMES: dict[int, str] = {
    value.number: value.name.removeprefix("DTYPE_").lower()
    for value in pb.DESCRIPTOR.enum_types_by_name["DType"].values[1:]
}
_NUMBERS: dict[str, Any] = {name: number for number, name in DTYPE_NAMES.items()}
_WIRE_DTYPES = {number: np.dtype(name) for number, name in DTYPE_NAMES.items()}


def _is_from_torch(value: object, kind: str) -> bool:
    # PyTorch is optional and slow to import, and whoever has its objects has imported it.
    return isinstance(value, getattr(sys.modules.get("torch"), kind, ()))


def dtype_number(dtype: Any) -> "pb.DType":
    name = str(dtype).removeprefix("torch.") if _is_from_torch(dtype, "dtype") else dtype
    if not isinstance(name, str):
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError):
            name = repr(dtype)
    if name not in _NUMBERS:
        raise invalid(f"the dtype {name!r:.80} is not one of {', '.join(_NUMBERS)}")
    number: pb.DType = _NUMBERS[name]
    return number


def _from_torch(tensor: "torch.Tensor") -> Array:
    import torch

    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        kind = "nested" if tensor.is_nested else "meta" if tensor.is_meta else tensor.layout
        raise invalid(f"a {kind} tensor has no dense elements to upload")
    dtype = _WIRE_DTYPES[dtype_number(tensor.dtype)]
    # PyTorch hands NumPy neither bfloat16 nor float8, so elements cross as integers.
    bits = getattr(torch, f"int{8 * dtype.itemsize}")
    return tensor.detach().cpu().resolve_neg().view(bits).numpy().view(dtype)


def to_torch(array: Array) -> "torch.Tensor":
    import torch

    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def _refuse_masked(value: object) -> None:
    if isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, float | int):
                _refuse_masked(item)
    # By name, which also finds PyTorch's and Astropy's kinds without importing them.
    elif any(kind.__name__.startswith("Masked") for kind in type(value).__mro__):
        raise invalid(
            f"a masked array ({type(value).__name__}) would lose its mask; upload "
            "a.filled(np.nan) for the nan ops, or a.data and pass where=~np.ma.getmaskarray(a)"
        )


def as_array(value: Any) -> Array:
    """`value` as an array of a supported dtype, sharing its memory wherever that is possible."""
    _refuse_masked(value)
    if _is_from_torch(value, "Tensor"):
        return _from_torch(value)
    try:
        array = np.asanyarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise invalid(f"a {type(value).__name__} is not an array: {error}") from None
    _refuse_masked(array)  # A netCDF variable, for one, only now shows its mask.
    dtype_number(array.dtype)
    return np.asarray(array)


def describe(array: Array) -> tuple["pb.NewTensor", Array]:
    """The tensor to make, and the array whose row-major elements fill it."""
    column_major = array.flags.f_contiguous and not array.flags.c_contiguous
    kind = pb.TensorType(dtype=dtype_number(array.dtype), shape=array.shape)
    return pb.NewTensor(type=kind, column_major=column_major), array.T if column_major else array


def chunks(array: Array) -> Iterator[memoryview]:
    """The little-endian bytes in row-major order. A chunk is valid until the next is asked for."""
    bits = np.dtype(f"u{array.itemsize}")
    # NumPy's type stubs misspell "contig".
    for chunk in np.nditer(  # type: ignore[call-overload]
        [array.view(bits.newbyteorder(array.dtype.byteorder))],
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_flags=[["readonly", "contig"]],
        op_dtypes=[bits.newbyteorder("<")],
        order="C",
        buffersize=CHUNK_BYTES // array.itemsize,
    ):
        yield memoryview(chunk).cast("B")


def empty(kind: "pb.TensorType") -> tuple[Array, memoryview]:
    """A new array, and its bytes to fill."""
    array = np.empty(tuple(kind.shape), _WIRE_DTYPES[kind.dtype])
    return array, array.reshape(-1).view(np.uint8).data


def from_bytes(kind: "pb.TensorType", data: bytes) -> Array:
    return np.ndarray(tuple(kind.shape), _WIRE_DTYPES[kind.dtype], bytearray(data))
