"""Remembers which forward pass made a tensor, and runs the backward passes that lead from it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import _proto as pb
from ._connection import Handle
from ._errors import invalid, not_ready
from ._labels import Frame, gradient_lined_up
from ._query import Operand

if TYPE_CHECKING:
    from ._tensor import Tensor


class Origin(NamedTuple):
    """Result `place` of the `results` of a kept forward pass, whose input came from `parent`."""

    kept: Handle
    place: int
    results: int
    parent: "Origin | None"
    input_frame: Frame


def record(source: "Tensor", kept: Handle | None, results: Sequence["Tensor"]) -> None:
    parent = source._origin
    for place, result in enumerate(results):
        if kept is not None and "float" in result.dtype:
            result._origin = Origin(kept, place, len(results), parent, source._frame)
            result.requires_grad = True
        elif result._origin is not None:  # An `out` that held an earlier result.
            result._origin, result.requires_grad = None, False


def backward(
    results: Sequence["Tensor"],
    grads: "Sequence[Operand | None] | None" = None,
    *,
    timeout: float | None = None,
) -> "Tensor":
    """The sum of the gradients through several results of one reduction, in one pass.

    Without `grads` they are ones, and None leaves its result out. A reduction of a result is
    followed back to the first input.
    """
    ones = grads is None
    grads = [None] * len(results) if grads is None else grads
    origins = [result._origin for result in results if result._origin is not None]
    if len(origins) < len(results):
        raise not_ready(
            "this tensor is not a floating result of a reduction that keeps its forward pass; "
            "call requires_grad_() on the very tensor or view that you reduce, outside a batch"
        )
    places = {origin.place for origin in origins}
    passes = {origin.kept for origin in origins}
    if len(passes) != 1 or not len(places) == len(grads) == len(results):
        raise invalid("backward takes different results of one reduction, and a gradient for each")
    first, origin = results[0], origins[0]
    alive: list[object] = []
    handles = {}
    for result, (_, place, *_), grad in zip(results, origins, grads, strict=True):
        if ones and origin.results > 1:
            grad = first.client.upload(np.float32(1), device=first.device).expand(result.shape)
        if grad is not None:
            handles[place] = first._handle_of(gradient_lined_up(grad, origin.input_frame), alive)
    while True:
        listed = (
            [handles.get(place, "") for place in range(origin.results)]
            if handles or not ones
            else []
        )
        request = pb.ReduceBackwardRequest(kept=origin.kept.text, gradients=listed)
        gradient: Tensor = first._send("ReduceBackward", request, 1, timeout)[0]
        if origin.parent is None:
            return gradient
        origin = origin.parent
        handles = {origin.place: gradient.handle}
