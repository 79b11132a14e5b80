"""The cells that every library is timed on."""

import json
import math
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

FORWARD = ["sum", "prod", "amax", "argmax", "var", "norm", "logsumexp", "nanmean", "four", "median"]
ORDER = ["median", "quantiles", "mode"]
Q = [0.25, 0.5, 0.99]
BACKWARD = ["sum", "var", "norm", "logsumexp", "amax", "prod"]
HEADLINE = FORWARD + [f"{op}-backward" for op in BACKWARD]
PROBED = 1000  # Elements of a gradient that are checked.


class Cell(NamedTuple):
    op: str
    backward: bool
    layout: str
    shape: tuple  # As stored.
    order: tuple  # The timed tensor is the stored one, permuted so.
    dims: tuple

    @property
    def workload(self):
        return self.op + "-backward" * self.backward

    @property
    def is_extra(self):
        """Outside the grid's eight layouts, and so outside its figures."""
        return self.layout.startswith(("fresh", "round"))

    @property
    def data(self):
        return {"prod": "near one", "nanmean": "with NaN"}.get(self.op, "normal")

    @property
    def result_shape(self):
        return tuple(self.shape[d] for i, d in enumerate(self.order) if i not in self.dims)

    @property
    def last_slice(self):
        return tuple(slice(None) if d in self.dims else -1 for d in range(len(self.shape)))

    @property
    def least_bytes(self):
        """What a plain kernel reads and writes. An extreme's gradient can do with less."""
        inputs = 2 if self.backward and self.op != "sum" else 1
        results = {"four": 4, "argmax": 2}.get(self.op, 1)
        return 4 * (inputs * math.prod(self.shape) + results * math.prod(self.result_shape))

    def stored(self, flat):
        return flat[: math.prod(self.shape)].reshape(self.shape)


def cells(mib, seed, fresh, round_too):
    """The layouts are those of tenfold-bench."""
    program = Path(os.environ["TENFOLD_BIN"], "tenfold-bench")
    flags = [f"--mib={mib}", f"--fresh={fresh}", f"--seed={seed}", f"--round={round_too}"]
    layouts = json.loads(subprocess.check_output([program, *flags, "--print_layouts"]))
    workloads = [(op, False) for op in dict.fromkeys(FORWARD + ORDER)] + [
        (op, True) for op in BACKWARD
    ]
    return [
        Cell(op, backward, name, tuple(shape), tuple(order or range(len(shape))), tuple(dims))
        for op, backward in workloads
        for name, shape, order, dims in layouts
    ]


def make_data(kind, count):
    random = np.random.default_rng(0)
    x = random.standard_normal(count, np.float32)
    if kind == "near one":
        return np.copysign(1 + 1e-5 * x[::-1], x)
    if kind == "with NaN":
        x[random.integers(count, size=count // 20)] = np.nan
    return x
