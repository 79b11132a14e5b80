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
from growth import print_growth
from jobs import print_jobs
from libraries import BY_HAND
from patterns import print_patterns
from sweep import print_sweep
from wire import print_wire
from worker import Worker

PEERS = {
    "cpu": ["PyTorch", "torch.compile", "JAX", BY_HAND, "NumPy", "ONNX Runtime"],
    "cuda": ["PyTorch", "JAX", "CuPy"],
}
ROUNDS = 3
AVX2_ENVIRONMENT = {
    "TENFOLD_NO_AVX512": "1",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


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
    parser.add_argument("--seed", type=int, default=random.randrange(1, 2**32), help="of shapes")
    parser.add_argument("--fresh", type=int, default=0, help="layouts to draw besides the grid's")
    parser.add_argument("--round", action="store_true", help="add layouts of powers of two")
    parser.add_argument(
        "--only",
        type=lambda text: text.split(","),
        help="workloads, grid, wire, sweep, growth, patterns, jobs or dask",
    )
    parser.add_argument("--device", choices=list(PEERS), default="cpu")
    parser.add_argument("--peers", type=lambda text: text.split(","), help="PyTorch and others")
    parser.add_argument("--seconds", type=float, default=math.inf, help="then start no more cells")
    parser.add_argument("--chart", help="a file to draw the chart into")
    parser.add_argument("--avx2", action="store_true", help="hold all but ONNX Runtime to AVX2")
    parser.add_argument("--cells", type=int, default=300, help="of the sweep")
    parser.add_argument("--kib", type=int, help="in place of --mib, for the sweep")
    options = parser.parse_args()
    os.environ.update(AVX2_ENVIRONMENT if options.avx2 else {})
    os.environ["TENFOLD_SERVER_PROGRAM"] = str(Path(os.environ["TENFOLD_BIN"], "tenfold-server"))

    every_cell = grid.cells(options.mib, options.seed, options.fresh, options.round)
    wanted = options.only or [cell.workload for cell in every_cell]
    wanted = wanted + grid.HEADLINE if "grid" in wanted else wanted
    cells = [cell for cell in every_cell if cell.workload in wanted]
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
    if "wire" in (options.only or []):
        print_wire(options.device, with_rivals=options.device == "cpu")
    if "jobs" in (options.only or []):
        print_jobs()
    if "sweep" in (options.only or []):
        print_sweep(options.seed, options.cells, options.kib or options.mib << 10)
    if "growth" in (options.only or []):
        print_growth()
    if "dask" in (options.only or []):
        print_cluster()
    if "patterns" in (options.only or []):
        print_patterns(every_cell, options.device, threads, count)


if __name__ == "__main__":
    main()
