"""What runs on the workers. Each task is one or a few calls to its server."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import distributed
import grpc

from .. import _proto as pb
from .._arrays import DTYPE_NAMES, Array, dtype_number
from .._errors import Error
from .._query import Piece, Query
from .._tensor import Tensor
from ._worker import Chunk, server, task

Block = Chunk | Array
TOO_LARGE = (
    "an order statistic needs each slice on one server; approx_quantile and histogram do not"
)


class Request(NamedTuple):
    """A Query that can be pickled, without its operands."""

    reduction: bytes
    roles: tuple[str, ...]
    timeout: float | None

    def query(self, operands: Sequence[Block], piece: Piece) -> Query:
        reduction = pb.Reduction.FromString(self.reduction)
        reduction.piece.CopyFrom(pb.Piece(whole_shape=piece.whole_shape, start=piece.start))
        given = dict(zip(self.roles, map(_resident, operands), strict=True))
        return Query([op.name for op in reduction.ops], reduction, given, (), True, self.timeout)


class Result(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str


def _resident(block: Block) -> Tensor:
    return block.tensor() if isinstance(block, Chunk) else server().upload(block)


@task
def infer(request: Request, *types: tuple[tuple[int, ...], str]) -> tuple[list[Result], bool]:
    """The results for an input and operands of these types, and whether they have a state."""
    kinds = [pb.TensorType(shape=shape, dtype=dtype_number(dtype)) for shape, dtype in types]
    message = pb.InferReduceRequest(
        reduction=pb.Reduction.FromString(request.reduction),
        **dict(zip(("input", *request.roles), kinds, strict=True)),
    )
    reply = server()._connection.call("InferReduce", message, request.timeout)
    described = [(result.name, result.tensor.type) for result in reply.results]
    return [Result(n, tuple(t.shape), DTYPE_NAMES[t.dtype]) for n, t in described], reply.has_state


def room(dask_worker: distributed.Worker) -> int:
    info = server(dask_worker).info()
    memory = info.gpus[0] if info.gpus else info
    return memory.memory_limit - memory.memory_used


@task
def upload(block: Array) -> Chunk:
    return Chunk(server().upload(block))


@task
def download(chunk: Chunk) -> Array:
    return chunk.numpy()


@task
def reduce(request: Request, piece: Piece, block: Block, *operands: Block) -> list[Array]:
    try:
        return _resident(block)._reduce(request.query(operands, piece))
    except Error as error:
        if error.code == grpc.StatusCode.RESOURCE_EXHAUSTED and not isinstance(block, Chunk):
            raise Error(error.code, f"{error.message}; {TOO_LARGE}") from None
        raise


@task
def state(request: Request, piece: Piece, block: Block, *operands: Block) -> Any:
    return _resident(block)._state(request.query(operands, piece))


@task
def merge(finish: bool, timeout: float | None, states: Sequence[Array]) -> Any:
    """One state, or the results."""
    with server().batch(timeout=timeout) as batch:
        handles = [batch.use(one).handle for one in states]
        batch._add(pb.MergeRequest(states=handles, finish=finish, fetch=True), 0, None)
        step = batch._steps[-1]
    return step.results if finish else step.results[0]


@task
def gradient(
    request: Request,
    piece: Piece,
    merged: Array | None,
    grads: Sequence[Array | None],
    block: Block,
    *operands: Block,
) -> Chunk:
    query = request.query(operands, piece)
    query.fetch = False
    return Chunk(_resident(block)._gradient(query, grads, merged))
