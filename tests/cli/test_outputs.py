"""What -o writes, and what it leaves when it cannot."""

import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

PROGRAM = Path(os.environ["TENFOLD_BIN"], "tenfold")
X = np.random.default_rng(1).normal(size=(2, 500, 301))


@pytest.fixture(autouse=True)
def source(tenfold):
    np.save("x.npy", X)


def test_the_extension_decides_the_format(tenfold):
    for name in ("y.csv", "Y.SAFETENSORS", "Y.NPY", "y"):
        tenfold("reduce amax x.npy --dim 0 -o", name)
    assert_array_equal(np.loadtxt("y.csv", delimiter=","), X.max(0))
    assert_array_equal(load_file("Y.SAFETENSORS")["amax"], X.max(0))
    assert_array_equal(np.load("Y.NPY"), np.load("y"))
    tenfold("reduce any,argmin x.npy --dim 1,2 -o z.csv")
    assert Path("z.any.csv").read_text() == "1\n1\n"
    assert_array_equal(np.loadtxt("z.argmin.csv", int), X.reshape(2, -1).argmin(1))


def test_a_format_that_cannot_be_written_is_refused(tenfold):
    for name in ("y.nc", "y.npz", "y.txt"):
        assert ".npy, .safetensors and .csv" in tenfold("reduce sum x.npy -o", name, fails=True)
    assert "two dims" in tenfold("backward sum x.npy -o y.csv", fails=True)
    assert "write .npy" in tenfold("reduce sum x.npy --as-state -o y.csv", fails=True)
    assert "2 results" in tenfold("reduce sum,mean x.npy -o -", fails=True)
    assert os.listdir() == ["x.npy"]


def test_a_dash_is_standard_output():
    written = subprocess.check_output([PROGRAM, "reduce", "amin", "x.npy", "--dim=0", "-o", "-"])
    assert_array_equal(np.load(io.BytesIO(written)), X.min(0))


def test_a_second_result_that_cannot_be_written_leaves_the_first_as_it_was(tenfold):
    Path("y.max.values.npy").write_text("old")
    Path("y.max.indices.npy").mkdir()
    assert "'y.max.indices.npy'" in tenfold("reduce max x.npy --dim 0 -o y.npy", fails=True)
    assert Path("y.max.values.npy").read_text() == "old" and len(os.listdir()) == 3


# Each takes the place of a function of the C library, and fails as a full or remote disk may.
FAULTS = {
    "fsync": "int fsync(int file) { errno = EIO; return -1; }",
    "close": """int fclose(FILE* file) {
                    if (!__fwritable(file)) return 0;
                    errno = EIO;
                    return EOF;
                }""",
    "rename": """int rename(const char* from, const char* to) {
                     if (!strstr(to, "indices")) return renameat(AT_FDCWD, from, AT_FDCWD, to);
                     errno = EIO;
                     return -1;
                 }""",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_late_failure_replaces_nothing(tenfold, monkeypatch, tmp_path_factory, fault):
    library = tmp_path_factory.mktemp("fault") / "fault.so"
    names = ["errno", "fcntl", "stdio", "stdio_ext", "string"]
    headers = "".join(f"#include <{name}.h>\n" for name in names)
    compile_c = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", library, "-xc", "-"]
    subprocess.run(compile_c, input=headers + FAULTS[fault], text=True, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    old = {"y.max.values.npy": "old values", "y.max.indices.npy": "old indices"}
    for name, text in old.items():
        Path(name).write_text(text)
    assert "Input/output error" in tenfold("reduce sum,max x.npy --dim 0 -o y.npy", fails=True)
    assert {path.name: path.read_text() for path in Path().glob("*") if path.stem != "x"} == old


def test_what_a_killed_command_left_blocks_nothing():
    # In a container, every run has the same process number.
    script = 'touch y.npy.$$.partial && exec "$0" reduce amax x.npy -o y.npy'
    subprocess.run(["sh", "-c", script, PROGRAM], check=True)
    assert np.load("y.npy") == X.max()
