"""The grid in NumPy's terms, for NumPy, JAX and CuPy, and in float64 for the reference."""

import math

from grid import Q


def flattened(xp, x, dims):
    """For ops that take one dim: the tensor, and the dim that stands for `dims`."""
    if len(dims) == 1:
        return x, dims[0]
    kept = [d for d in range(x.ndim) if d not in dims]
    x = xp.permute(x, (*kept, *dims)) if hasattr(xp, "permute") else x.transpose(*kept, *dims)
    return x.reshape(*x.shape[: len(kept)], -1), -1


def forward(xp, op, x, dims):
    if op == "four":
        return tuple(forward(xp, each, x, dims)[0] for each in ("mean", "var", "amin", "amax"))
    if op == "argmax":
        return (xp.argmax(*flattened(xp, x, dims)),)
    if op == "median" and xp.__name__ == "jax.numpy":
        return (xp.quantile(x, 0.5, axis=dims, method="lower"),)
    if op == "median":
        x, dim = flattened(xp, x, dims)
        middle = (x.shape[dim] - 1) // 2
        return (xp.take(xp.partition(x, middle, axis=dim), middle, axis=dim),)
    if op == "quantiles":
        return (xp.quantile(x, xp.asarray(Q), axis=dims),)
    if op == "mode":  # Of one slice.
        values, counts = xp.unique(x, return_counts=True)
        return (values[counts.argmax()],)
    if op == "var":
        return (xp.var(x, axis=dims, ddof=1),)
    if op == "norm" and xp.__name__ == "numpy":
        axes = list(range(x.ndim))
        return (xp.sqrt(xp.einsum(x, axes, x, axes, [d for d in axes if d not in dims])),)
    if op == "norm":
        return (xp.sqrt(xp.sum(x * x, axis=dims)),)
    if op == "logsumexp":
        top = xp.amax(x, axis=dims, keepdims=True)
        return (xp.log(xp.sum(xp.exp(x - top), axis=dims)) + xp.squeeze(top, dims),)
    return (getattr(xp, op)(x, axis=dims),)


def saved_for_backward(xp, op, x, dims):
    return xp.expand_dims(xp.asarray(forward(xp, "mean" if op == "var" else op, x, dims)[0]), dims)


def backward(xp, op, x, dims, saved, grad):
    grad = xp.expand_dims(grad, dims)
    if op == "sum":
        return xp.broadcast_to(grad, x.shape).copy()
    if op == "var":
        gradient = x - saved
        gradient *= grad * (2 / (math.prod(x.shape[d] for d in dims) - 1))
        return gradient
    if op == "norm":
        return x * (grad / saved)
    if op == "logsumexp":
        gradient = xp.exp(x - saved)
        gradient *= grad
        return gradient
    if op == "prod":
        return grad * saved / x
    ties = x == saved
    return ties * (grad / xp.sum(ties, axis=dims, keepdims=True, dtype=x.dtype))
