"""What small calls and transfers cost from Python."""

import contextlib
import json
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import rivals
import tenfold
from rivals import LARGE, timed
from worker import seconds


def print_wire(device, with_rivals):
    programs = Path(os.environ["TENFOLD_BIN"])
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/large.npy", np.ones(LARGE, np.float32))
        np.save(f"{folder}/small.npy", np.ones((64, 64), np.float32))
        for listen, flight in [
            (f"unix:{folder}/socket", f"grpc+unix://{folder}/flight"),
            ("127.0.0.1:0", f"grpc://127.0.0.1:{rivals.free_port()}"),
        ]:
            flags = [
                f"--listen={listen}",
                "--metrics-listen=off",
                f"--data-root={folder}",
                f"--devices={device}",
            ]
            with subprocess.Popen(
                [programs / "tenfold-server", *flags], stderr=subprocess.PIPE
            ) as server:
                try:
                    address = json.loads(server.stderr.readline())["address"]
                    print(f"\nOver {'a Unix socket' if 'unix' in listen else 'TCP'}:", flush=True)
                    subprocess.run([programs / "tenfold-bench", f"--wire={address}"], check=True)
                    print_python(address)
                    print_cli([programs / "tenfold", "--server", address], folder)
                finally:
                    server.terminate()
            if with_rivals:
                rivals.print_flight(flight)
        if with_rivals:
            rivals.print_torch_rpc(folder)
        private = [programs / "tenfold", "reduce", "var", "--dim", "0", "-o", f"{folder}/y.npy"]
        for name in ("small", "large"):
            took = timed(
                9, lambda name=name: subprocess.run([*private, f"{folder}/{name}.npy"], check=True)
            )
            print(f"CLI, var of the {name} file with a private server: {1e3 * took:.0f} ms")
    with tenfold.local(devices=device) as client:
        print_sharing(client, device)


def print_rates(interface, **ways):
    rates = (f"{name} {4e-9 * LARGE / timed(5, way):.1f}" for name, way in ways.items())
    print(f"{interface}, GB/s: {', '.join(rates)}")


def after_pause(pause, way):
    if pause:
        time.sleep(pause)
    return seconds(way)


def print_python(address):
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    with tenfold.connect(address) as client, channel:
        small, check = client.zeros((64, 64)), channel.unary_unary("/tenfold.v1.TensorService/List")

        def batch():
            with client.batch() as steps:
                x = steps.use(small)
                for _ in range(1000):
                    x.sum(dim=1, fetch=True)

        ways = [lambda: check(b""), lambda: small.sum(dim=1, fetch=True)]
        for runs, pause in [(5000, 0), (5, 2)]:
            times = [[after_pause(pause, way) for way in ways] for _ in range(runs)]
            empty, row_sum = 1e6 * np.median(times, axis=0)
            print(
                f"Python, after {pause} s idle: an empty call {empty:.0f} us, "
                f"row sum {row_sum:.0f} us"
            )
        print(f"Python, row sum in a batch of 1000: {1e3 * timed(9, batch):.1f} us each")
        large = np.ones(LARGE, np.float32)
        resident = client.upload(large)
        print_rates(
            "Python",
            upload=lambda: client.upload(large),
            download=resident.numpy,
            load=lambda: client.load("large.npy"),
        )


def print_cli(program, folder):
    def run(line):
        return lambda: subprocess.run(
            [*program, *line.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )

    run("put small small.npy")()
    print(f"CLI, row sum: {1e3 * timed(20, run('reduce sum small --dim 1')):.0f} ms")
    print_rates(
        "CLI",
        put=run("put --replace large large.npy"),
        get=run("get large copy.npy"),
        load=run("load --replace large.npy"),
    )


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
