"""Where Tenfold means to differ from PyTorch: a rule of docs/reductions.md, and a check that a
case did just what the rule says."""

import torch
from cases import close


def refused(case, cause):
    return isinstance(case.found, Exception) and cause in str(case.found)


def empty_dims(case):
    return any(dim in ((), []) for dim in (case.kwargs.get("dim"), *case.args[1:2])) and refused(
        case, "dim=()"
    )


def bool_from_uint8(case):
    applies = case.op in ("all", "any") and case.input.dtype == torch.uint8
    return applies and close(case.found, [case.expected[0].bool()])


DIFFERENCES = {
    "dim=() is refused": empty_dims,
    "all and any of uint8 give bool": bool_from_uint8,
}
