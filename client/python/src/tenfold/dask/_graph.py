"""The Dask graph of one reduction."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from .._errors import invalid
from .._query import Piece
from . import _tasks
from ._placement import GRADIENT
from ._tasks import Request, Result

Index = tuple[int, ...]
Key = tuple[Any, ...]

FAN_IN = 16


class Graph:
    """`blocks` are the input's, and `operands` are chunked like it wherever they do not broadcast.

    A *column* is the blocks that share their results. Its index is theirs, with 0 in reduced dims.
    """

    def __init__(
        self,
        request: Request,
        blocks: da.Array,
        operands: Sequence[da.Array],
        dims: Sequence[int],
        keepdim: bool,
    ) -> None:
        self._request = request
        self._blocks = blocks
        self._dims = dims
        self._result_dims = [d for d in range(blocks.ndim) if keepdim or d not in dims]
        self._arrays = [blocks, *operands]
        self._is_split = any(blocks.numblocks[d] > 1 for d in dims)
        self._starts = [[0, *itertools.accumulate(sizes)] for sizes in blocks.chunks]
        self._token = tokenize(tuple(request), [array.name for array in self._arrays])
        self._tasks: dict[Key, Any] = {}

    def results(self, results: Sequence[Result]) -> list[da.Array]:
        finished = {}
        for column in self._columns():
            if self._is_split:
                finished[column] = self._tree(column, finish=True)
            else:
                run = partial(_tasks.reduce, self._request, self._piece(column))
                finished[column] = self._add("reduce", column, run, *self._inputs(column))
        arrays = []
        for place, result in enumerate(results):
            name = f"tenfold-result-{tokenize(self._token, place)}"
            tasks: dict[Key, Any] = {}
            for column, key in finished.items():
                index = self._result_index(result, column)
                tasks.setdefault((name, *index), (operator.getitem, key, place))
            graph = HighLevelGraph.from_collections(name, self._tasks | tasks, self._arrays)
            arrays.append(da.Array(graph, name, self._chunks_of(result), np.dtype(result.dtype)))
        return arrays

    def gradient(
        self, results: Sequence[Result], grads: Sequence[da.Array | None], dtype: str
    ) -> da.Array:
        """An array whose blocks are Chunks. `grads` has an entry for each result, or none."""
        given = []
        for result, grad in zip(results, grads, strict=False):
            if grad is not None and grad.shape != result.shape:
                shapes = f"{list(result.shape)}, not {list(grad.shape)}"
                raise invalid(f"the gradient of {result.name} must be of shape {shapes}")
            given.append(None if grad is None else grad.rechunk(self._chunks_of(result)))
        inputs = [*self._arrays, *(grad for grad in given if grad is not None)]
        name = f"{GRADIENT}-{tokenize(self._token, [g is not None and g.name for g in given])}"
        for column in self._columns():
            merged = self._tree(column, finish=False) if self._is_split else None
            incoming = [
                None if grad is None else (grad.name, *self._result_index(result, column))
                for result, grad in zip(results, given, strict=False)
            ]
            for index in self._members(column):
                run = partial(_tasks.gradient, self._request, self._piece(index))
                self._tasks[name, *index] = (run, merged, incoming, *self._inputs(index))
        graph = HighLevelGraph.from_collections(name, self._tasks, inputs)
        return da.Array(graph, name, self._blocks.chunks, np.dtype(dtype))

    def _columns(self) -> Iterator[Index]:
        counts = [1 if d in self._dims else n for d, n in enumerate(self._blocks.numblocks)]
        return itertools.product(*map(range, counts))

    def _members(self, column: Index) -> Iterator[Index]:
        counts = self._blocks.numblocks
        return itertools.product(
            *(range(counts[d]) if d in self._dims else [i] for d, i in enumerate(column))
        )

    def _piece(self, index: Index) -> Piece:
        return Piece(self._blocks.shape, [self._starts[d][i] for d, i in enumerate(index)])

    def _inputs(self, index: Index) -> Iterator[Key]:
        for array in self._arrays:
            own = zip(index[len(index) - array.ndim :], array.numblocks, strict=True)
            yield (array.name, *(i if count > 1 else 0 for i, count in own))

    def _add(self, kind: str, index: Index, *task: Any) -> Key:
        key = (f"tenfold-{kind}-{self._token}", *index)
        self._tasks[key] = task
        return key

    def _tree(self, column: Index, finish: bool) -> Key:
        keys = [
            self._add(
                "state",
                index,
                partial(_tasks.state, self._request, self._piece(index)),
                *self._inputs(index),
            )
            for index in self._members(column)
        ]
        merge = partial(_tasks.merge, False, self._request.timeout)
        level = 0
        while len(keys) > FAN_IN:
            level += 1
            keys = [
                self._add("merge", (*column, level, first), merge, keys[first : first + FAN_IN])
                for first in range(0, len(keys), FAN_IN)
            ]
        last = partial(_tasks.merge, finish, self._request.timeout)
        return self._add("finish" if finish else "whole", column, last, keys)

    def _own_axes(self, result: Result) -> tuple[Index, Index] | None:
        """Those of quantiles before the input's, and of bins after. None for edges."""
        if result.name.endswith(".edges"):
            return None
        if result.name.endswith(".counts"):
            return (), result.shape[-1:]
        return result.shape[: len(result.shape) - len(self._result_dims)], ()

    def _chunks_of(self, result: Result) -> tuple[Index, ...]:
        if (axes := self._own_axes(result)) is None:
            return (result.shape,)
        kept = [(1,) if d in self._dims else self._blocks.chunks[d] for d in self._result_dims]
        return (*((size,) for size in axes[0]), *kept, *((size,) for size in axes[1]))

    def _result_index(self, result: Result, column: Index) -> Index:
        if (axes := self._own_axes(result)) is None:
            return (0,)
        return (*[0] * len(axes[0]), *(column[d] for d in self._result_dims), *[0] * len(axes[1]))
