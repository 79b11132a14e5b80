"""Tenfold's reductions inside a PyTorch model.

    scale = tenfold.torch.remote(hidden, client).rms(dim=-1, keepdim=True)

The forward pass is a Reduce call, and the backward pass a ReduceBackward call.
"""

import dataclasses
from typing import Any, NoReturn

import torch

from . import _autograd
from ._client import Client
from ._errors import invalid
from ._query import Query, refuse_tracked_operands
from ._reductions import Reductions
from ._tensor import Tensor

__all__ = ["Reduce", "ReduceBackward", "Remote", "remote"]


class Reduce(torch.autograd.Function):
    """Uploads its input and reduces it. The server keeps the input for as long as PyTorch does."""

    @staticmethod
    def forward(
        ctx: Any, source: torch.Tensor, client: Client, query: Query, tracked: bool
    ) -> tuple[torch.Tensor, ...]:
        resident = client.upload(source, timeout=query.timeout).requires_grad_(tracked)
        ctx.results, ctx.timeout = resident._reduce(query), query.timeout
        results = tuple(r.torch(timeout=query.timeout).to(source.device) for r in ctx.results)
        ctx.mark_non_differentiable(*(r for r in results if not r.is_floating_point()))
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(source)
        return results

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        (source,) = ctx.saved_tensors
        used = [result for result, grad in zip(ctx.results, grads, strict=True) if grad is not None]
        given = [grad for grad in grads if grad is not None]

        gradient = ReduceBackward.apply(used, ctx.timeout, source, *given) if given else None
        # A loss that is kept for a log must not keep its step's tensors on the server.
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            del ctx.results
        return gradient, None, None, None


class ReduceBackward(torch.autograd.Function):
    """Takes the input too, so that a second derivative meets its error and is not taken for 0."""

    @staticmethod
    def forward(
        ctx: Any,
        results: list[Tensor],
        timeout: float | None,
        source: torch.Tensor,
        *grads: torch.Tensor,
    ) -> torch.Tensor:
        gradient = _autograd.backward(results, grads, timeout=timeout)
        return gradient.torch(timeout=timeout).to(source.device, source.dtype)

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
        tracked = torch.is_grad_enabled() and self._tensor.requires_grad
        query = dataclasses.replace(query, fetch=False)
        return list(Reduce.apply(self._tensor, self._client, query, tracked))


def remote(tensor: torch.Tensor, client: Client) -> Remote:
    """`tensor` with the reduction methods of a `tenfold.Tensor`, which autograd sees through."""
    return Remote(tensor, client)
