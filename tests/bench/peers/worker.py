"""One library in a process of its own, which is stopped while another is timed."""

import ctypes
import mmap
import multiprocessing
import os
import signal
import time
from pathlib import Path
from unittest.mock import patch

import grid
from libraries import LIBRARIES

# The peers get an allocator that keeps its pages, and leave each other room on a GPU.
PEER_ENVIRONMENT = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # No helper processes, which would not be stopped.
}
ROUND_SECONDS, ROUND_RUNS = 0.06, 5
MOST_INPUTS_RESIDENT = 16


def seconds(way):
    start = time.perf_counter()
    way()
    return time.perf_counter() - start


class Runner:
    def __init__(self, name, device, threads, count):
        self.library, self.count = LIBRARIES[name](device, threads), count
        self.data = self.flat = self.way = None

    def prepare(self, cell):
        """Warms up and picks the fastest way. Gives its results for the last slice, if any."""
        self.way = None
        # A heap that keeps its pages can outgrow the machine. A trimmed one needs warming again.
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        trims = resident > MOST_INPUTS_RESIDENT * 4 * self.count + (1 << 30)
        if trims:
            ctypes.CDLL(None).malloc_trim(0)
        if self.data != cell.data:
            self.flat = None
            self.data, self.flat = (
                cell.data,
                self.library.place(grid.make_data(cell.data, self.count)),
            )
        ways = self.library.ways(cell, self.flat)
        if not ways:
            return None
        self.way = ways[0]
        if len(ways) > 1:
            self.way = min(ways, key=lambda way: min(seconds(way), seconds(way)))
        for _ in range(4 * trims):
            self.way()
        last = cell.last_slice if cell.backward else (..., *[-1] * len(cell.result_shape))
        return [self.library.fetch(r[last]).flatten()[: grid.PROBED] for r in self.way()]

    def bandwidth(self):
        """Bytes a second, read and written: the better of PyTorch's sum and copy."""
        copy = self.flat.clone()
        ways = (1, self.flat.sum), (2, lambda: copy.copy_(self.flat))
        return max(
            passes * self.flat.nbytes / seconds(self.library.waiting(way))
            for passes, way in ways * 5
        )

    def round(self):
        times = []
        while len(times) < ROUND_RUNS and sum(times) < ROUND_SECONDS:
            times.append(seconds(self.way))
        return times


def serve(pipe, *arguments):
    runner = Runner(*arguments)
    for method, *values in iter(pipe.recv, None):
        pipe.send(getattr(runner, method)(*values))


class Worker:
    def __init__(self, name, *arguments):
        spawn = multiprocessing.get_context("spawn")
        self.pipe, theirs = spawn.Pipe()
        self.process = spawn.Process(target=serve, args=(theirs, name, *arguments))
        with patch.dict(os.environ, {} if name == "Tenfold" else PEER_ENVIRONMENT):
            self.process.start()
        theirs.close()

    def ask(self, *request):
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(request)
        answer = self.pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)  # Thread pools spin after their work.
        return answer

    def close(self):
        self.process.kill()
