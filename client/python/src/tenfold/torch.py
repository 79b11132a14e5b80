"""Tenfold's reductions inside a PyTorch model.

    scale = tenfold.torch.remote(hidden, client).rms(dim=-1, keepdim=True)

The forward pass is a Reduce call, and the backward pass a ReduceBackward call.
"""

import dataclasses
import weakref
from typing import Any, NoReturn

import torch

from . import _autograd
from ._client import Client
from ._errors import invalid
from ._query import Query, refuse_tracked_operands
from ._reductions import Reductions
from ._tensor import Tensor

__all__ = ["Reduce", "ReduceBackward", "Remote", "remote"]


@dataclasses.dataclass
class _Kept:
    """A forward pass on the server. Its results keep its input there."""

    results: list[Tensor] = dataclasses.field(default_factory=list)


class Reduce(torch.autograd.Function):
    """Uploads its input and reduces it. The backward pass reads that copy, so the input may change.

    After the results comes an empty *anchor*, which stands for the input in the graph.
    """

    @staticmethod
    def forward(
        ctx: Any, source: torch.Tensor, client: Client, query: Query, kept: _Kept | None
    ) -> tuple[torch.Tensor, ...]:
        resident = client.upload(source, timeout=query.timeout).requires_grad_(kept is not None)
        remote_results = resident._reduce(query)
        results = [r.torch(timeout=query.timeout).to(source.device) for r in remote_results]
        anchor = source.new_empty(0)
        ctx.mark_non_differentiable(*(r for r in results if not r.is_floating_point()))
        if kept is not None:
            kept.results = remote_results
            ctx.kept, ctx.timeout = weakref.proxy(kept), query.timeout
            ctx.set_materialize_grads(False)
            ctx.save_for_backward(anchor)
        return *results, anchor

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        (anchor,) = ctx.saved_tensors
        pairs = zip(ctx.kept.results, grads[:-1], strict=True)
        used = [result for result, grad in pairs if grad is not None]
        given = [grad for grad in grads[:-1] if grad is not None]
        gradient = ReduceBackward.apply(used, ctx.timeout, anchor, *given) if given else None
        return gradient, None, None, None


class ReduceBackward(torch.autograd.Function):
    """Takes the anchor too, so that a second derivative meets its error and is not taken for 0."""

    @staticmethod
    def forward(
        ctx: Any,
        results: list[Tensor],
        timeout: float | None,
        anchor: torch.Tensor,
        *grads: torch.Tensor,
    ) -> torch.Tensor:
        gradient = _autograd.backward(results, grads, timeout=timeout)
        return gradient.torch(timeout=timeout).to(anchor.device, anchor.dtype)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> NoReturn:
        raise NotImplementedError(
            "Tenfold's reductions have no second derivative; use PyTorch's own op for this one"
        )


class Remote(Reductions[torch.Tensor, torch.Tensor]):
    """A PyTorch tensor whose reductions run on a server, and return PyTorch tensors."""

    def __init__(self, tensor: torch.Tensor, client: Client) -> None:
        self._tensor = tensor
        self._client = client

    def _reduce(self, query: Query) -> list[Any]:
        if query.out:
            raise invalid("tenfold.torch takes no out")
        if torch.is_grad_enabled():
            refuse_tracked_operands(query)
        query = dataclasses.replace(query, fetch=False)
        if not (torch.is_grad_enabled() and self._tensor.requires_grad):
            return list(Reduce.apply(self._tensor, self._client, query, None)[:-1])
        # Saved with the anchor, the server's tensors last exactly as long as PyTorch's own would:
        # a loss that is kept for a log does not keep them.
        kept = _Kept()
        with torch.autograd.graph.saved_tensors_hooks(
            lambda anchor: (anchor.detach(), kept), lambda saved: saved[0]
        ):
            return list(Reduce.apply(self._tensor, self._client, query, kept)[:-1])


def remote(tensor: torch.Tensor, client: Client) -> Remote:
    """`tensor` with the reduction methods of a `tenfold.Tensor`, which autograd sees through."""
    return Remote(tensor, client)
