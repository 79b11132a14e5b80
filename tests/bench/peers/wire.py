"""What small calls and transfers cost from Python."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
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
        print_sharing(client, device)


def print_sharing(client, device):
    """Small calls beside a client that keeps every core busy, and how soon that one stops."""
    small, large = client.zeros((64, 64), device=device), client.zeros(1 << 28, device=device)
    endless, idle = large.expand(1 << 16, -1), client.info().memory_used
    with ThreadPoolExecutor(1) as pool, tenfold.connect(client.address) as other:
        stop = threading.Event()

        def keep_busy():
            theirs = other.zeros(1 << 28, device=device)
            while not stop.is_set():
                theirs.logsumexp()

        pool.submit(keep_busy)
        time.sleep(1)
        times = []
        for _ in range(2000):
            times.append(seconds(lambda: small.sum(dim=1, fetch=True)))
            time.sleep(0.001)
        stop.set()
    low, high = 1e3 * np.quantile(times, [0.5, 0.99])
    print(f"beside 1 GiB reductions: {low:.1f} ms, p99 {high:.1f} ms")

    def cancel():
        with contextlib.suppress(tenfold.Error):
            endless.logsumexp(timeout=0.1)
        start = time.perf_counter()
        while client.info().memory_used > idle:  # Its scratch memory goes when its threads stop.
            pass
        return time.perf_counter() - start

    print(f"a cancelled call stops within {1e3 * max(cancel() for _ in range(20)):.0f} ms")
