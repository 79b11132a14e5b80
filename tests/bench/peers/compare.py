"""Times Tenfold's Python client, round trip included, beside libraries that work in-process."""

import argparse
import contextlib
import functools
import math
import os
import random
import sys
import time
from pathlib import Path
from statistics import median

import formulas
import grid
import numpy as np
import report
from cluster import print_cluster
from jobs import print_jobs
from libraries import BY_HAND
from patterns import print_patterns
from wire import print_wire
from worker import Worker

PEERS = {
    "cpu": ["PyTorch", "JAX", BY_HAND, "NumPy", "ONNX Runtime"],
    "cuda": ["PyTorch", "JAX", "CuPy"],
}
ROUNDS = 3


def reference(cell, flat):
    """The last slice's results in float64."""
    x = cell.stored(flat).transpose(cell.order)[cell.last_slice].astype(np.float64).ravel()
    if not cell.backward:
        return formulas.forward(np, cell.op, x, (0,))
    saved = formulas.saved_for_backward(np, cell.op, x, (0,))
    return [formulas.backward(np, cell.op, x, (0,), saved, np.ones(()))[: grid.PROBED]]


def error(found, expected):
    pairs = zip(found, expected, strict=True)
    return np.max([np.abs(f - e).max() / (np.abs(e).max() or 1) for f, e in pairs])


def measure(workers, cell, flat, inaccurate):
    expected, times = reference(cell, flat), {}
    for name, worker in workers.items():
        found = worker.ask("prepare", cell)
        if found is None:
            continue
        if name == "Tenfold" and not error(found, expected) <= 2**-20:
            raise SystemExit(f"{cell} gave {found}, not {expected}")
        if not error(found, expected) <= 1e-2:
            inaccurate.append(f"{name}: {cell.workload} on {cell.layout}")
        times[name] = worker.ask("round")
    # The libraries take turns, so that a busy spell of the machine meets them all.
    best = min(times[report.best_peer({name: min(runs) for name, runs in times.items()})])
    for _ in range(ROUNDS - 1):
        for name, runs in times.items():
            if name == "Tenfold" or min(runs) < 2 * best:
                runs += workers[name].ask("round")
    return {name: median(runs) for name, runs in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=256, help="the size of each input")
    parser.add_argument("--fresh", type=int, default=2, help="shapes to draw besides the grid's")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 2**32), help="of those")
    parser.add_argument(
        "--only", type=lambda text: text.split(","), help="workloads, wire, patterns, jobs or dask"
    )
    parser.add_argument("--device", choices=list(PEERS), default="cpu")
    parser.add_argument("--peers", type=lambda text: text.split(","), help="PyTorch and others")
    parser.add_argument("--seconds", type=float, default=math.inf, help="then start no more cells")
    parser.add_argument("--chart", help="a file to draw the chart into")
    options = parser.parse_args()
    os.environ["TENFOLD_SERVER_PROGRAM"] = str(Path(os.environ["TENFOLD_BIN"], "tenfold-server"))

    every_cell = grid.cells(options.mib, options.fresh, options.seed)
    cells = [cell for cell in every_cell if not options.only or cell.workload in options.only]
    threads, count = len(os.sched_getaffinity(0)), max(options.mib, 2) << 18
    title = f"float32, {options.mib} MiB, {options.device}, {threads} threads"
    print(f"{title}, seed {options.seed}\n", flush=True)
    data = functools.lru_cache(1)(lambda kind: grid.make_data(kind, count))
    results, inaccurate, deadline = {}, [], time.monotonic() + options.seconds
    with contextlib.ExitStack() as stack:
        names = ["Tenfold", *(options.peers or PEERS[options.device])] if cells else []
        workers = {name: Worker(name, options.device, threads, count) for name in names}
        for worker in workers.values():
            stack.callback(worker.close)
        for done, cell in enumerate(sorted(cells, key=lambda cell: cell.data)):
            if time.monotonic() > deadline:
                print(f"Out of time after {done} of {len(cells)} cells")
                break
            if sys.stderr.isatty():
                print(f"{done} of {len(cells)} cells", end="\r", file=sys.stderr)
            results[cell] = measure(workers, cell, data(cell.data), inaccurate)
        bandwidth = workers["PyTorch"].ask("bandwidth") if results else None
    if results:
        results = {cell: results[cell] for cell in cells if cell in results}
        report.print_report(results, bandwidth)
        print(f"Off by more than 1%, and timed all the same: {', '.join(inaccurate) or 'none'}\n")
    if options.chart:
        report.draw_chart(results, options.chart, title)
    if not options.only or "wire" in options.only:
        print_wire(options.device)
    if "jobs" in (options.only or []):
        print_jobs()
    if "dask" in (options.only or []):
        print_cluster()
    if "patterns" in (options.only or []):
        print_patterns(every_cell, options.device, threads, count)


if __name__ == "__main__":
    main()
