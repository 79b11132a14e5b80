"""How time grows from 256 MiB to 2.5 GiB, on a server with no more memory than each op may take."""

import numpy as np
import tenfold
from rivals import timed

# The scratch memory that each may use, as a share of the larger input.
SCRATCH = {
    "sum": 0.01,
    "var": 0.01,
    "argmax": 0.01,
    "logsumexp": 0.01,
    "median": 0.25,
    "mode": 1.01,
}


def print_growth():
    values = np.random.default_rng(0).standard_normal(10 << 26, np.float32).reshape(-1, 4096)
    for op, share in SCRATCH.items():
        times, limit = [], int(values.nbytes * (1 + share))
        for part in (values[: len(values) // 10], values):
            with tenfold.local(devices="cpu", memory_limit=limit) as client:
                x, runs = client.upload(part), 1 if op == "mode" else 7
                ways = [lambda x=x, op=op, dim=dim: x.reduce(op, dim) for dim in (None, 1, 0)]
                times.append([timed(runs, way) for way in ways])
        ratios = ", ".join(f"{large / small:.1f}x" for small, large in zip(*times, strict=True))
        print(f"{op} within {share:.0%} more memory; growth on all, rows, cols: {ratios}")
