"""Runs many clients against a small server on loopback, and kills and pauses some of them."""

import argparse
import json
import multiprocessing
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import tenfold
from workload import SHARED_SIZE, run_client

LIMIT_MIB, SLACK_MIB, LEASE, STALL = 256, 256, 2, 8
TOKENS = {"ana": "", "bo": "", "cy": "64MiB"}
PROCESSES = multiprocessing.get_context("forkserver")


class Client:
    def __init__(self, address, seed, stop):
        self.paused, self.done, self.refused = (PROCESSES.RawValue("q") for _ in range(3))
        token = list(TOKENS)[seed % len(TOKENS)]
        arguments = (address, token, seed, stop, self.paused, self.done, self.refused)
        self.process = PROCESSES.Process(target=run_client, args=arguments, daemon=True)
        self.process.start()
        self.resume_at = None

    def pause(self, seconds):
        self.resume_at = time.monotonic() + seconds
        os.kill(self.process.pid, signal.SIGSTOP)

    def resume(self):
        self.paused.value += 1
        self.resume_at = None
        os.kill(self.process.pid, signal.SIGCONT)


def peak(server, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])


def disturb(server, address, options):
    """Returns counts of what happened."""
    rng, stop, counts = random.Random(options.seed), PROCESSES.RawValue("b"), Counter()
    living = [Client(address, rng.getrandbits(32), stop) for _ in range(options.clients)]
    everyone, end = list(living), time.monotonic() + options.seconds
    try:
        while time.monotonic() < end:
            time.sleep(0.5)
            assert server.poll() is None, "the server has died"
            assert all(client.process.is_alive() for client in living), "a client has failed"
            counts["most threads"] = max(counts["most threads"], peak(server, "Threads"))
            for client in living:
                if client.resume_at and client.resume_at < time.monotonic():
                    client.resume()
            victim = living[place := rng.randrange(len(living))]
            if rng.random() < 0.5:
                victim.process.kill()
                everyone.append(Client(address, rng.getrandbits(32), stop))
                living[place] = everyone[-1]
                counts["kills"] += 1
            elif victim.done.value and not victim.resume_at:
                victim.pause(rng.uniform(0, 1.5 * STALL))
                counts["pauses"] += 1
        stop.value = True
        for client in living:
            if client.resume_at:
                client.resume()
        for client in living:
            client.process.join(120)
            assert client.process.exitcode == 0, "a client has failed or hangs"
    finally:
        for client in everyone:
            client.process.kill()
    counts["checked jobs"] = sum(client.done.value for client in everyone)
    counts["refused jobs"] = sum(client.refused.value for client in everyone)
    return counts


def check(server, address, options):
    owners = [tenfold.connect(address, token) for token in TOKENS]
    for owner in owners:
        owner.upload(np.zeros(SHARED_SIZE, np.float32), name="shared")
    counts = disturb(server, address, options)
    for owner in owners:
        assert list(owner.names()) == ["shared"]
        owner.remove("shared")
    deadline = time.monotonic() + 10 * LEASE
    while any((info := owner.info()).memory_used or info.handles for owner in owners):
        assert time.monotonic() < deadline, f"usage does not return to zero: {info}"
        time.sleep(0.1)
    counts["most resident MiB"] = peak(server, "VmHWM") >> 10
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))
    assert counts["checked jobs"] and counts["refused jobs"], "the limit was never reached"
    assert counts["most resident MiB"] <= LIMIT_MIB + SLACK_MIB


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    options = parser.parse_args()
    print(f"{options.clients} clients for {options.seconds:g} s, seed {options.seed}", flush=True)
    PROCESSES.set_forkserver_preload(["workload"])
    with tempfile.TemporaryDirectory() as folder:
        tokens, log = Path(folder, "tokens"), Path(folder, "log")
        tokens.write_text("".join(f"{name} {name} {limit}\n" for name, limit in TOKENS.items()))
        flags = f"""--listen=127.0.0.1:0 --metrics-listen=off --devices=cpu --tokens-file={tokens}
            --memory-limit={LIMIT_MIB}MiB --lease={LEASE}s --stall-timeout={STALL}s"""
        program = Path(os.environ["TENFOLD_BIN"], "tenfold-server")
        with (
            log.open("w") as errors,
            subprocess.Popen([program, *flags.split()], stderr=errors) as server,
        ):
            try:
                while not log.read_text().endswith("\n"):
                    time.sleep(0.05)
                check(server, json.loads(log.read_text())["address"], options)
            finally:
                server.terminate()
        print(dict(Counter(json.loads(line)["event"] for line in log.read_text().splitlines())))
        assert server.returncode == 0


if __name__ == "__main__":
    main()
