import math
import uuid
from collections.abc import Sequence
from typing import Any, NoReturn, Unpack

import dask.array as da
import distributed
import grpc
import numpy as np
from dask.base import compute

from .._arrays import Array, dtype_number, is_instance
from .._errors import Error, invalid, not_ready
from .._labels import Frame, Labels, frame_of, gradient_lined_up, lined_up
from .._query import Dim, Ops, Parameters, Query, make_query
from .._reductions import Reductions
from .._sources import as_array
from . import _tasks
from ._graph import Graph
from ._placement import UPLOAD, StayWithChunks, spread_evenly
from ._worker import DefaultPlugin


def _outcome(future: distributed.Future, then_release: Sequence[distributed.Future]) -> Any:
    """Dask keeps a future's error, whose traceback would keep the future and every chunk."""
    try:
        return future.result()
    finally:
        for done in then_release:
            done.release()


def _as_dask(value: Any) -> da.Array:
    if isinstance(value, Sharded):
        return value.to_dask()
    if is_instance(value, "xarray", "DataArray", "Variable"):
        value = value.data
    array = (
        value
        if isinstance(value, da.Array)
        else da.from_array(as_array(value), chunks=-1, name=False)
    )
    if np.isnan(array.shape).any():
        raise invalid("the array's chunk sizes are unknown; call its compute_chunk_sizes() first")
    return array


def _rechunked(array: da.Array, chunks: Any, **options: Any) -> da.Array:
    if array.dtype.type.__module__ != "ml_dtypes":
        return array.rechunk(chunks, **options)
    # Dask's exchange between workers cannot write these dtypes, so they cross as integers.
    return array.view(f"u{array.itemsize}").rechunk(chunks, **options).view(array.dtype)


def _aligned(operand: object, blocks: da.Array) -> da.Array:
    """An operand that broadcasts against `blocks`, chunked like it."""
    array = operand._blocks if isinstance(operand, Sharded) else _as_dask(operand)
    theirs = blocks.chunks[blocks.ndim - array.ndim :]
    wanted = tuple(
        (1,) if size == 1 else sizes for size, sizes in zip(array.shape, theirs, strict=True)
    )
    return array if array.chunks == wanted else _rechunked(_as_dask(operand), wanted)


class Sharded(Reductions[da.Array, Array]):
    """An array whose chunks lie on the servers of a Dask cluster, until it is dropped.

    Its reductions are a Tensor's, and return lazy Dask arrays. Their operands may be Dask arrays,
    arrays and other Sharded ones.
    """

    def __init__(self, client: distributed.Client, blocks: da.Array, labels: Labels | None) -> None:
        self._client = client
        self._blocks: da.Array = client.persist(blocks)
        futures = distributed.futures_of(self._blocks)
        with client.as_current():
            distributed.wait(futures)
        if failed := [future for future in futures if future.status == "error"]:
            _outcome(failed[0], futures)
        self.shape: tuple[int, ...] = blocks.shape
        self.dtype: str = blocks.dtype.name
        self.chunks: tuple[tuple[int, ...], ...] = blocks.chunks
        self.ndim = len(self.shape)
        self._frame = Frame(self.shape, labels)

    def to_dask(self) -> da.Array:
        """An ordinary Dask array, whose blocks are downloaded where they lie."""
        array: da.Array = self._blocks.map_blocks(
            _tasks.download, meta=self._blocks._meta, dtype=self._blocks.dtype
        )
        return self._on_cluster(array)

    def numpy(self) -> Array:
        return np.asarray(self.to_dask().compute(scheduler=self._client))

    def gradient(
        self,
        ops: Ops,
        dim: Dim = None,
        keepdim: bool = False,
        *,
        grads: Sequence[object] = (),
        **options: Unpack[Parameters],
    ) -> "Sharded":
        """This array's gradient through `reduce`, which stays on the servers.

        `grads` has one entry per result, None to leave it out; by default they are all ones.
        """
        graph, results = self._plan(make_query(ops, dim, keepdim, dict(options)))
        if len(grads) not in (0, len(results)):
            raise invalid(
                f"grads needs one entry for each of {len(results)} results, not {len(grads)}"
            )
        incoming = [
            None if grad is None else _as_dask(gradient_lined_up(grad, self._frame))
            for grad in grads
        ]
        dtype = "float32" if self.dtype.startswith("float8") else self.dtype
        blocks = graph.gradient(results, incoming, dtype)
        if blocks.chunks == self.chunks:
            return Sharded(self._client, blocks, self._frame.labels)
        with spread_evenly(self._client, blocks.chunks):  # They have no chunks to stay with.
            return Sharded(self._client, blocks, self._frame.labels)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Sharded array stays with its client; pass its .to_dask()")

    def __repr__(self) -> str:
        return f"Sharded(shape={self.shape}, dtype={self.dtype}, chunks={self._blocks.npartitions})"

    def _reduce(self, query: Query) -> list[Any]:
        graph, results = self._plan(query)
        arrays = graph.results(results)
        if query.fetch:
            return [np.asarray(array) for array in compute(*arrays, scheduler=self._client)]
        return [self._on_cluster(array) for array in arrays]

    def _on_cluster(self, array: da.Array) -> da.Array:
        """Lets `compute()` find the chunks when their client is not the default one."""
        array.__dask_scheduler__ = self._client.get
        return array

    def _plan(self, query: Query) -> tuple[Graph, list[_tasks.Result]]:
        reduction = query.reduction
        if query.out or reduction.HasField("piece"):
            raise invalid("a Sharded array takes neither out nor piece")
        given = [lined_up(role, operand, self._frame) for role, operand in query.operands.items()]
        operands = [o if isinstance(o, Sharded) else _as_dask(o) for o in given]
        types = [(array.shape, str(np.dtype(array.dtype).name)) for array in (self, *operands)]
        request = _tasks.Request(
            reduction.SerializeToString(), tuple(query.operands), query.timeout
        )
        # The servers know the rules, and so bad arguments fail here rather than in a task.
        inferred = self._client.submit(_tasks.infer, request, *types, priority=1000)
        results, has_state = _outcome(inferred, [inferred])
        if self._fix_ranges(query):
            return self._plan(query)
        dims = (
            sorted(d % self.ndim for d in reduction.dims or range(self.ndim)) if self.ndim else []
        )
        blocks = self._blocks if has_state else self._with_whole_slices(dims)
        aligned = [_aligned(operand, blocks) for operand in operands]
        return Graph(request, blocks, aligned, dims, reduction.keepdim), results

    def _fix_ranges(self, query: Query) -> bool:
        """Equal bins span the whole array, and not each chunk. True if that changed the query."""
        shared = query.reduction.shared
        open_ended = [
            op
            for op in query.reduction.ops
            if op.name in ("histogram", "approx_quantile")
            and not (op.edges or op.range or shared.edges or shared.range)
        ]
        if not open_ended:
            return False
        ends = make_query(
            ["nanmin", "nanmax"],
            None,
            False,
            {"fetch": True, "timeout": query.timeout, **query.operands},
        )
        ends.reduction.abs = query.reduction.abs
        ends.reduction.dtype = query.reduction.dtype or dtype_number("float64")
        span = [float(end) for end in self._reduce(ends)] if math.prod(self.shape) else [math.nan]
        if any(map(math.isinf, span)):
            raise invalid("equal bins cannot span an infinity; give a range, or edges")
        for op in open_ended:
            op.range.extend([0, 1] if math.isnan(span[0]) else span)
        return True

    def _with_whole_slices(self, dims: Sequence[int]) -> da.Array:
        if all(len(self.chunks[d]) == 1 for d in dims):
            return self._blocks
        size = self._blocks.dtype.itemsize
        needed = size * math.prod(self.shape[d] for d in dims)
        rooms = self._client.run(_tasks.room, on_error="ignore").values()
        if needed > (room := max(rooms, default=needed)):
            message = f"a slice takes {needed} bytes, and no server has more than {room} free"
            raise Error(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{message}; {_tasks.TOO_LARGE}")
        chunks = {d: -1 if d in dims else "auto" for d in range(self.ndim)}
        limit = size * math.prod(map(max, self.chunks))
        return _rechunked(self.to_dask(), chunks, block_size_limit=limit)


def persist(array: Any, client: distributed.Client | None = None) -> Sharded:
    """Computes the chunks of a Dask array or DataArray onto the workers' servers, and waits.

    `client` is by default the current one. Workers start servers of their own, unless a `Plugin`
    has been registered.
    """
    blocks = _as_dask(array)
    dtype_number(blocks.dtype)
    try:
        client = client or distributed.get_client()
    except ValueError:
        raise not_ready("there is no Dask cluster; make a dask.distributed.Client first") from None
    client.register_plugin(DefaultPlugin())
    client.register_plugin(StayWithChunks())
    meta = np.empty((0,) * blocks.ndim, blocks.dtype)
    # A new name each time, since the source may have changed under its own.
    chunks = blocks.map_blocks(
        _tasks.upload, meta=meta, dtype=blocks.dtype, name=f"{UPLOAD}-{uuid.uuid4().hex}"
    )
    with spread_evenly(client, blocks.chunks):
        return Sharded(client, chunks, frame_of(array).labels)
