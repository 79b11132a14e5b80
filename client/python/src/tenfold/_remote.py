"""The requests about a tensor, whether they are sent at once or in a batch."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar, Unpack

from . import _proto as pb
from ._arguments import integer, integers
from ._errors import invalid
from ._labels import frame_of, gradient_lined_up, lined_up
from ._query import Dim, Operand, Ops, Parameters, Query, make_query, refuse_tracked_operands
from ._reductions import Reductions

R = TypeVar("R")
F = TypeVar("F")


def _subscript(key: object) -> "pb.Subscript":
    subscript = pb.Subscript()
    if isinstance(key, slice):
        subscript.slice.SetInParent()
        for field in ("start", "stop", "step"):
            if (value := getattr(key, field)) is not None:
                setattr(subscript.slice, field, integer("a slice", value))
    elif key is Ellipsis:
        subscript.ellipsis = True
    elif getattr(key, "ndim", 0) > 0 or isinstance(key, list):
        raise invalid("an index takes integers, slices, ... and None; for a mask, pass where=")
    elif key is not None:
        subscript.index = integer("an index", key)
    return subscript


def _sizes(name: str, given: tuple[Any, ...]) -> "pb.Integers":
    """PyTorch takes sizes one by one, or as one sequence."""
    return pb.Integers(values=integers(name, given[0] if len(given) == 1 else given))


class Remote(Reductions[R, F]):
    __slots__ = ()

    @property
    @abstractmethod
    def handle(self) -> str: ...

    @abstractmethod
    def _handle_of(self, operand: Operand, alive: list[object]) -> str:
        """Uploads the operand if it is an array. `alive` keeps it until the call is over."""

    @abstractmethod
    def _send(self, method: str, request: Any, count: int, timeout: float | None) -> list[Any]:
        """The `count` results of a request."""

    def __getitem__(self, key: object) -> R:
        """A view by integers, slices with positive steps, ... and None."""
        keys = key if isinstance(key, tuple) else (key,)
        return self._view(index=pb.Subscripts(values=map(_subscript, keys)))

    def permute(self, *dims: int | Sequence[int]) -> R:
        return self._view(permute=_sizes("permute", dims))

    def expand(self, *sizes: int | Sequence[int]) -> R:
        return self._view(expand=_sizes("expand", sizes))

    def reshape(self, *shape: int | Sequence[int]) -> R:
        """Always a view: FAILED_PRECONDITION where only a copy could have that shape."""
        return self._view(reshape=_sizes("reshape", shape))

    def _as_strided(self, size: Sequence[int], stride: Sequence[int], offset: int) -> R:
        return self._view(
            shape=integers("size", size),
            strides=integers("stride", stride),
            offset=integer("offset", offset),
        )

    def state(
        self, ops: Ops, dim: Dim = None, keepdim: bool = False, **options: Unpack[Parameters]
    ) -> R:
        """The partial state behind `reduce`, as a uint8 tensor for `merge` and `finish`."""
        return self._state(make_query(ops, dim, keepdim, dict(options)))

    def gradient(
        self,
        ops: Ops,
        dim: Dim = None,
        keepdim: bool = False,
        *,
        grads: "Sequence[Operand | None]" = (),
        state: "Operand | None" = None,
        **options: Unpack[Parameters],
    ) -> R:
        """This tensor's gradient through `reduce`, with no forward pass before.

        `grads` has one entry per result, None to leave it out; by default they are all ones. If
        this tensor is a piece of a larger one, `state` is the merged state of the whole.
        """
        return self._gradient(make_query(ops, dim, keepdim, dict(options)), grads, state)

    def _state(self, query: Query) -> R:
        alive: list[object] = []
        request = self._reduce_request(query, alive)
        request.as_state = True
        state: R = self._send("Reduce", request, 1, query.timeout)[0]
        return state

    def _gradient(
        self, query: Query, grads: "Sequence[Operand | None]", state: "Operand | None"
    ) -> R:
        if query.out:
            raise invalid("a gradient takes no out")
        refuse_tracked_operands(query)
        grads = [gradient_lined_up(grad, frame_of(self)) for grad in grads]
        alive: list[object] = []
        request = pb.ReduceBackwardRequest(
            inputs=self._inputs(query, alive),
            reduction=query.reduction,
            gradients=["" if grad is None else self._handle_of(grad, alive) for grad in grads],
            state="" if state is None else self._handle_of(state, alive),
            fetch=query.fetch,
        )
        gradient: R = self._send("ReduceBackward", request, 1, query.timeout)[0]
        return gradient

    def _view(self, **fields: Any) -> R:
        view: R = self._send("View", pb.ViewRequest(handle=self.handle, **fields), 1, None)[0]
        return view

    def _inputs(self, query: Query, alive: list[object]) -> "pb.Inputs":
        handles = {
            role: self._handle_of(lined_up(role, operand, frame_of(self)), alive)
            for role, operand in query.operands.items()
        }
        return pb.Inputs(input=self.handle, **handles)

    def _reduce_request(self, query: Query, alive: list[object]) -> "pb.ReduceRequest":
        request = pb.ReduceRequest(
            inputs=self._inputs(query, alive), reduction=query.reduction, fetch=query.fetch
        )
        for view in query.out:
            if not isinstance(view, Remote):
                raise invalid(f"out takes tensors on the server, not a {type(view).__name__}")
            request.out.append(self._handle_of(view, alive))
        return request
