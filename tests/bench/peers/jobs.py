"""Whole jobs, beside the scripts that people write for them."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np
import tenfold
from worker import PEER_ENVIRONMENT, seconds

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]


def timed(way, runs=5):
    way()
    return median(seconds(way) for _ in range(runs))


def print_describe():
    from huggingface_hub import hf_hub_download

    for model in MODELS:
        path = hf_hub_download(model, "model.safetensors")
        ours = [Path(os.environ["TENFOLD_BIN"], "tenfold"), "describe", path]
        theirs = [sys.executable, Path(__file__).with_name("describe_in_pytorch.py"), path]
        outputs = []

        def run(command, environment=None, outputs=outputs):
            outputs.append(subprocess.check_output(command, env=environment))

        whole = timed(lambda theirs=theirs: run(theirs, os.environ | PEER_ENVIRONMENT))
        expected, work = json.loads(outputs[0])[0], median(json.loads(o)[1] for o in outputs)
        found = json.loads(subprocess.check_output([*ours, "--json"]))
        worst = max(
            abs(found[name][key] - value) / (abs(row["std" if key == "mean" else key]) or 1)
            for name, row in expected.items()
            for key, value in row.items()
        )
        if found.keys() != expected.keys() or not worst < 1e-10:
            raise SystemExit(f"describe differs by {worst} on {model}")
        time = timed(lambda ours=ours: run(ours))
        print(
            f"describe {model}: {time:.3f} s; the script {whole:.2f} s ({whole / time:.1f}x), "
            f"without its imports {work:.2f} s ({work / time:.1f}x); they agree to {worst:.0e}"
        )


def score_ways(library, forecast, observed, area, region):
    """Each gives the RMSE by lead time."""
    if library == "xarray":
        import xarray as xr

        dims = ("time", "lat", "lon")
        f, o = xr.DataArray(forecast, dims=dims), xr.DataArray(observed, dims=dims)
        weights = xr.DataArray(area * region, dims=dims[1:])
        return [lambda: np.sqrt(((f - o) ** 2).weighted(weights).mean(dims[1:]))]
    if library == "JAX":
        import jax

        @jax.jit
        def score(f, o, weights):
            xp, squares = jax.numpy, (f - o) ** 2
            weights = xp.where(xp.isnan(squares), 0, weights)
            return xp.sqrt(xp.nansum(squares * weights, (1, 2)) / weights.sum((1, 2)))

        arrays = jax.device_put((forecast, observed, area * region))
        return [lambda: score(*arrays).block_until_ready()]
    if library == "PyTorch":
        import torch

        f, o, w = map(torch.from_numpy, (forecast, observed, area * region))

        def with_products():
            squares = (f - o).square_().flatten(1)
            total = (squares == squares).float() @ w.flatten()
            return (squares.nan_to_num_() @ w.flatten() / total).sqrt()

        def with_sums():
            squares = (f - o).square_().mul_(w)
            return (squares.nansum((1, 2)) / w.where(squares == squares, 0).sum((1, 2))).sqrt()

        return [with_products, with_sums]
    client = tenfold.local()
    f, o, w, mask = map(client.upload, (forecast, observed, area, region))
    return [lambda: f.nanrms((1, 2), minus=o, weights=w, where=mask, fetch=True)]


def time_score(library):
    random, shape = np.random.default_rng(0), (259, 721, 1440)  # 1 GiB at a quarter of a degree.
    observed = 280 + 10 * random.standard_normal(shape, np.float32)
    forecast = observed + random.standard_normal(shape, np.float32)
    observed.ravel()[random.integers(observed.size, size=observed.size // 20)] = np.nan
    area = np.cos(np.linspace(-1, 1, 721) * math.pi / 2).astype(np.float32)[:, None]
    region = np.kron(random.random((103, 36)) < 0.3, np.ones((7, 40), bool))
    ways = score_ways(library, forecast, observed, area, region)
    print(json.dumps([min(map(timed, ways)), np.asarray(ways[0]()).tolist()]))


def print_score():
    times, scores = {}, {}
    for library in ("Tenfold", "xarray", "PyTorch", "JAX"):
        environment = os.environ | ({} if library == "Tenfold" else PEER_ENVIRONMENT)
        output = subprocess.check_output([sys.executable, __file__, library], env=environment)
        times[library], scores[library] = json.loads(output)
    np.testing.assert_allclose(scores["Tenfold"], scores["xarray"], rtol=1e-4)
    for library, time in times.items():
        gap = np.abs(np.divide(scores[library], scores["Tenfold"]) - 1).max()
        ratio = time / times["Tenfold"]
        print(f"RMSE of 1 GiB, {library}: {1e3 * time:.0f} ms ({ratio:.1f}x), within {gap:.0e}")


def print_break_even():
    import torch

    x = torch.randn(256, 64, 64, 64)
    with tenfold.local() as client:
        upload, resident = timed(lambda: client.upload(x)), client.upload(x)
        for op in ("sum", "var", "logsumexp", "nanmean"):
            ours = timed(lambda op=op: getattr(resident, op)(dim=(0, 2, 3), fetch=True))
            theirs = timed(lambda op=op: getattr(x, op)(dim=(0, 2, 3)))
            repays = math.ceil(upload / (theirs - ours)) if theirs > 1.1 * ours else "none"
            print(
                f"{op} of 256 MiB: {1e3 * ours:.1f} ms, PyTorch {1e3 * theirs:.1f} ms; queries "
                f"that repay an upload of {1e3 * upload:.0f} ms: {repays}"
            )


def print_jobs():
    print_describe()
    print_score()
    command = [sys.executable, "-c", "import jobs; jobs.print_break_even()"]
    subprocess.run(
        command, cwd=Path(__file__).parent, env=os.environ | PEER_ENVIRONMENT, check=True
    )


if __name__ == "__main__":
    time_score(sys.argv[1])
