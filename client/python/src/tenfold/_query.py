"""What a call of a reduction method asks for, and the shape of its answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    NamedTuple,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    TypeVar,
)

from numpy.typing import ArrayLike

from . import _proto as pb
from ._arguments import flag, integer, integers, real, text
from ._arrays import DType, dtype_number
from ._errors import invalid
from ._sources import as_array

if TYPE_CHECKING:
    from ._remote import Remote

T = TypeVar("T")
Dim: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
Quantiles: TypeAlias = ArrayLike
Bins: TypeAlias = ArrayLike  # As in NumPy: a count, or edges.
Interpolation: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]
# A tensor on the server, or an array to upload for the call.
Operand: TypeAlias = "Remote[Any, Any] | ArrayLike"
OPERANDS = ("where", "weights", "minus")


class Op(NamedTuple):
    """An op with parameters of its own, for a list in which two ops need different ones."""

    name: str
    correction: float | None = None
    p: float | None = None
    k: int | None = None
    q: "Quantiles | None" = None
    interpolation: Interpolation | None = None
    bins: "Bins | None" = None
    range: Sequence[float] | None = None


Ops: TypeAlias = str | Op | Sequence[str | Op]


class Piece(NamedTuple):
    """The place of a tensor in a larger one, through which its indices then count."""

    whole_shape: Sequence[int]
    start: Sequence[int]


class Options(TypedDict, total=False):
    """The keywords that every reduction takes, besides `fetch`."""

    dtype: DType
    where: "Operand | None"
    weights: "Operand | None"
    minus: "Operand | None"
    abs: bool
    piece: Piece | None
    out: "Remote[Any, Any] | Sequence[Remote[Any, Any]] | None"
    timeout: float | None


class Parameters(Options, total=False):
    """In a list of ops, each of these goes to the ops that take it."""

    correction: float | None
    p: float | None
    k: int | None
    q: "Quantiles | None"
    interpolation: Interpolation | None
    bins: "Bins | None"
    range: Sequence[float] | None


_KEYWORDS = {"fetch", *Options.__optional_keys__}
_PARAMETERS = Op._fields[1:]


class Indexed(NamedTuple, Generic[T]):
    values: T
    indices: T


class MinMax(NamedTuple, Generic[T]):
    min: T
    max: T


class VarMean(NamedTuple, Generic[T]):
    var: T
    mean: T


class StdMean(NamedTuple, Generic[T]):
    std: T
    mean: T


class Histogram(NamedTuple, Generic[T]):
    counts: T
    edges: T


# The ops with two results.
_PAIRS: dict[str, Any] = {
    "max": Indexed,
    "min": Indexed,
    "median": Indexed,
    "nanmedian": Indexed,
    "kthvalue": Indexed,
    "mode": Indexed,
    "aminmax": MinMax,
    "var_mean": VarMean,
    "std_mean": StdMean,
    "histogram": Histogram,
}


def by_op(names: Iterable[str], results: Iterable[T]) -> dict[str, Any]:
    """Groups results by op. The second op of one name is "norm_2", and so on."""
    grouped: dict[str, Any] = {}
    rest = iter(results)
    for name in names:
        key, count = name, 1
        while key in grouped:
            count += 1
            key = f"{name}_{count}"
        grouped[key] = _PAIRS[name](next(rest), next(rest)) if name in _PAIRS else next(rest)
    return grouped


def op_names(reply: "pb.Results") -> list[str]:
    """The ops behind a reply, whose results are named like "var" or "max.indices"."""
    names = [result.name.partition(".") for result in reply.results]
    return [op for op, _, part in names if not part or part == _PAIRS[op]._fields[0]]


@dataclass(slots=True)
class Query:
    names: list[str]
    reduction: "pb.Reduction"
    operands: dict[str, Any]
    out: Sequence[Any]
    fetch: bool
    timeout: float | None

    @property
    def result_count(self) -> int:
        return sum(2 if name in _PAIRS else 1 for name in self.names)


def _set_parameters(op: "pb.Op", values: Iterable[tuple[str, object]]) -> None:
    for name, value in values:
        if value is None:
            continue
        if name not in ("q", "bins", "range"):
            setattr(op, name, {"k": integer, "interpolation": text}.get(name, real)(name, value))
            continue
        if isinstance(value, str):
            raise invalid(f"{name} takes numbers, not {value!r:.80}")
        numbers = as_array(value)
        if numbers.ndim > 1 or getattr(value, "requires_grad", False):
            raise invalid(f"{name} takes a number or a list of numbers, and gets no gradient")
        if numbers.size == 0:
            raise invalid(f"there are no values of {name}")
        if name == "bins" and numbers.ndim == 0:
            op.bins = integer(name, value)
            continue
        getattr(op, "edges" if name == "bins" else name).extend(
            numbers.astype(float).ravel().tolist()
        )
        op.q_axis |= name == "q" and numbers.ndim == 1


def make_query(ops: Ops, dim: Dim, keepdim: bool, options: dict[str, Any]) -> Query:
    reduction = pb.Reduction(keepdim=flag("keepdim", keepdim))
    for op in [ops] if isinstance(ops, str | Op) else ops:
        if isinstance(op, Op):
            added = reduction.ops.add(name=text("an op", op.name))
            _set_parameters(added, zip(_PARAMETERS, op[1:], strict=True))
        else:
            reduction.ops.add(name=text("an op", op))
    if dim is not None:
        reduction.dims.extend(integers("dim", dim))
        if not reduction.dims:
            raise invalid(
                "dim=() means every dim to PyTorch and no dim to NumPy; pass None for every dim"
            )
    names = [op.name for op in reduction.ops]
    query = Query(names, reduction, {}, (), bool(options.get("fetch")), options.get("timeout"))
    for name, value in options.items():
        if name in _PARAMETERS:
            _set_parameters(reduction.shared, [(name, value)])
        elif name not in _KEYWORDS:
            hint = "; Tenfold takes dim and keepdim" if name in ("axis", "keepdims") else ""
            raise TypeError(f"{', '.join(names)} got an unexpected keyword {name!r}{hint}")
        elif value is None:
            pass
        elif name in OPERANDS:
            query.operands[name] = value
        elif name == "out":
            query.out = value if isinstance(value, list | tuple) else [value]
        elif name == "dtype":
            reduction.dtype = dtype_number(value)
        elif name == "abs":
            reduction.abs = flag("abs", value)
        elif name == "piece":
            reduction.piece.SetInParent()
            reduction.piece.whole_shape.extend(integers("piece", value[0]))
            reduction.piece.start.extend(integers("piece", value[1]))
    if query.out and len(query.out) != query.result_count:
        raise invalid(f"out needs {query.result_count} tensors, not {len(query.out)}")
    return query


def _requires_grad(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_requires_grad, value))
    return bool(getattr(value, "requires_grad", False))


def refuse_tracked_operands(query: Query) -> None:
    for role, operand in query.operands.items():
        if _requires_grad(operand):
            raise invalid(f"no gradient flows to {role}, which requires one; pass its .detach()")
