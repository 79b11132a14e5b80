"""Many steps in one round trip."""

from collections.abc import Callable, Sequence
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar

from . import _proto as pb
from . import _transfer
from ._arguments import text
from ._arrays import Array, Device
from ._errors import invalid, not_ready
from ._labels import Frame, frame_of
from ._query import Operand, Query, by_op, op_names
from ._remote import Remote
from ._sources import as_source
from ._tensor import Tensor, downloaded

if TYPE_CHECKING:
    from ._client import Client

T = TypeVar("T")

# A batch is one message of at most 4 MiB. Arrays past this much are uploaded beforehand.
_MOST_INLINE_BYTES = 2 << 20
_STEP_FIELDS = {
    field.message_type.name: field.name for field in pb.Step.DESCRIPTOR.fields if field.message_type
}


class _Step:
    __slots__ = ("fetch", "reply", "results")

    def __init__(self, fetch: bool) -> None:
        self.fetch = fetch
        self.reply: pb.Results | None = None
        self.results: list[Any] = []

    def result(self, place: int) -> Any:
        self._finished()
        return self.results[place]

    def results_by_op(self) -> dict[str, Any]:
        return by_op(op_names(self._finished()), self.results)

    def _finished(self) -> "pb.Results":
        if self.reply is None:
            raise not_ready("the batch has not run, or has failed")
        return self.reply


class Later(Generic[T]):
    """What a step will give."""

    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read

    def result(self) -> T:
        """FAILED_PRECONDITION until the batch has run."""
        return self._read()

    def _refuse(self, *ignored: object, **also_ignored: object) -> NoReturn:
        raise TypeError("this stands for a step of a batch; call .result() once the batch has run")

    __bool__ = __eq__ = __ne__ = __iter__ = __array__ = _refuse
    __hash__ = object.__hash__


class Pending(Later[Tensor], Remote["Pending", Later[Array]]):
    """A tensor within a batch. Its views and reductions are further steps."""

    def __init__(
        self, batch: "Batch", handle: str, device: str | None, read: Callable[[], Tensor]
    ) -> None:
        super().__init__(read)
        self._batch = batch
        self._reference = handle
        self._device = device
        self._frame = Frame()

    @property
    def handle(self) -> str:
        return self._reference

    def as_strided(self, size: Sequence[int], stride: Sequence[int], offset: int) -> "Pending":
        return self._as_strided(size, stride, offset)

    def _handle_of(self, operand: Operand, alive: list[object]) -> str:
        return self._batch.use(operand, device=self._device).handle

    def _send(self, method: str, request: Any, count: int, timeout: float | None) -> list[Any]:
        if timeout is not None:
            raise invalid("a step takes no timeout; give one to the batch")
        return self._batch._add(request, count, self._device)

    def _reduce(self, query: Query) -> list[Any]:
        request = self._reduce_request(query, [])
        results = self._send("Reduce", request, query.result_count, query.timeout)
        return [self._batch.use(view) for view in query.out] or results


class Batch:
    """Collects steps, and runs them when its `with` block ends. Not thread-safe.

    with client.batch() as batch:
        x = batch.use(tensor)
        spread = x.amax(minus=x.mean(dim=0), abs=True, fetch=True)
    spread.result()
    """

    def __init__(self, client: "Client", timeout: float | None) -> None:
        self._client = client
        self._timeout = timeout
        self._request: pb.BatchRequest | None = pb.BatchRequest()
        self._steps: list[_Step] = []
        self._alive: list[Tensor] = []
        self._inline_bytes = 0

    def use(self, tensor: Operand, *, device: "Device | None" = None) -> Pending:
        """Brings a Tensor into the batch, or uploads an array with it."""
        device = None if device is None else str(device)
        if isinstance(tensor, Pending):
            if tensor._batch is self:
                return tensor
            tensor = tensor.result()
        if isinstance(tensor, Tensor):
            return self._use_resident(tensor)
        source = as_source(tensor)
        spec = _transfer.new_tensor(source)
        spec.device = text("device", device or "")
        if self._inline_bytes + source.nbytes <= _MOST_INLINE_BYTES:
            self._inline_bytes += source.nbytes
            pending = self._add_one(_transfer.create_request(spec, source), device)
        else:
            info = _transfer.upload(self._client._connection, spec, source, False, None)
            pending = self._use_resident(Tensor(self._client, info))
        pending._frame = Frame(source.shape, frame_of(tensor).labels)
        return pending

    def get(self, name: str) -> Pending:
        return self._add_one(pb.GetRequest(name=text("a name", name)), None)

    def merge(self, states: Sequence[Operand]) -> Pending:
        return self._add_one(pb.MergeRequest(states=[self.use(s).handle for s in states]), None)

    def finish(self, states: Sequence[Operand], *, fetch: bool = False) -> Later[dict[str, Any]]:
        handles = [self.use(state).handle for state in states]
        self._add(pb.MergeRequest(states=handles, finish=True, fetch=fetch), 0, None)
        return Later(self._steps[-1].results_by_op)

    def run(self) -> None:
        """Runs the steps in order. The first failure stops them, and names its step."""
        request, steps, alive = self._open_request(), self._steps, self._alive
        self._request, self._steps, self._alive = None, [], []
        reply = self._client._connection.call("Batch", request, self._timeout)
        del alive
        # Every handle gets its owner before a download has the chance to fail.
        for step, sent, results in zip(steps, request.steps, reply.steps, strict=True):
            step.results = [] if sent.reduce.out else self._client._adopt(results)
        for step, results in zip(steps, reply.steps, strict=True):
            step.results = downloaded(step.results, self._timeout) if step.fetch else step.results
            step.reply = results

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None and self._request is not None:
            self.run()

    def _open_request(self) -> "pb.BatchRequest":
        if self._request is None:
            raise not_ready("the batch has already run; go on from a step's .result()")
        return self._request

    def _use_resident(self, tensor: Tensor) -> Pending:
        self._alive.append(tensor)
        pending = Pending(self, tensor.handle, tensor.device, lambda: tensor)
        pending._frame = tensor._frame
        return pending

    def _add_one(self, request: object, device: str | None) -> Pending:
        pending: Pending = self._add(request, 1, device)[0]
        return pending

    def _add(self, request: Any, count: int, device: str | None) -> list[Any]:
        self._open_request().steps.add(**{_STEP_FIELDS[request.DESCRIPTOR.name]: request})
        index, step = len(self._steps), _Step(getattr(request, "fetch", False))
        self._steps.append(step)
        reads = [partial(step.result, place) for place in range(count)]
        if step.fetch:
            return [Later(read) for read in reads]
        return [Pending(self, f"@{index}.{i}", device, read) for i, read in enumerate(reads)]
