"""Every dtype, written by the safetensors library and read by Tenfold, and the reverse."""

import os
import subprocess
from pathlib import Path

import tenfold
import torch
from safetensors.torch import load_file, save_file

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


def described(tensors):
    return {
        name: (x.dtype, x.shape, x.reshape(-1).view(torch.uint8).tolist())
        for name, x in tensors.items()
    }


def test_files_read_back_equal(start_server, tmp_path):
    torch.manual_seed(0)
    tensors = {
        f"{name} {shape}": (torch.rand(shape) * 100).to(getattr(torch, name))
        for name in DTYPES
        for shape in [(), (0, 2), (3, 5, 7)]
    }
    save_file(tensors, tmp_path / "theirs.safetensors", {"format": "pt"})
    start_server(f"--data-root={tmp_path}")
    with tenfold.connect() as client:
        loaded = client.load("theirs.safetensors", prefix="loaded/")
        assert described({name: x.torch() for name, x in loaded.items()}) == described(tensors)
    cli = Path(os.environ["TENFOLD_BIN"], "tenfold")
    subprocess.run([cli, "put", "put/", "theirs.safetensors"], cwd=tmp_path, check=True)
    for prefix in ("loaded/", "put/"):
        subprocess.run([cli, "get", prefix, "ours.safetensors"], cwd=tmp_path, check=True)
        assert described(load_file(tmp_path / "ours.safetensors")) == described(tensors)
