import json
import os
import pty
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

random = np.random.default_rng(5)
TENSORS = {
    "layer.10": random.normal(3, 2, (600, 701)).astype("f4"),
    "layer.2": random.normal(size=(5, 7)).astype(ml_dtypes.bfloat16),
    "sick": np.where(
        random.random(250_001) < 0.9, 1.5, random.choice([np.nan, np.inf, -np.inf, 0, 4], 250_001)
    ),
    "only nan": np.full(3, np.nan, "f2"),
    "wide": np.array([2**64 - 1, 0, 7], "u8"),
    "mask": np.array([[True, False, True]]),
    "one": np.array(-2, "i1"),
    "empty": np.zeros((0, 4), "f4"),
    "zeros": np.zeros(4, "f4"),
    'a "*" \x1b[2J\x9b é': np.ones(2, "f4"),
}
# A limit of 6 MiB takes the larger tensors in pieces.
WAYS = pytest.mark.parametrize("way", ["private", "named", "6MiB"])


@pytest.fixture(autouse=True)
def checkpoint(tenfold, start_server, request):
    way = request.node.callspec.params["way"] if hasattr(request.node, "callspec") else "private"
    if way != "private":
        start_server(memory_limit="1GiB" if way == "named" else way)
    save_file(TENSORS, "model.safetensors")


def in_float64(array):
    x = array.astype("f8").ravel()
    finite = x[np.isfinite(x)]
    some = finite.size > 0
    return {
        "shape": list(array.shape),
        "dtype": array.dtype.name,
        "min": finite.min() if some else None,
        "max": finite.max() if some else None,
        "mean": pytest.approx(finite.mean(), rel=1e-13) if some else None,
        "std": pytest.approx(finite.std(ddof=1), rel=1e-13) if finite.size > 1 else None,
        "norm": pytest.approx(np.linalg.norm(finite), rel=1e-13),
        "zeros": np.sum(x == 0),
        "nans": np.isnan(x).sum(),
        "infs": np.isinf(x).sum(),
    }


@WAYS
def test_statistics_are_of_the_finite_elements(tenfold, way):
    output = tenfold("describe model.safetensors --json")
    assert output.isascii() and "\x1b" not in output
    assert json.loads(output) == {name: in_float64(array) for name, array in TENSORS.items()}


@WAYS
def test_the_table_marks_what_is_unhealthy(tenfold, way):
    output = tenfold("describe model.safetensors")
    rows = {line.split("  ")[0]: line for line in output.splitlines()}
    assert "\x1b" not in output and "\x9b" not in output
    assert output.index("layer.2") < output.index("layer.10")
    assert {name for name, row in rows.items() if "<-" in row} == {"sick", "only nan", "zeros"}
    assert "  ▅     █        ▅  <- " in rows["sick"] and rows["only nan"].endswith("<- 3 NaN")
    assert output.endswith("tensors with NaN or inf: 2\n")


@WAYS
def test_errors_against_another_checkpoint(tenfold, way):
    other = {**TENSORS, "layer.10": TENSORS["layer.10"].astype("f2"), "zeros": np.zeros(5, "f4")}
    other["sick"] = TENSORS["sick"] + 0.5
    other["sick"][np.flatnonzero(np.isfinite(other["sick"]))[[0, -1]]] = np.nan
    del other["mask"]
    save_file(other, "other.safetensors")
    report = json.loads(tenfold("describe model.safetensors --against other.safetensors --json"))
    keys = ("max_error", "rms_error", "relative_error", "mismatches")
    errors = {name: [row[key] for key in keys] for name, row in report.items()}
    theirs = other["layer.10"].astype("f8")
    gap = TENSORS["layer.10"] - theirs
    expected = [
        abs(gap).max(),
        np.sqrt(np.mean(gap**2)),
        np.linalg.norm(gap) / np.linalg.norm(theirs),
        0,
    ]
    assert errors["layer.10"] == pytest.approx(expected, rel=1e-12)
    assert errors["sick"][:2] == [0.5, 0.5] and errors["sick"][3] == 2
    assert errors["wide"] == [0, 0, 0, 0] and errors["mask"] == errors["zeros"] == [None] * 4
    table = tenfold("describe model.safetensors --against other.safetensors")
    assert report["mask"]["not_compared"] == "not in the other" and "not compared: 2" in table
    tenfold("describe model.safetensors --against other.safetensors --include mask --include one")
    assert "not in the other" in table and "the other's shape is [5]" in table


def test_tensors_that_only_the_other_checkpoint_has_are_reported(tenfold):
    save_file({**TENSORS, "layer.3": np.ones(2, "i2"), "head": np.ones(1)}, "other.safetensors")
    command = "describe model.safetensors --against other.safetensors"
    table = tenfold(command)
    assert "layer.3  <- only in the other" in table and table.endswith("only in the other: 2\n")
    report = json.loads(tenfold(f"{command} --json --include layer*"))
    assert list(report) == ["layer.2", "layer.10", "layer.3"]
    assert report["layer.3"].keys() == report["layer.2"].keys()
    given = {key: value for key, value in report["layer.3"].items() if value is not None}
    assert given == {"shape": [2], "dtype": "int16", "not_compared": "only in the other"}


def test_one_tensor_of_a_file(tenfold):
    assert list(json.loads(tenfold("describe model.safetensors:one --json"))) == ["one"]
    table = tenfold("describe model.safetensors:one --against model.safetensors")
    assert table.endswith("not compared: 0, only in the other: 0\n")


def test_two_npy_files_compare_whatever_their_names_and_orders(tenfold):
    np.save("a.npy", TENSORS["layer.10"])
    np.save("b.npy", np.asfortranarray(TENSORS["layer.10"].astype(">f8") - 2))
    assert json.loads(tenfold("describe a.npy --against b.npy --json"))["a"]["rms_error"] == 2


def test_an_unknown_dtype_is_named_and_skipped_and_a_terminal_gets_colour():
    path = Path("model.safetensors")
    path.write_bytes(path.read_bytes().replace(b'"U64"', b'"C64"'))
    screen, terminal = pty.openpty()
    command = [Path(os.environ["TENFOLD_BIN"], "tenfold"), "describe", path, "--include", "[sw]i*"]
    done = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True, check=True)
    assert "skipped: 'wide' has the dtype 'C64'" in done.stderr
    assert b"\x1b[1;31msick" in os.read(screen, 1 << 16)
