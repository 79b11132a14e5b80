"""Per-channel statistics of a stream of activations. Usage: calibration.py BATCH.safetensors..."""

import sys

import numpy as np
import tenfold

# Each bin is 2.2% wider than the last, which bounds the error of the percentile.
EDGES = np.append(0, np.geomspace(2**-12, 2**12, 769))

with tenfold.local(data_root=".") as client:
    spread: list[tenfold.Tensor] = []
    tails: list[tenfold.Tensor] = []
    for path in sys.argv[1:]:
        x = client.load(path)["hidden"]  # In a model's hook: client.upload(activations)
        new_spread = x.state("var", dim=0, dtype="float32")
        new_tails = x.state(["amax", "approx_quantile"], dim=0, abs=True, q=0.999, bins=EDGES)
        spread, tails = [client.merge([*spread, new_spread])], [client.merge([*tails, new_tails])]
    for op, values in (
        client.finish(spread, fetch=True) | client.finish(tails, fetch=True)
    ).items():
        print(f"{op}: {values.tolist()}")
