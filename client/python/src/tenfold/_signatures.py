"""The signatures of the reduction methods, for type checkers.

R is what a method returns, and F what it returns with fetch=True.
"""

from collections.abc import Sequence
from typing import Literal, Protocol, TypeVar, Unpack, overload

from ._query import Bins, Dim, Indexed, Interpolation, Options, Quantiles

R = TypeVar("R", covariant=True)
F = TypeVar("F", covariant=True)
# Indexed, being a tuple type, is invariant.
S = TypeVar("S")
G = TypeVar("G")
No = Literal[False]
Yes = Literal[True]


# fmt: off
class Plain(Protocol[R, F]):
    @overload
    def __call__(self, dim: Dim = None, keepdim: bool = False, *,
                 fetch: No = False, **options: Unpack[Options]) -> R: ...
    @overload
    def __call__(self, dim: Dim = None, keepdim: bool = False, *,
                 fetch: Yes, **options: Unpack[Options]) -> F: ...


class Spread(Protocol[R, F]):
    @overload
    def __call__(self, dim: Dim = None, unbiased: bool | None = None, keepdim: bool = False, *,
                 correction: float | None = None,
                 fetch: No = False, **options: Unpack[Options]) -> R: ...
    @overload
    def __call__(self, dim: Dim = None, unbiased: bool | None = None, keepdim: bool = False, *,
                 correction: float | None = None,
                 fetch: Yes, **options: Unpack[Options]) -> F: ...


class Norm(Protocol[R, F]):
    @overload
    def __call__(self, p: float | Literal["fro"] | None = 2, dim: Dim = None, keepdim: bool = False,
                 *, fetch: No = False, **options: Unpack[Options]) -> R: ...
    @overload
    def __call__(self, p: float | Literal["fro"] | None = 2, dim: Dim = None, keepdim: bool = False,
                 *, fetch: Yes, **options: Unpack[Options]) -> F: ...


class Kth(Protocol[R, F]):
    @overload
    def __call__(self, k: int, dim: Dim = -1, keepdim: bool = False, *,
                 fetch: No = False, **options: Unpack[Options]) -> R: ...
    @overload
    def __call__(self, k: int, dim: Dim = -1, keepdim: bool = False, *,
                 fetch: Yes, **options: Unpack[Options]) -> F: ...


class Quantile(Protocol[R, F]):
    @overload
    def __call__(self, q: Quantiles, dim: Dim = None, keepdim: bool = False, *,
                 interpolation: Interpolation = "linear",
                 fetch: No = False, **options: Unpack[Options]) -> R: ...
    @overload
    def __call__(self, q: Quantiles, dim: Dim = None, keepdim: bool = False, *,
                 interpolation: Interpolation = "linear",
                 fetch: Yes, **options: Unpack[Options]) -> F: ...


class Binned(Protocol[R, F]):
    @overload
    def __call__(self, bins: Bins = 10, dim: Dim = None, keepdim: bool = False, *,
                 range: Sequence[float] | None = None,
                 fetch: No = False, **options: Unpack[Options]) -> R: ...
    @overload
    def __call__(self, bins: Bins = 10, dim: Dim = None, keepdim: bool = False, *,
                 range: Sequence[float] | None = None,
                 fetch: Yes, **options: Unpack[Options]) -> F: ...


class ApproxQuantile(Protocol[R, F]):
    @overload
    def __call__(self, q: Quantiles, dim: Dim = None, keepdim: bool = False, *,
                 bins: Bins, range: Sequence[float] | None = None,
                 fetch: No = False, **options: Unpack[Options]) -> R: ...
    @overload
    def __call__(self, q: Quantiles, dim: Dim = None, keepdim: bool = False, *,
                 bins: Bins, range: Sequence[float] | None = None,
                 fetch: Yes, **options: Unpack[Options]) -> F: ...


class IndexedAlongDim(Protocol[S, G]):
    @overload
    def __call__(self, dim: None = None, keepdim: bool = False, *,
                 fetch: No = False, **options: Unpack[Options]) -> S: ...
    @overload
    def __call__(self, dim: None = None, keepdim: bool = False, *,
                 fetch: Yes, **options: Unpack[Options]) -> G: ...
    @overload
    def __call__(self, dim: int | tuple[int, ...] | list[int], keepdim: bool = False, *,
                 fetch: No = False, **options: Unpack[Options]) -> Indexed[S]: ...
    @overload
    def __call__(self, dim: int | tuple[int, ...] | list[int], keepdim: bool = False, *,
                 fetch: Yes, **options: Unpack[Options]) -> Indexed[G]: ...
# fmt: on
