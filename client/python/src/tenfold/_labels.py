"""Lines up operands whose dims have names, as in xarray, with the input of a reduction.

The server broadcasts by position, which puts weights for "lat" along "lon" if the sizes allow it.
"""

from typing import Any, NamedTuple, TypeAlias

from ._arrays import is_instance
from ._errors import invalid

# The names of an array's dims, in order, each with its pandas index or None.
Labels: TypeAlias = dict[Any, Any]


class Frame(NamedTuple):
    """What is known of a tensor's dims."""

    shape: tuple[int, ...] | None = None
    labels: Labels | None = None


def frame_of(value: Any) -> Frame:
    if is_instance(value, "xarray", "DataArray", "Variable"):
        indexes = getattr(value, "indexes", {})
        return Frame(value.shape, {dim: indexes.get(dim) for dim in value.dims})
    if is_instance(value, "netCDF4", "Variable") and len(set(value.dimensions)) == value.ndim:
        return Frame(value.shape, dict.fromkeys(value.dimensions))
    frame: Frame = getattr(value, "_frame", Frame())
    return frame


def lined_up(role: str, operand: Any, source: Frame) -> Any:
    """`operand` with its dims where broadcasting pairs them with those of `source` by name."""
    shape, labels = frame_of(operand)
    if not labels or shape is None:
        return operand
    if source.labels is None:
        _check_fits_one_way(role, shape, labels, source)
        return operand
    _check_labels_agree(role, labels, source.labels)
    if list(labels) == list(source.labels):
        return operand
    order = [list(labels).index(dim) for dim in source.labels if dim in labels]
    widen = tuple(slice(None) if dim in labels else None for dim in source.labels)
    if is_instance(operand, "netCDF4", "Variable"):
        return operand[...].transpose(order)[widen]
    if is_instance(operand, "xarray", "DataArray", "Variable"):
        return operand.data.transpose(order)[widen]
    if hasattr(operand, "to_dask"):
        return operand.to_dask().transpose(order)[widen]
    return operand.permute(order)[widen]


def gradient_lined_up(grad: Any, source: Frame) -> Any:
    """The same for the gradient of a result, which has only some of the dims of `source`."""
    shape, labels = frame_of(grad)
    if labels and source.labels and labels.keys() <= source.labels.keys():
        kept = {dim: index for dim, index in source.labels.items() if dim in labels}
        return lined_up("a gradient", grad, Frame(labels=kept))
    return lined_up("a gradient", grad, Frame(shape))


def _check_fits_one_way(role: str, shape: tuple[int, ...], labels: Labels, source: Frame) -> None:
    for size, dim in zip(shape, labels, strict=True):
        if size > 1 and (source.shape is None or source.shape.count(size) > 1):
            raise invalid(
                f"{role} has the dim {dim!r}, but the input has no names to say where that goes; "
                f"upload the input as a DataArray too, or give {role} as a plain array, which "
                "lines up from the last dim"
            )


def _check_labels_agree(role: str, labels: Labels, source: Labels) -> None:
    for dim, index in labels.items():
        if dim not in source:
            raise invalid(f"{role} has the dim {dim!r}, and the input only {tuple(source)}")
        if index is not None and source[dim] is not None and not index.equals(source[dim]):
            raise invalid(
                f"{role} and the input have other coordinates along {dim!r}; align them first, "
                "as with reindex_like"
            )
