"""One channel to a server: its calls, and the handles that it owns."""

import atexit
import contextlib
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from typing import Any

import grpc

from . import _proto as pb
from ._arguments import real
from ._errors import Error, not_ready
from ._local import LocalServer

# Metadata holds 8 KB, and a message 4 MiB.
_MOST_HANDLES_IN_HEADER = 100
_MOST_HANDLES_IN_MESSAGE = 50_000
_RELEASE_DELAY = 0.05
_RELEASE_TIMEOUT = 5.0
_LONGEST_TIMEOUT = 1e8  # gRPC takes much longer ones for past.

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # Tensors must not go to whatever http_proxy names.
    ("grpc.enable_http_proxy", 0),
    # gRPC's retries would copy every request.
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
]
_SERVICE = pb.DESCRIPTOR.services_by_name["TensorService"]


def _open_method(channel: grpc.Channel, method: Any) -> Any:
    path = f"/{_SERVICE.full_name}/{method.name}"
    parse = getattr(pb, method.output_type.name).FromString
    if method.client_streaming:
        return channel.stream_unary(path, None, parse)
    serialize = getattr(pb, method.input_type.name).SerializeToString
    if method.server_streaming:
        return channel.unary_stream(path, serialize, parse)
    return channel.unary_unary(path, serialize, parse)


class Connection:
    """Thread-safe. A thread of its own releases the dropped handles that no call takes along."""

    def __init__(
        self, address: str, token: str | None, timeout: float | None, server: LocalServer | None
    ) -> None:
        self.address = address
        self._timeout = timeout
        self._server = server
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._methods = {m.name: _open_method(self._channel, m) for m in _SERVICE.methods}
        self._unusable = ""
        self._closing = threading.Lock()
        # Finalizers run anywhere, also under a lock that they would want, so these need none.
        self._live: set[str] = set()
        self._dropped: deque[str] = deque()
        self._release_is_due = False
        self._orders: queue.SimpleQueue[str] = queue.SimpleQueue()
        _open.add(self)
        threading.Thread(target=self._follow_orders, name="tenfold-release", daemon=True).start()

    def call(self, method: str, request: object, timeout: float | None, **options: bool) -> Any:
        """Runs a call with one reply. gRPC cancels it when a signal handler raises."""
        arguments, released = self._prepare(timeout)
        try:
            return self._methods[method](request, **arguments, **options)
        except BaseException as error:
            raise self._failure(error, released) from None

    def send(self, method: str, messages: Iterator[bytes], timeout: float | None) -> Any:
        """Runs a call that streams its request, which gRPC would go on sending after Ctrl-C."""
        arguments, released = self._prepare(timeout)
        try:
            future = self._methods[method].future(messages, **arguments)
            try:
                return future.result()
            finally:
                future.cancel()
        except BaseException as error:
            raise self._failure(error, released) from None

    def stream(
        self, method: str, request: object, timeout: float | None
    ) -> Generator[Any, None, None]:
        """Yields the replies of a call. Closing the generator cancels the call."""
        arguments, released = self._prepare(timeout)
        try:
            replies = self._methods[method](request, **arguments)
            try:
                yield from replies
            finally:
                replies.cancel()
        except BaseException as error:
            raise self._failure(error, released) from None

    def check_usable(self) -> None:
        if self._unusable:
            raise not_ready(self._unusable)

    def own(self, handle: str) -> None:
        self._live.add(handle)

    def drop(self, handle: str) -> None:
        if self._unusable:
            return
        self._live.discard(handle)
        self._dropped.append(handle)
        if not self._release_is_due:
            self._release_is_due = True
            self._orders.put("release")

    def release_dropped(self) -> None:
        self.check_usable()
        self._release(self._take_dropped(len(self._dropped)))

    def close(self) -> None:
        if self not in _open:
            return
        with self._closing:
            if self._unusable:
                return
            self._unusable = "the client is closed"
            self._orders.put("close")
            if self._server is None:
                self._release([*self._live.copy(), *self._take_dropped(len(self._dropped))])
            self._channel.close()
            if self._server is not None:
                self._server.stop()
            _open.discard(self)

    def close_soon(self) -> None:
        """For finalizers."""
        self._orders.put("close")

    def disown(self) -> None:
        """In the child of a fork, where the sockets and handles are still the parent's."""
        self._unusable = (
            "this client and its tensors belong to the process that forked this one; connect "
            "anew, and share tensors by name"
        )
        if self._server is not None:
            self._server.disown()

    def _prepare(self, timeout: float | None) -> tuple[dict[str, Any], list[str]]:
        self.check_usable()
        metadata: tuple[tuple[str, str], ...] = self._metadata
        released = self._take_dropped(_MOST_HANDLES_IN_HEADER)
        if released:
            metadata += (("tenfold-release", ",".join(released)),)
        timeout = self._timeout if timeout is None else real("timeout", timeout)
        timeout = None if timeout is None or timeout > _LONGEST_TIMEOUT else timeout
        return {"metadata": metadata, "timeout": timeout}, released

    def _failure(self, error: BaseException, released: list[str]) -> BaseException:
        # The call may never have arrived, and releasing twice does no harm.
        for handle in released:
            self.drop(handle)
        if self._unusable and isinstance(error, grpc.RpcError | ValueError):
            return not_ready(self._unusable)
        if not isinstance(error, grpc.RpcError):
            return error
        message = error.details() or ""
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"no server answers at {self.address!r}: {message}"
        return Error(error.code(), message)

    def _take_dropped(self, most: int) -> list[str]:
        taken: list[str] = []
        try:
            while self._dropped and len(taken) < most:
                taken.append(self._dropped.popleft())
        except IndexError:
            pass  # Another thread took the last one.
        return taken

    def _release(self, handles: list[str]) -> None:
        for part in _parts(handles, _MOST_HANDLES_IN_MESSAGE):
            try:
                request = pb.ReleaseRequest(handles=part)
                self._methods["Release"](request, _RELEASE_TIMEOUT, self._metadata)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.NOT_FOUND:
                    self._dropped.extend(part)  # For the next call to take along.

    def _follow_orders(self) -> None:
        while self._orders.get() == "release":
            time.sleep(_RELEASE_DELAY)
            self._release_is_due = False
            with self._closing, contextlib.suppress(Error):
                self.release_dropped()
        self.close()


def _parts(items: list[str], size: int) -> Iterator[list[str]]:
    return (items[first : first + size] for first in range(0, len(items), size))


class Handle:
    """Owns one handle on the server, and drops it when collected."""

    __slots__ = ("connection", "text")

    def __init__(self, connection: Connection, text: str) -> None:
        self.connection = connection
        self.text = text
        connection.own(text)

    def __del__(self) -> None:
        self.connection.drop(self.text)


_open: set[Connection] = set()
# Kept alive, since closing a channel in the child would end the parent's connection.
_inherited: list[Connection] = []


def _close_all() -> None:
    for connection in list(_open):
        connection.close()


def _disown_all() -> None:
    for connection in _open:
        connection.disown()
    _inherited.extend(_open)
    _open.clear()


atexit.register(_close_all)
os.register_at_fork(after_in_child=_disown_all)
