"""Between NumPy's arrays and the bytes on the wire."""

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
WIRE_DTYPES = {number: np.dtype(name) for number, name in DTYPE_NAMES.items()}


def is_instance(value: object, module: str, *kinds: str) -> bool:
    """For optional libraries, which are slow to import. Whoever has their objects has done so."""
    return any(isinstance(value, getattr(sys.modules.get(module), kind, ())) for kind in kinds)


def dtype_number(dtype: Any) -> "pb.DType":
    name = str(dtype).removeprefix("torch.") if is_instance(dtype, "torch", "dtype") else dtype
    if not isinstance(name, str):
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError):
            name = repr(dtype)
    if name not in _NUMBERS:
        raise invalid(f"the dtype {name!r:.80} is not one of {', '.join(_NUMBERS)}")
    number: pb.DType = _NUMBERS[name]
    return number


def to_torch(array: Array) -> "torch.Tensor":
    import torch

    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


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
    array = np.empty(tuple(kind.shape), WIRE_DTYPES[kind.dtype])
    return array, array.reshape(-1).view(np.uint8).data


def from_bytes(kind: "pb.TensorType", data: bytes) -> Array:
    return np.ndarray(tuple(kind.shape), WIRE_DTYPES[kind.dtype], bytearray(data))
