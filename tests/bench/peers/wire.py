"""What small calls and transfers cost from Python."""

from statistics import median

import numpy as np
import tenfold
from worker import seconds


def print_wire(device):
    def timed(runs, way):
        return median(seconds(way) for _ in range(runs))

    with tenfold.local(devices=device) as client:
        small = client.zeros((64, 64), device=device)

        def batch():
            with client.batch() as steps:
                x = steps.use(small)
                for _ in range(1000):
                    x.sum(dim=1, fetch=True)

        print(f"GetServerInfo: {1e6 * timed(2000, client.info):.0f} us")
        fetched = timed(2000, lambda: small.sum(dim=1, fetch=True))
        print(f"64 x 64 row sum, fetched: {1e6 * fetched:.0f} us")
        print(f"the same in a batch of 1000: {1e3 * timed(9, batch):.1f} us each")
        large = np.ones(1 << 26, np.float32)
        resident = client.upload(large, device)
        for name, way in (
            ("upload", lambda: client.upload(large, device)),
            ("download", resident.numpy),
        ):
            print(f"{name} of 256 MiB: {1e-9 * large.nbytes / timed(5, way):.1f} GB/s")
