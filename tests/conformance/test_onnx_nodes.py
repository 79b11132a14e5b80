"""ONNX's node tests for its reductions, each put into Tenfold's terms."""

import warnings

import numpy as np
import pytest
import tenfold
from onnx.backend.test.case.node import collect_testcases
from onnx.helper import get_attribute_value

# An op, and what ONNX does to its result.
NODES = {
    "ReduceSum": ("sum", None),
    "ReduceMean": ("mean", None),
    "ReduceProd": ("prod", None),
    "ReduceMax": ("amax", None),
    "ReduceMin": ("amin", None),
    "ReduceL1": (tenfold.Op("norm", p=1), None),
    "ReduceL2": ("norm", None),
    "ReduceSumSquare": ("norm", np.square),
    "ReduceLogSum": ("sum", np.log),
    "ReduceLogSumExp": ("logsumexp", None),
    "ArgMax": ("argmax", None),
    "ArgMin": ("argmin", None),
}

with warnings.catch_warnings(action="ignore"):
    CASES = [
        case
        for case in collect_testcases(None)
        if len(case.model.graph.node) == 1 and case.model.graph.node[0].op_type in NODES
    ]


def evaluate(client, node, data, axes=()):
    op, finish = NODES[node.op_type]
    given = {attribute.name: get_attribute_value(attribute) for attribute in node.attribute}
    dim = given.get("axis", 0) if node.op_type.startswith("Arg") else list(axes) or None
    keepdim = given.get("keepdims", 1)
    if dim is None and given.get("noop_with_empty_axes"):
        data, dim, keepdim = data[None], 0, False
    last = given.get("select_last_index")
    x = client.upload(np.flip(data, dim) if last else data)
    (result,) = x.reduce(op, dim, keepdim, fetch=True).values()
    with np.errstate(divide="ignore"):
        return data.shape[dim] - 1 - result if last else finish(result) if finish else result


def test_every_node_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES} == set(NODES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(client, case, tally):
    (node,), ((inputs, (expected,)),) = case.model.graph.node, case.data_sets
    if node.op_type in ("ReduceMax", "ReduceMin") and inputs[0].size == 0:
        with pytest.raises(tenfold.Error, match="dim of size 0"):
            evaluate(client, node, *inputs)
        tally["ONNX node tests", "differ: extremes refuse a reduced dim of size 0"] += 1
        return
    found = evaluate(client, node, *inputs)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, rtol=case.rtol, atol=case.atol)
    tally["ONNX node tests", "agree"] += 1
