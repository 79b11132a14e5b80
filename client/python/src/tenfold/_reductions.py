"""The reduction methods, with PyTorch's names and arguments, for every kind of tensor."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar, Unpack

from ._arguments import flag
from ._errors import invalid
from ._query import (
    Dim,
    Histogram,
    Indexed,
    MinMax,
    Ops,
    Parameters,
    Query,
    StdMean,
    VarMean,
    by_op,
    make_query,
)
from ._signatures import ApproxQuantile, Binned, IndexedAlongDim, Kth, Norm, Plain, Quantile, Spread

R = TypeVar("R")
F = TypeVar("F")


def _run(self: "Reductions[Any, Any]", op: str, dim: Dim, keepdim: bool, options: Any) -> Any:
    return by_op([op], self._reduce(make_query(op, dim, keepdim, options)))[op]


def _method(function: Callable[..., Any], name: str, doc: str) -> Any:
    function.__name__, function.__qualname__ = name, f"Tensor.{name}"
    function.__doc__ = f"{doc} See `reduce` for the keywords."
    return function


def _plain(op: str, doc: str) -> Any:
    def method(self: Any, dim: Dim = None, keepdim: bool = False, **options: Any) -> Any:
        return _run(self, op, dim, keepdim, options)

    return _method(method, op, doc)


def _spread(op: str, doc: str) -> Any:
    def method(
        self: Any,
        dim: Dim = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
        **options: Any,
    ) -> Any:
        if isinstance(dim, bool) and unbiased is None:  # PyTorch's x.var(False)
            dim, unbiased = None, dim
        if unbiased is not None and correction is not None:
            raise invalid(f"{op} takes unbiased or correction, not both")
        options["correction"] = correction if unbiased is None else int(flag("unbiased", unbiased))
        return _run(self, op, dim, keepdim, options)

    return _method(method, op, f"{doc} The divisor is n - correction; by default n - 1.")


def _norm() -> Any:
    def method(
        self: Any, p: object = 2, dim: Dim = None, keepdim: bool = False, **options: Any
    ) -> Any:
        return _run(self, "norm", dim, keepdim, {"p": None if p == "fro" else p, **options})

    return _method(method, "norm", "The vector p-norm.")


def _indexed(op: str, without_dim: str, doc: str) -> Any:
    def method(self: Any, dim: Dim = None, keepdim: bool = False, **options: Any) -> Any:
        return _run(self, without_dim if dim is None else op, dim, keepdim, options)

    return _method(method, op, f"{doc} With a dim, it gives values and indices.")


def _kthvalue() -> Any:
    def method(self: Any, k: int, dim: Dim = -1, keepdim: bool = False, **options: Any) -> Any:
        return _run(self, "kthvalue", dim, keepdim, {"k": k, **options})

    return _method(method, "kthvalue", "The k-th smallest element, from 1, and its index.")


def _mode() -> Any:
    def method(self: Any, dim: Dim = -1, keepdim: bool = False, **options: Any) -> Any:
        return _run(self, "mode", dim, keepdim, options)

    return _method(method, "mode", "The smallest of the most frequent values, and its last index.")


def _quantile(op: str, doc: str) -> Any:
    def method(self: Any, q: object, dim: Dim = None, keepdim: bool = False, **options: Any) -> Any:
        return _run(self, op, dim, keepdim, {"q": q, **options})

    return _method(method, op, f"{doc} For a list of q, the result has a first axis for them.")


def _histogram() -> Any:
    def method(
        self: Any, bins: object = 10, dim: Dim = None, keepdim: bool = False, **options: Any
    ) -> Any:
        return _run(self, "histogram", dim, keepdim, {"bins": bins, **options})

    doc = "Counts, with a last axis for the bins, and edges. `bins` and `range` are as in NumPy."
    return _method(method, "histogram", doc)


class Reductions(ABC, Generic[R, F]):
    """The methods return an R, or with fetch=True an F."""

    __slots__ = ()

    @abstractmethod
    def _reduce(self, query: Query) -> list[Any]:
        """The results of all the ops, in order."""

    def reduce(
        self,
        ops: Ops,
        dim: Dim = None,
        keepdim: bool = False,
        *,
        fetch: bool = False,
        **options: Unpack[Parameters],
    ) -> dict[str, Any]:
        """Several ops from one read of the data, as a dict by op name.

        Every reduction method takes these keywords:

        minus, abs, dtype: subtract a tensor, take magnitudes, cast; in that order.
        where, weights: a bool mask; a weight for each element. They broadcast, as does `minus`.
        out: a view to write each result into, of exactly its shape and dtype.
        fetch: return NumPy arrays, in the same round trip.
        timeout: in seconds.
        """
        query = make_query(ops, dim, keepdim, {**options, "fetch": fetch})
        return by_op(query.names, self._reduce(query))

    sum: Plain[R, F] = _plain("sum", "The sum.")
    mean: Plain[R, F] = _plain("mean", "The mean.")
    prod: Plain[R, F] = _plain("prod", "The product.")
    count_nonzero: Plain[R, F] = _plain("count_nonzero", "How many elements are not zero.")
    all: Plain[R, F] = _plain("all", "Whether no element is zero.")
    any: Plain[R, F] = _plain("any", "Whether some element is not zero.")

    var: Spread[R, F] = _spread("var", "The variance.")
    std: Spread[R, F] = _spread("std", "The standard deviation.")
    var_mean: Spread[VarMean[R], VarMean[F]] = _spread("var_mean", "The variance and the mean.")
    std_mean: Spread[StdMean[R], StdMean[F]] = _spread("std_mean", "The deviation and the mean.")

    norm: Norm[R, F] = _norm()
    rms: Plain[R, F] = _plain("rms", "The root of the mean square.")
    logsumexp: Plain[R, F] = _plain("logsumexp", "The logarithm of the sum of exponentials.")

    amax: Plain[R, F] = _plain("amax", "The largest element.")
    amin: Plain[R, F] = _plain("amin", "The smallest element.")
    aminmax: Plain[MinMax[R], MinMax[F]] = _plain("aminmax", "The smallest and largest element.")
    max: IndexedAlongDim[R, F] = _indexed("max", "amax", "The largest element.")
    min: IndexedAlongDim[R, F] = _indexed("min", "amin", "The smallest element.")
    argmax: Plain[R, F] = _plain("argmax", "The first index of the largest element.")
    argmin: Plain[R, F] = _plain("argmin", "The first index of the smallest element.")

    median: IndexedAlongDim[R, F] = _indexed("median", "median_value", "The lower middle element.")
    kthvalue: Kth[Indexed[R], Indexed[F]] = _kthvalue()
    mode: Plain[Indexed[R], Indexed[F]] = _mode()
    quantile: Quantile[R, F] = _quantile("quantile", "The quantiles at q, from 0 to 1.")

    histogram: Binned[Histogram[R], Histogram[F]] = _histogram()
    approx_quantile: ApproxQuantile[R, F] = _quantile(
        "approx_quantile", "Quantiles from a histogram with these `bins`, and so with a state."
    )

    nansum: Plain[R, F] = _plain("nansum", "The sum, without NaN.")
    nanmean: Plain[R, F] = _plain("nanmean", "The mean, without NaN.")
    nanprod: Plain[R, F] = _plain("nanprod", "The product, without NaN.")
    nanvar: Spread[R, F] = _spread("nanvar", "The variance, without NaN.")
    nanstd: Spread[R, F] = _spread("nanstd", "The standard deviation, without NaN.")
    nanrms: Plain[R, F] = _plain("nanrms", "The root of the mean square, without NaN.")
    nanmax: Plain[R, F] = _plain("nanmax", "The largest element that is not NaN.")
    nanmin: Plain[R, F] = _plain("nanmin", "The smallest element that is not NaN.")
    nanmedian: IndexedAlongDim[R, F] = _indexed(
        "nanmedian", "nanmedian_value", "The median, without NaN."
    )
    nanquantile: Quantile[R, F] = _quantile("nanquantile", "The quantiles, without NaN.")
