"""A worker's server, and the chunks on it."""

import functools
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

import distributed
import grpc
import ml_dtypes
import numpy as np
from distributed.core import Status

from .._arrays import Array
from .._client import Client, connect, local
from .._errors import Error, invalid
from .._tensor import Tensor

P = ParamSpec("P")
T = TypeVar("T")

# Tasks name only handles that this worker got, so NOT_FOUND means a restart.
_SERVER_IS_LOST = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.NOT_FOUND, grpc.StatusCode.INTERNAL)
_ENDING = (Status.closing, Status.closed)

# Dask sends an array's dtype as its code. NumPy cannot read this one back, and Dask then waits on.
np.sctypeDict[np.dtype(ml_dtypes.float8_e5m2).str] = ml_dtypes.float8_e5m2


class Plugin(distributed.WorkerPlugin):
    """Gives each worker its server. Register it before `persist` to choose which.

    `address` is the same for every worker, or a dict by worker name; the options are then those of
    `tenfold.connect`. Without one, each worker starts its own, with those of `tenfold.local`,
    and by default the worker's threads and memory limit.
    """

    name = "tenfold"

    def __init__(self, address: str | Mapping[Any, str] | None = None, **options: Any) -> None:
        self._address = address
        self._options = options

    def setup(self, worker: distributed.Worker) -> None:
        if self._address is None:
            limit = worker.memory_manager.memory_limit or None
            self.client = local(
                **{"threads": worker.state.nthreads, "memory_limit": limit} | self._options
            )
        elif isinstance(self._address, str):
            self.client = connect(self._address, **self._options)
        elif worker.name in self._address:
            self.client = connect(self._address[worker.name], **self._options)
        else:
            raise invalid(f"the plugin has no address for the worker named {worker.name!r}")

    def teardown(self, worker: distributed.Worker) -> None:
        if hasattr(self, "client"):
            self.client.close()


class DefaultPlugin(Plugin):
    idempotent = True  # So it never takes the place of one that the user registered.


def server(worker: distributed.Worker | None = None) -> Client:
    plugin: Any = (worker or distributed.get_worker()).plugins[Plugin.name]
    client: Client = plugin.client
    return client


def _end_if_lost(worker: distributed.Worker, error: Error) -> bool:
    """A worker whose server is lost has lost its chunks. It ends itself, so that Dask learns it."""
    if error.code in _SERVER_IS_LOST:
        worker.loop.add_callback(worker.close, executor_wait=False, nanny=False, reason="tenfold")
    # Dask closes the plugin before the worker's last tasks have ended.
    return error.code in _SERVER_IS_LOST or worker.status in _ENDING


def task(function: Callable[P, T]) -> Callable[P, T]:
    """Keeps the loss of a server from being taken for the task's own failure."""

    @functools.wraps(function)
    def run(*arguments: P.args, **keywords: P.kwargs) -> T:
        worker = distributed.get_worker()
        try:
            return function(*arguments, **keywords)
        except Error as error:
            failure = Error(error.code, error.message)  # Without frames that hold tensors.
        if not _end_if_lost(worker, failure):
            raise failure
        while worker.status not in _ENDING:
            time.sleep(0.01)
        raise distributed.Reschedule

    return run


class Chunk:
    """A block of an array, on the server of the worker that has this object.

    Dask may move it or spill it. It then travels as an array, and is uploaded at its next use.
    """

    def __init__(self, held: Tensor | Array) -> None:
        self._held = held
        self._worker = distributed.get_worker() if isinstance(held, Tensor) else None
        self._lock = threading.Lock()
        self.shape = held.shape
        self.dtype = np.dtype(held.dtype)

    def tensor(self) -> Tensor:
        with self._lock:
            if not isinstance(self._held, Tensor):
                self._worker = distributed.get_worker()
                self._held = server().upload(self._held)
            return self._held

    def numpy(self) -> Array:
        try:
            return np.asarray(self._held)
        except Error as error:
            if self._worker is not None:  # Dask also asks outside of tasks.
                _end_if_lost(self._worker, error)
            raise

    # What Dask weighs before it moves one, and counts against the worker's memory limit.
    def __sizeof__(self) -> int:
        return int(np.prod(self.shape)) * self.dtype.itemsize

    def __reduce__(self) -> tuple[type["Chunk"], tuple[Array]]:
        return Chunk, (self.numpy(),)
