import math
import numbers
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from . import _arrays, _autograd, _transfer
from . import _proto as pb
from ._arguments import text
from ._arrays import Array, Device
from ._connection import Handle
from ._errors import Error, invalid
from ._labels import Frame, Labels
from ._query import Operand, Query, refuse_tracked_operands
from ._remote import Remote
from ._sources import as_array
from ._transfer import Progress

if TYPE_CHECKING:
    import torch as pytorch

    from ._client import Client

_MOST_ELEMENTS_SHOWN = 64


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[["Tensor", object], bool]:
    # Without this, `x.count_nonzero() == 0` would quietly be False.
    def method(self: "Tensor", other: object) -> Any:
        if not isinstance(other, numbers.Real) and not hasattr(other, "__array__"):
            return NotImplemented
        if self.numel() != 1 or math.prod(getattr(other, "shape", ())) != 1:
            raise invalid("only single numbers compare; for more, compare their .numpy()")
        # NumPy rounds a Python number to the array's dtype first, as PyTorch does.
        value = other if isinstance(other, numbers.Real) else as_array(other)
        return bool(compare(self.numpy().reshape(1), value).item())

    return method


class Tensor(Remote["Tensor", Array]):
    """A tensor on a server, freed when it is dropped. Views share its storage and keep it alive."""

    __slots__ = ("_handle", "_info", "_labels", "_origin", "client", "requires_grad", "__weakref__")

    def __init__(
        self, client: "Client", info: "pb.TensorInfo", labels: Labels | None = None
    ) -> None:
        self._handle = Handle(client._connection, info.handle)
        self._info = info
        self._labels = labels
        self._origin: _autograd.Origin | None = None
        self.client = client
        self.requires_grad = False

    @property
    def handle(self) -> str:
        return self._handle.text

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._info.type.shape)

    @property
    def _frame(self) -> Frame:
        return Frame(self.shape, self._labels)

    @property
    def dtype(self) -> str:
        return _arrays.DTYPE_NAMES[self._info.type.dtype]

    @property
    def device(self) -> str:
        return self._info.device

    @property
    def ndim(self) -> int:
        return len(self._info.type.shape)

    def numel(self) -> int:
        return math.prod(self.shape)

    def stride(self) -> tuple[int, ...]:
        return tuple(self._info.strides)

    def storage_offset(self) -> int:
        return self._info.offset

    def as_strided(
        self, size: Sequence[int], stride: Sequence[int], offset: int | None = None
    ) -> "Tensor":
        """A view of the storage. By default it starts where this tensor does."""
        return self._as_strided(size, stride, self._info.offset if offset is None else offset)

    def to(self, device: Device, *, timeout: float | None = None) -> "Tensor":
        """This tensor if it is on that device, else a row-major copy that needs no gradient."""
        if str(device) == self.device:
            return self
        request = pb.CopyRequest(handle=self.handle, device=text("device", str(device)))
        info = self._handle.connection.call("Copy", request, timeout)
        return Tensor(self.client, info, self._labels)

    def numpy(self, *, progress: Progress = False, timeout: float | None = None) -> Array:
        """A row-major copy in this process. bfloat16 and float8 have ml_dtypes' dtypes."""
        return _transfer.download(self._handle.connection, self.handle, progress, timeout)

    def torch(
        self, *, progress: Progress = False, timeout: float | None = None
    ) -> "pytorch.Tensor":
        """The same as a PyTorch tensor on the CPU."""
        return _arrays.to_torch(self.numpy(progress=progress, timeout=timeout))

    def item(self) -> Any:
        if self.numel() != 1:
            raise invalid(f"a tensor of shape {list(self.shape)} is not a single number")
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def release(self) -> None:
        """Frees this tensor now. Its name and its views stay valid."""
        self._origin = None
        self._handle.connection.drop(self.handle)
        self._handle.connection.release_dropped(timeout=None)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Makes this tensor's reductions remember what their `backward` needs."""
        if requires_grad and "float" not in self.dtype:
            raise invalid(f"a tensor of {self.dtype} has no gradient")
        self.requires_grad = requires_grad
        return self

    def detach(self) -> "Tensor":
        """A view through which no gradient flows."""
        view = self[()]
        view._labels = self._labels
        return view

    def backward(self, grad: "Operand | None" = None, *, timeout: float | None = None) -> "Tensor":
        """The gradient of the tensor that this one was reduced from; `grad` is ones by default."""
        return _autograd.backward([self], None if grad is None else [grad], timeout=timeout)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor on a server cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-dim tensor has no len()")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = object.__hash__

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Tensor belongs to its client; share it by name, or pickle its .numpy()")

    def __repr__(self) -> str:
        facts = f"shape={self.shape}, dtype={self.dtype}, device={self.device}"
        facts += ", requires_grad=True" if self.requires_grad else ""
        if self.numel() > _MOST_ELEMENTS_SHOWN:
            return f"Tensor({facts})"
        try:
            values = np.array2string(self.numpy(timeout=1), separator=", ", prefix="Tensor(")
        except Error as error:
            values = f"<{error.code.name}>"
        return f"Tensor({values}, {facts})"

    def _handle_of(self, operand: Operand, alive: list[object]) -> str:
        return self.client._handle_of(operand, self.device, alive)

    def _send(self, method: str, request: Any, count: int, timeout: float | None) -> list[Any]:
        reply = self._handle.connection.call(method, request, timeout)
        if method == "View":
            return [Tensor(self.client, reply)]
        results = self.client._adopt(reply)
        return downloaded(results, timeout) if request.fetch else results

    def _reduce(self, query: Query) -> list[Any]:
        alive: list[object] = []
        request = self._reduce_request(query, alive)
        if not query.fetch:
            refuse_tracked_operands(query)
            request.keep = self.requires_grad
        reply = self._handle.connection.call("Reduce", request, query.timeout)
        results = list(query.out) or self.client._adopt(reply)
        if query.fetch:
            return downloaded(results, query.timeout)
        kept = Handle(self._handle.connection, reply.kept) if request.keep else None
        if kept or query.out:
            _autograd.record(self, kept, results)
        return results


def downloaded(results: list[Tensor | Array], timeout: float | None) -> list[Array]:
    """Completes a fetch, whose large results came as handles."""
    return [r.numpy(timeout=timeout) if isinstance(r, Tensor) else r for r in results]
