"""Folders of models, with their leftovers and variants, read as their own tools read them."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file


def write(path, **values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    save_file({name: np.full(2, value, "f4") for name, value in values.items()}, path)


def write_index(path, **shards):
    Path(path).write_text(json.dumps({"weight_map": shards}))


@pytest.fixture
def values_in(tenfold):
    def read(folder):
        report = json.loads(tenfold("describe --json", folder))
        return {name: row["mean"] for name, row in report.items()}

    return read


def test_a_single_file_outranks_old_shards(values_in):
    shards = {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}
    for name, shard in shards.items():
        write(f"m/{shard}", **{name: 0})
    write("m/model.safetensors", a=1, b=2)
    assert values_in("m") == {"a": 1, "b": 2}
    write_index("m/model.safetensors.index.json", **shards)
    assert values_in("m") == {"a": 1, "b": 2}
    assert values_in("m/model.safetensors.index.json") == {"a": 0, "b": 0}


@pytest.mark.parametrize("stem", ["model", "diffusion_pytorch_model"])
def test_a_variant_is_read_only_where_it_is_alone(values_in, stem):
    write(f"single/{stem}.fp16.safetensors", a=16)
    assert values_in("single") == {"a": 16}
    write(f"single/{stem}.safetensors", a=32)
    write("single/consolidated.safetensors", a=1)
    assert values_in("single") == {"a": 32}

    half, full = f"{stem}.fp16-00001-of-00001.safetensors", f"{stem}-00001-of-00001.safetensors"
    write(f"sharded/{half}", a=16)
    write(f"sharded/{full}", a=32)
    write(f"sharded/{stem}.head.safetensors", b=1)
    assert values_in("sharded") == {"a": 32, "b": 1}
    write_index(f"sharded/{stem}.safetensors.index.fp16.json", a=half)
    assert values_in("sharded") == {"a": 32, "b": 1}
    write_index(f"sharded/{stem}.safetensors.index.json", a=full)
    assert values_in("sharded") == {"a": 32}


def test_the_index_decides_between_two_shards_with_one_tensor(values_in):
    write("m/1.safetensors", a=1, b=1)
    write("m/2.safetensors", a=2, b=2)
    write_index("m/model.safetensors.index.json", a="2.safetensors", b="1.safetensors")
    assert values_in("m") == {"a": 2, "b": 1}


@pytest.mark.parametrize("missing", [1, 2])
def test_a_missing_shard_is_noticed_where_they_count_from_zero(tenfold, values_in, missing):
    for number in range(3):
        write(f"m/model-0000{number}-of-00002.safetensors", **{f"t{number}": number})
    assert values_in("m") == {"t0": 0, "t1": 1, "t2": 2}
    Path(f"m/model-0000{missing}-of-00002.safetensors").unlink()
    assert "only 2 of 3 shards" in tenfold("describe m", fails=True)


def test_a_pipeline_is_its_subfolders(tenfold, values_in):
    write("p/unet/diffusion_pytorch_model.safetensors", w=1)
    write("p/unet/diffusion_pytorch_model.fp16.safetensors", w=16)
    write("p/text_encoder/model.safetensors", w=2)
    write("p/all-in-one.safetensors", w=3)
    Path("p/scheduler").mkdir()
    parts = {name: ["diffusers", "Class"] for name in ("unet", "text_encoder", "scheduler")}
    index = {"_class_name": "Pipeline", "safety_checker": [None, None], **parts}
    Path("p/model_index.json").write_text(json.dumps(index))
    assert values_in("p") == {"text_encoder/w": 2, "unet/w": 1}
    assert tenfold("reduce sum p/:text_encoder/w") == "4\n"
    Path("p/text_encoder/model.safetensors").rename("p/text_encoder/pytorch_model.bin")
    assert "'text_encoder'" in tenfold("describe p", fails=True)


def test_an_index_of_no_parts_hides_nothing(values_in):
    write("m/model.safetensors", w=1)
    Path("m/model_index.json").write_text("{}")
    assert values_in("m") == {"w": 1}


def test_a_hub_caches_folder_is_its_current_snapshot(tenfold, values_in, start_server):
    model = Path("models--org--name")
    for revision, value in {"0aa": 1, "1bb": 2}.items():
        write(model / f"blobs/{value}", w=value)
        (model / "snapshots" / revision).mkdir(parents=True)
        (model / f"snapshots/{revision}/model.safetensors").symlink_to(f"../../blobs/{value}")
    assert "name the folder of one" in tenfold(f"describe {model}", fails=True)
    (model / "refs").mkdir()
    (model / "refs/main").write_text("1bb\n")
    assert values_in(model) == {"w": 2}
    start_server("--data-root=.")
    tenfold(f"load {model}")
    assert tenfold("get w") == "[2, 2]\n"


def test_extensions_in_capitals(tenfold, values_in):
    write("m/A.SAFETENSORS", a=1)
    assert values_in("m") == {"a": 1}
    write("m/B.SafeTensors", a=2)
    write_index("m/MODEL.SAFETENSORS.INDEX.JSON", a="B.SafeTensors")
    assert values_in("m") == values_in("m/MODEL.SAFETENSORS.INDEX.JSON") == {"a": 2}
    assert "cannot open it" in tenfold("reduce sum MISSING.NPY", fails=True)
