"""The three jobs of docs/jobs.md, from each interface, against NumPy in float64."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).parents[2]
JOBS = ROOT / "examples/jobs"
SCRIPTS = {
    "python": f"""{sys.executable} {JOBS}/checkpoint_health.py model.safetensors
                  {sys.executable} {JOBS}/calibration.py batch-?.safetensors
                  {sys.executable} {JOBS}/forecast_score.py""",
    "c++": "tenfold-jobs",
    "cli": "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.DOTALL)),
}


@pytest.mark.parametrize("interface", SCRIPTS)
def test_the_jobs_give_numpys_answers(interface, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.environ["TENFOLD_BIN"], prepend=":")
    subprocess.run([sys.executable, JOBS / "make_data.py"], check=True)
    output = subprocess.check_output(["bash", "-ec", SCRIPTS[interface]], text=True)
    *health, var, amax, percentile, rmse = output.splitlines()

    def numbers(line):
        return json.loads(line[line.index("[") :])

    marked = [line.split()[0] for line in health if "<-" in line or interface != "cli"]
    assert marked == ["layers.2.weight"]

    x = np.concatenate([load_file(f"batch-{i}.safetensors")["hidden"] for i in range(4)]).astype(
        "f8"
    )
    np.testing.assert_allclose(numbers(var), x.var(0, ddof=1), rtol=1e-5)
    np.testing.assert_allclose(numbers(amax), abs(x).max(0), rtol=1e-5)
    np.testing.assert_allclose(numbers(percentile), np.quantile(abs(x), 0.999, 0), rtol=0.022)

    errors = np.load("forecast.npy").astype("f8") - np.load("observed.npy")
    weights = np.load("area.npy") * np.load("region.npy") * ~np.isnan(errors)
    expected = np.sqrt(np.nansum(weights * errors**2, (1, 2)) / weights.sum((1, 2)))
    np.testing.assert_allclose(numbers(rmse), expected, rtol=1e-5)
