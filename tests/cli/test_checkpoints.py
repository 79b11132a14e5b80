"""The CLI on safetensors files: whole, sharded and broken."""

import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

A, B = np.arange(6, dtype="f4").reshape(2, 3), np.array([1, 2, 5], "u1")
GOOD = save({"a": A, "b": B})


def handmade(data=b"\1\2\3\4", **entries):
    """Without padding, so that the data is not aligned."""
    header = json.dumps(entries).encode()
    return struct.pack("<Q", len(header)) + header + data


def entry(begin, end, dtype="U8", shape=None):
    return {"dtype": dtype, "shape": shape or [end - begin], "data_offsets": [begin, end]}


def test_a_tensor_is_picked_by_name_and_results_share_one_file(tenfold):
    Path("m.safetensors").write_bytes(GOOD)
    assert "'m.safetensors:a'" in tenfold("reduce sum m.safetensors", fails=True)
    assert "no tensor matches 'c'" in tenfold("reduce sum m.safetensors:c", fails=True)
    tenfold("reduce max m.safetensors:a --minus m.safetensors:b --dim 1 -o y.safetensors")
    results = {name: array.tolist() for name, array in load_file("y.safetensors").items()}
    assert results == {"max.values": [-1, 2], "max.indices": [0, 0]}


def test_an_unpadded_header_and_metadata_change_nothing(tenfold):
    for name in ("x", "xx", "x" * 20):
        entries = {name: entry(0, 24, "F32", [2, 3]), "__metadata__": {"format": "pt"}}
        Path("m.safetensors").write_bytes(handmade(A.tobytes(), **entries))
        assert tenfold("reduce sum m.safetensors --dim 1") == "[3, 12]\n"


def test_a_header_whose_length_looks_like_a_pickle_or_a_zip(tenfold):
    for length in (0x80, 0x4B50):
        header = json.dumps({"x": entry(0, 1)}).encode().ljust(length)
        Path("m.safetensors").write_bytes(struct.pack("<Q", length) + header + b"\7")
        assert tenfold("reduce sum m.safetensors") == "7\n"


def test_a_prefix_takes_a_whole_checkpoint_there_and_back(tenfold, start_server):
    start_server("--data-root=.")
    Path("m.safetensors").write_bytes(GOOD)
    tenfold("put up/ m.safetensors")
    tenfold("load m.safetensors --prefix loaded/")
    assert "--replace" in tenfold("put up/ m.safetensors", fails=True)
    for prefix in ("up/", "loaded/"):
        tenfold(f"get {prefix} out.safetensors")
        assert save(load_file("out.safetensors")) == GOOD
    assert "no tensor is named" in tenfold("rm up/", fails=True)
    tenfold("rm -r up/")
    assert [line.split()[0] for line in tenfold("ls").splitlines()] == ["loaded/a", "loaded/b"]


@pytest.fixture
def shards(tenfold):
    Path("m").mkdir()
    names = {key: f"model-0000{i}-of-00002.safetensors" for i, key in enumerate("ab", 1)}
    save_file({"a": A}, f"m/{names['a']}")
    save_file({"b": B}, f"m/{names['b']}")
    Path("m/._" + names["a"]).write_bytes(b"\0\5\x16\7")
    index = Path("m/model.safetensors.index.json")
    index.write_text("\ufeff" + json.dumps({"weight_map": names}, indent=2), newline="\r\n")
    return index, Path("m", names["a"]), Path("m", names["b"])


def test_shards_are_found_by_their_index_or_their_folder(tenfold, shards):
    Path("whole.safetensors").write_bytes(GOOD)
    expected = tenfold("describe whole.safetensors")
    assert tenfold(f"describe {shards[0]}") == tenfold("describe m") == expected
    shards[0].unlink()
    assert tenfold("describe m") == expected
    assert tenfold("reduce sum m/:b") == "8\n"


def test_shards_that_do_not_add_up_are_refused(tenfold, shards):
    index, first, second = shards
    save_file({"c": B}, second)
    assert f"'{second.name}' lacks the tensor 'b'" in tenfold("describe m", fails=True)
    save_file({"a": A, "c": B}, first)
    save_file({"b": B, "c": B}, second)
    assert "both have a tensor 'c'" in tenfold("describe m", fails=True)
    second.unlink()
    assert f"'{second.name}': cannot open it" in tenfold("describe m", fails=True)
    index.write_text('{"model_type": "gpt2"}')
    assert "no weight_map" in tenfold(f"describe {index}", fails=True)
    index.unlink()
    save_file({"c": B}, "m/adapter.safetensors")
    assert "only 1 of 2 shards" in tenfold("describe m", fails=True)
    Path("m/adapter.safetensors").unlink()
    first.rename("m/pytorch_model.bin")
    assert "pickles" in tenfold("describe m", fails=True)


BAD_FILES = {
    "truncated: its tensors take 27 bytes, and 26": GOOD[:-1],
    "truncated: it ends at byte 30": GOOD[:30],
    "truncated: it ends at byte 3": GOOD[:3],
    "inconsistent: its tensors take 27 bytes, and 28": GOOD + b"\0",
    "empty": b"",
    "unfinished download": bytes(64),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "is a pickle": pickle.dumps({"a": A}, protocol=2),
    "PyTorch's pickle": b"PK\3\4\0\0\x08\x08" + bytes(30),
    "web page": b"<!DOCTYPE html>",
    "malformed at byte 8": GOOD.replace(b"{", b"?", 1),
    "'b' overlaps": handmade(a=entry(0, 3), b=entry(2, 4)),
    "'b' follows a gap": handmade(a=entry(0, 1), b=entry(2, 4)),
    "takes 16 bytes, but its offsets span 4": handmade(a=entry(0, 4, "F32")),
    "other than sizes": handmade(a=entry(0, 4, shape=[-4])),
    "more than 2^46": handmade(a=entry(0, 4, shape=[2**62, 2**62])),
    "not a start and an end": handmade(a=entry(4, 0, shape=[4])),
    "no dtype": handmade(a=[1]),
    "no string for 'n'": handmade(a=entry(0, 4), __metadata__={"n": 1}),
    "'F4', which Tenfold lacks": handmade(a=entry(0, 4, "F4")),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(tenfold, cause):
    Path("bad.safetensors").write_bytes(BAD_FILES[cause])
    assert cause in tenfold("reduce sum bad.safetensors", fails=True)


def test_histograms_take_edges_from_a_list_or_a_file(tenfold):
    np.save("x.npy", A)
    np.save("edges.npy", [-1, 1, 5])
    expected = "histogram.counts: [1, 5]\nhistogram.edges: [-1, 1, 5]\n"
    assert tenfold("reduce histogram x.npy --edges=-1,1,5") == expected
    assert tenfold("reduce histogram x.npy --edges edges.npy") == expected
    assert "[2, 3]" in tenfold("reduce histogram x.npy --bins 2 --range -0.5,4.5")
