"""Two hints to Dask, which by itself balances time rather than memory."""

import contextlib
import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import dask
import distributed

# The names of the tasks that give chunks.
UPLOAD, GRADIENT = _GIVE_CHUNKS = "tenfold-upload", "tenfold-gradient"


class StayWithChunks(distributed.SchedulerPlugin):
    """Prefers a chunk's worker for each task that reads it, however busy that worker is."""

    name = "tenfold"
    idempotent = True

    def start(self, scheduler: distributed.Scheduler) -> None:
        self._scheduler = scheduler

    def update_graph(self, scheduler: distributed.Scheduler, *, tasks: Any, **others: Any) -> None:
        for task in filter(None, map(scheduler.tasks.get, tasks)):
            chunks = [d for d in task.dependencies if _gives_chunk(d) and d.who_has]
            if chunks and not task.worker_restrictions:
                holders = max(chunks, key=lambda chunk: chunk.nbytes).who_has or ()
                task.worker_restrictions = {worker.address for worker in holders}
                task.loose_restrictions = True
                task.metadata = {**(task.metadata or {}), self.name: True}

    def transition(self, key: Any, start: str, finish: str, *more: Any, **others: Any) -> None:
        """Idle workers steal tasks that only prefer a worker. So the preference binds while a
        task is with its worker, and no longer, since that worker may be lost."""
        task = self._scheduler.tasks.get(key) if "processing" in (start, finish) else None
        if task is not None and (_gives_chunk(task) or self.name in (task.metadata or {})):
            task.loose_restrictions = finish != "processing"


def _gives_chunk(task: Any) -> bool:
    return task.prefix.name in _GIVE_CHUNKS


@contextlib.contextmanager
def spread_evenly(client: distributed.Client, chunks: Sequence[Sequence[int]]) -> Iterator[None]:
    """Prefers a worker for each new chunk. Else the first to be ready would fill its server.

    Arrays with equal chunks get equal workers, and so can be one another's operands for free.
    """
    loads = [(0, worker) for worker in sorted(client.nthreads())]
    preferred = {}
    if 0 < len(loads) <= math.prod(map(len, chunks)):
        for block in itertools.product(*map(enumerate, chunks)):
            load, worker = loads[0]
            preferred[tuple(index for index, _ in block)] = [worker]
            heapq.heapreplace(loads, (load + math.prod(size for _, size in block), worker))

    def workers(key: Any) -> list[str]:
        return preferred.get(key[1:], []) if str(key[0]).startswith(_GIVE_CHUNKS) else []

    # Fusing single tasks would rename them. Whole layers are still fused.
    with (
        dask.annotate(workers=workers, allow_other_workers=True),
        dask.config.set({"optimization.fuse.active": False}),
    ):
        yield
