import json
import os
import subprocess

import ml_dtypes
import numpy as np
import pytest
import tenfold
from helpers import refused
from safetensors.numpy import save_file

TENSORS = {"h.0.w": np.arange(1_500_000, dtype="f4"), "h.1.w": np.eye(3), "bias": np.ones(0, "i2")}


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "data").mkdir()
    save_file(TENSORS, root / "m.safetensors")
    return root


@pytest.fixture
def client(root):
    with tenfold.local(data_root=root, memory_limit="64MiB") as client:
        yield client


def test_tensors_are_copies_that_outlive_their_file(client, root):
    tensors = client.load(root / "m.safetensors")
    os.truncate(root / "m.safetensors", 0)
    np.testing.assert_equal({name: x.numpy() for name, x in tensors.items()}, TENSORS)
    assert client.names() == {}


def test_npy_files_in_any_order(client, root):
    x = np.asfortranarray(np.arange(900_000, dtype=">i4").reshape(3, -1))
    np.save(root / "x.npy", x)
    np.save(root / "y.npy", np.ones(2, ml_dtypes.bfloat16))
    np.testing.assert_array_equal(client.load("x.npy")["x"].numpy(), x)
    assert client.load("y.npy", opaque="bfloat16")["y"].sum() == 2


def test_a_filter_and_a_prefix(client):
    assert list(client.load("m.safetensors", include="h.*", prefix="m/")) == ["h.0.w", "h.1.w"]
    assert list(client.names()) == ["m/h.0.w", "m/h.1.w"]
    with refused("no tensor matches 'H.", "NOT_FOUND"):
        client.load("m.safetensors", include=["bias", "H.*"])


def test_a_failed_load_leaves_nothing(client, root):
    client.upload([7], name="h.1.w")
    save_file({"a": np.ones(3), "z": np.zeros(70 << 20, "u1")}, root / "large.safetensors")
    with refused("'h.1.w' exists", "ALREADY_EXISTS"):
        client.load("m.safetensors", prefix="")
    with refused("out of memory", "RESOURCE_EXHAUSTED"):
        client.load("large.safetensors", prefix="")
    assert list(client.names()) == ["h.1.w"] and client.get("h.1.w") == 7
    assert client.info().handles == 0 and client.info().memory_used < 1 << 20
    client.load("m.safetensors", prefix="", replace=True)
    assert client.get("h.1.w").shape == (3, 3)


def test_no_path_leaves_the_data_root(client, root, tmp_path):
    (outside := tmp_path / "data-2").mkdir()
    save_file(TENSORS, secret := outside / "s.safetensors")
    (root / "file").symlink_to(secret)
    (root / "folder").symlink_to("../data-2")
    (root / "shards").mkdir()
    (root / "shards/s.safetensors").symlink_to(secret)
    for name, shard in [("up.json", "../data-2/s.safetensors"), ("absolute.json", str(secret))]:
        (root / name).write_text(json.dumps({"weight_map": {"bias": shard}}))
    paths = [
        secret,
        "../data-2/s.safetensors",
        "../nothing",
        "..",
        "file",
        "folder",
        "folder/nothing",
    ]
    for path in [*paths, "folder/s.safetensors", "shards", "up.json", "absolute.json"]:
        with refused("outside the data root", "PERMISSION_DENIED"):
            client.load(path)

    (root / "inner").symlink_to(root / "m.safetensors")
    assert len(client.load("inner")) == len(client.load("shards/../m.safetensors")) == 3
    os.mkfifo(root / "pipe")
    with refused("not a regular file"):
        client.load("pipe")
    with refused("zero bytes"):
        client.load("m.safetensors\0.npy")
    with refused("'nothing'.*No such file", "NOT_FOUND"):
        client.load("nothing")


def test_it_is_off_without_a_data_root(root):
    with tenfold.local() as client, refused("--data-root", "FAILED_PRECONDITION"):
        client.load(root / "m.safetensors")


def test_preloaded_tensors_are_there_from_the_first_call(start_server, root, tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text("ana a\nbo b")
    flags = [f"--data-root={root}", f"--tokens-file={tmp_path / 'tokens'}"]
    specs = "m.safetensors,tenant=ana,prefix=m/,include=h.1*;m.safetensors,tenant=bo"
    monkeypatch.setenv("TENFOLD_PRELOAD", specs)
    server = start_server(*flags)
    with tenfold.connect(token="a") as ana, tenfold.connect(token="b") as bo:
        assert list(ana.names()) == ["m/h.1.w"] and set(bo.names()) == set(TENSORS)
        assert ana.info().handles == 0 and ana.get("m/h.1.w").sum() == 3

    for spec, cause in [("m.safetensors", "add ,tenant="), ("x.npy,tenant=bo", "No such file")]:
        command = [
            server.bin / "tenfold-server",
            "--listen=127.0.0.1:0",
            *flags,
            f"--preload={spec}",
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
        assert done.returncode == 1 and cause in done.stderr and "serving" not in done.stderr
