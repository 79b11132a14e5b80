"""Keeps Ctrl-C from leaving one of gRPC's locks held."""

# The module `signal` wraps this one in enums, which would add a quarter to a small call.
import _signal  # type: ignore[import-not-found]
import threading
import time
from types import FrameType
from typing import Any, Self

_SURELY_WAITING = 0.1  # In seconds. While it waits, gRPC looks for signals every 0.2.


class InterruptGuard:
    """gRPC's Python code is not safe from exceptions, except while it waits. So within this guard,
    Ctrl-C acts at once only on a call that has been running for a while, and otherwise at the
    guard's end or at `check`."""

    __slots__ = ("_deferred", "_handler", "_start")

    def __enter__(self) -> Self:
        self._deferred = False
        self._start = time.monotonic()
        self._handler: Any = None
        if threading.current_thread() is threading.main_thread():
            handler = _signal.getsignal(_signal.SIGINT)
            if callable(handler):
                self._handler = handler
                _signal.signal(_signal.SIGINT, self._on_signal)
        return self

    def check(self) -> None:
        self._start = time.monotonic()
        if self._deferred:
            self._deferred = False
            self._handler(_signal.SIGINT, None)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        in_a_lock = frame is not None and frame.f_globals is vars(threading)
        self._deferred = in_a_lock or time.monotonic() < self._start + _SURELY_WAITING
        if not self._deferred:
            self._handler(number, frame)

    def __exit__(self, *exception: object) -> None:
        if self._handler is not None:
            _signal.signal(_signal.SIGINT, self._handler)
        self.check()
