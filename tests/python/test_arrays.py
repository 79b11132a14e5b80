import tracemalloc

import numpy as np
import pytest
from helpers import refused
from numpy.testing import assert_array_equal

DTYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "float8_e4m3fn",
    "float8_e5m2",
]


def read_only(a):
    a.flags.writeable = False
    return a


FORMS = {
    "plain": lambda a: a,
    "sliced": lambda a: a[::2, 1:, ::3],
    "flipped": lambda a: a[::-1, :, ::-1],
    "fortran": np.asfortranarray,
    "permuted": lambda a: a.transpose(1, 0, 2),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "big-endian fortran": lambda a: np.asfortranarray(a.astype(a.dtype.newbyteorder(">"))),
    "read-only": read_only,
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "unaligned": lambda a: np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1),
    "field": lambda a: np.rec.fromarrays([a.astype("i1"), a])["f1"],
    "0-dim": lambda a: a[1, 1, 1, ...],
    "scalar": lambda a: a[1, 1, 1],
    "empty": lambda a: a[:, :0],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(3, 4, 5), (41, 130, 307)])
def test_arrays_arrive_as_users_hold_them(client, form, shape):
    array = FORMS[form](np.random.default_rng(1).standard_normal(shape, np.float32))
    x = client.upload(array)
    assert (x.shape, x.dtype, x.device) == (array.shape, "float32", "cpu")
    back = np.asarray(x)
    assert back.flags.writeable and back.shape == array.shape
    assert_array_equal(back, array)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_makes_the_round_trip(client, dtype):
    array = (np.arange(24).reshape(4, 6) % 5).astype(dtype)[:, ::-2]
    x = client.upload(array)
    assert x.dtype == dtype == x.numpy().dtype.name == client.zeros(2, array.dtype).dtype
    assert x.numpy().tobytes() == array.tobytes()
    assert x.sum(dtype=np.float64) == array.astype(float).sum()


def test_a_mapped_file_is_sent_without_a_second_copy(client, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(1 << 23, dtype=">f8").reshape(-1, 64))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")[::-1]
    tracemalloc.start()
    x = client.upload(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 8
    assert x[0, 0] == mapped[0, 0] and x.sum() == mapped.sum()


@pytest.mark.parametrize("value", [[1j], ["a"], None, np.zeros(2, "M8[s]"), [[1], [1, 2]], [2**70]])
def test_other_values_are_refused(client, value):
    with refused("dtype|not an array"):
        client.upload(value)


def test_transfers_report_progress(client, capsys):
    array, seen = np.ones(3 << 20, np.uint8), []
    x = client.upload(array, progress=lambda *at: seen.append(at))
    assert seen == [(i << 20, array.nbytes) for i in range(4)]
    x.numpy(progress=True)
    assert capsys.readouterr().err.endswith("3 of 3 MiB (100%)\n")


def test_an_upload_whose_source_fails_leaves_nothing(client):
    def fail(done, total):
        if done >= 2 << 20:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        client.upload(np.ones(3 << 20, np.uint8), name="cut", progress=fail)
    assert "cut" not in client.names()
