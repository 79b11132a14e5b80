"""PyTorch's OpInfo samples and error inputs for reductions: values, shapes, dtypes, gradients."""

import pytest
import tenfold
import torch
from cases import Case, agrees, run
from differences import DIFFERENCES
from torch.testing._internal.common_methods_invocations import op_db


def vector_norm(x, ord=2, dim=None, keepdim=False):
    return x.norm(ord, dim, keepdim)


SAME_NAME = """sum mean prod count_nonzero all any var std var_mean std_mean norm logsumexp amax
    amin aminmax max min argmax argmin nansum nanmean median nanmedian kthvalue mode quantile
    nanquantile"""
METHODS = {name: getattr(tenfold.Tensor, name) for name in SAME_NAME.split()}
METHODS["linalg.vector_norm"] = vector_norm
NOT_REDUCTIONS = {"max.binary", "min.binary", "norm.nuc"}
OPS = [op for op in op_db if op.name in METHODS and op.full_name not in NOT_REDUCTIONS]


def judge(client, op, sample, source, tally):
    """Counts the sample, and returns its description if it fails."""
    case = Case(op.name, sample.input, tuple(sample.args), dict(sample.kwargs), op.op)
    run(client, case, METHODS[op.name])
    if agrees(case):
        outcome = "agree, gradient too" if case.found_gradient is not None else "agree"
    else:
        rules = (f"differ: {rule}" for rule, holds in DIFFERENCES.items() if holds(case))
        outcome = next(rules, "FAIL")
    tally[source, outcome] += 1
    return [str(case)] if outcome == "FAIL" else []


def test_every_op_has_samples():
    assert {op.name for op in OPS} == set(METHODS)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)
def test_samples(client, op, tally):
    failures = []
    for dtype in sorted(op.supported_dtypes("cpu"), key=str):
        if not dtype.is_complex:
            torch.manual_seed(0)
            for sample in op.sample_inputs("cpu", dtype):
                failures += judge(client, op, sample, "PyTorch samples", tally)
    assert not failures, f"{len(failures)} failed:\n" + "\n\n".join(failures[:3])


@pytest.mark.parametrize("op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.name)
def test_error_inputs(client, op, tally):
    failures = []
    for error in op.error_inputs("cpu"):
        failures += judge(client, op, error.sample_input, "PyTorch error inputs", tally)
    assert not failures, f"{len(failures)} failed:\n" + "\n\n".join(failures[:3])
