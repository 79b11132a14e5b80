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


def tie_rule(case):
    if case.op not in ("kthvalue", "mode") or not isinstance(case.found, list):
        return False
    k, dim = (*case.args, -1)[:2] if case.op == "kthvalue" else (None, (*case.args, -1)[0])
    x = case.input.double().movedim(dim, -1)
    values, indices = (result.reshape(*x.shape[:-1], 1) for result in case.found)
    if case.op == "kthvalue":
        ruled = x.argsort(stable=True)[..., k - 1 : k]
    else:
        ruled = ((x == values) * torch.arange(x.shape[-1])).amax(-1, keepdim=True)
    if case.found_gradient is not None:
        amounts = case.expected_gradient.movedim(dim, -1).sum(-1, keepdim=True)
        moved = torch.zeros(x.shape, dtype=amounts.dtype).scatter(-1, ruled, amounts)
        if not close(case.found_gradient, moved.movedim(-1, dim)):
            return False
    return close(case.found[0], case.expected[0]) and close(indices, ruled)


DIFFERENCES = {
    "among ties, kthvalue's index is a stable sort's, and mode's the last": tie_rule,
    "dim=() is refused": empty_dims,
    "all and any of uint8 give bool": bool_from_uint8,
}
