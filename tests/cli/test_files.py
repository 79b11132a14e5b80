"""The CLI on .npy files as NumPy writes them, and on files that are something else."""

import io
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

X = np.arange(24).reshape(2, 3, 4) % 7
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def npy(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def test_every_form_reads_back_equal(tenfold, server):
    files = [npy(X.astype(order + dtype)) for dtype in DTYPES for order in "<>"]
    files += [npy(X, version) for version in [(1, 0), (2, 0), (3, 0)]]
    files += [npy(np.asfortranarray(X.astype(">f4"))), npy(np.array(2.5)), npy(np.zeros((3, 0)))]
    files += [npy(np.arange(700_000, dtype=">i4")), npy(X).replace(b"(2, 3, 4), ", b"(2L,3L,4L),")]
    for content in files:
        Path("in.npy").write_bytes(content)
        tenfold("put --replace x in.npy")
        tenfold("get x out.npy")
        given, got = np.load("in.npy"), np.load("out.npy")
        assert (got.dtype, got.shape) == (given.dtype.newbyteorder("<"), given.shape)
        np.testing.assert_array_equal(got, given)


def test_opaque_items_need_their_dtype(tenfold):
    np.save("x.npy", np.array([0x3F80, 0x4040], "u2").view("V2"))
    assert "--opaque" in tenfold("reduce sum x.npy", fails=True)
    tenfold("reduce sum x.npy --opaque bfloat16 -o y.npy")
    assert (np.load("y.npy").dtype, np.load("y.npy")) == (np.float32, 4)


def test_the_code_of_float8_e5m2_is_not_taken_for_another(tenfold):
    np.save("x.npy", np.array([1.5, 448], ml_dtypes.float8_e5m2))
    assert "is float8_e5m2" in tenfold("reduce sum x.npy --opaque float8_e4m3fn", fails=True)
    for option in ("", "--opaque float8_e5m2"):
        assert tenfold(f"reduce sum x.npy {option}") == "449.5\n"


def test_every_spelling_of_a_dtype_and_padding_read_as_in_numpy(tenfold, server):
    names = [name for name, kind in np.sctypeDict.items() if issubclass(kind, np.number | np.bool)]
    for descr in [*names, *"?bBhHiIlLqQnNpPefd", "<f", ">d", "=h", "|b"]:
        dtype = np.dtype(descr)
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            continue
        with open("in.npy", "wb") as file:
            header = {"descr": descr, "fortran_order": False, "shape": X.shape}
            np.lib.format.write_array_header_1_0(file, header)
            file.write(X.astype(dtype).tobytes() + b"\0\0\r\n")
        tenfold("put --replace x in.npy")
        tenfold("get x out.npy")
        expected = np.load("in.npy").astype(dtype.newbyteorder("<"))
        np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True, err_msg=descr)


BAD_FILES = {
    "truncated: int64 [2, 3, 4] takes 192 bytes, and 187": npy(X)[:-5],
    "truncated: it ends at byte 40": npy(X)[:40],
    "more than one array": npy(X) + npy(X),
    "empty": b"",
    "pickled": npy(np.array([{}, 1], object)),
    "is a pickle": pickle.dumps(X),
    "structured": npy(np.zeros(2, [("shape", "f4"), ("b", "i2")])),
    "complex": npy(X.astype("c8")),
    "'U3'": npy(np.array(["abc"])),
    "zip archive": b"PK\3\4" + bytes(30),
    "starts with '1,2\\x0a\\x1b'": b"1,2\n\x1b",
    "version is 9": npy(X).replace(b"NUMPY\1", b"NUMPY\x09"),
    "more than 2^46": npy(X).replace(b"(2, 3, 4), }" + b" " * 14, b"(4294967296,4294967296), }"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(tenfold, cause):
    Path("bad.npy").write_bytes(BAD_FILES[cause])
    Path("y.npy").write_bytes(b"precious")
    error = tenfold("reduce sum bad.npy -o y.npy", fails=True)
    assert "'bad.npy'" in error
    assert cause in error
    assert Path("y.npy").read_bytes() == b"precious"
    assert sorted(path.name for path in Path().iterdir()) == ["bad.npy", "y.npy"]
