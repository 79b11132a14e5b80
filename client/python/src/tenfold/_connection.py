"""One channel to a server: its calls, and the handles that it owns."""

import atexit
import contextlib
import itertools
import os
import queue
import secrets
import threading
import time
import urllib.parse
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from . import _proto as pb
from ._arguments import real
from ._errors import Error, cut_short, not_ready
from ._interrupts import InterruptGuard
from ._local import LocalServer

# Metadata holds 8 KB, and a message 4 MiB.
_MOST_HANDLES_IN_HEADER = 100
_MOST_HANDLES_IN_MESSAGE = 50_000
_RELEASE_DELAY = 0.05
_RELEASE_TIMEOUT = 5.0
_RETRY_DELAY = 0.5
_LONGEST_RENEWAL = 30.0
_LONGEST_TIMEOUT = 1e8  # gRPC takes much longer ones for past.

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # Tensors must not go to whatever http_proxy names.
    ("grpc.enable_http_proxy", 0),
    # gRPC's retries would copy every request.
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # A pod that is replaced has a new address, and gRPC would keep the old one for 30 s.
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    # Else a thread would wait on the Hold stream, and poll the socket for other calls too.
    ("SingleThreadedUnaryStream", 1),
]
_UNSURE = {
    grpc.StatusCode[name]
    for name in ("CANCELLED", "DEADLINE_EXCEEDED", "UNAVAILABLE", "UNKNOWN", "INTERNAL")
}
_SERVICE = pb.DESCRIPTOR.services_by_name["TensorService"]


def _target(address: str) -> str:
    """gRPC reads a unix: address as a URI, in which # and ? would end the path."""
    return urllib.parse.quote(address, safe=":/") if address.startswith("unix:") else address


def _open_method(channel: grpc.Channel, method: Any) -> Any:
    path = f"/{_SERVICE.full_name}/{method.name}"
    parse = getattr(pb, method.output_type.name).FromString
    if method.client_streaming:
        return channel.stream_unary(path, None, parse)
    serialize = getattr(pb, method.input_type.name).SerializeToString
    if method.server_streaming:
        return channel.unary_stream(path, serialize, None)
    return channel.unary_unary(path, serialize, parse)


def _arrived(reply: object) -> object:
    if reply is None:
        raise cut_short()
    return reply


class Connection:
    """Thread-safe. A thread of its own keeps the session's lease, and releases the dropped handles
    that no call takes along."""

    def __init__(
        self,
        address: str,
        timeout: float | None,
        *,
        token: str | None = None,
        tls: grpc.ChannelCredentials | None = None,
        server: LocalServer | None = None,
    ) -> None:
        self.address = address
        self._timeout = timeout
        self._server = server
        self._authorization = (("authorization", f"Bearer {token}"),) if token else ()
        self._session = secrets.token_hex(16)
        self._numbers = itertools.count(1)
        self._channel = (
            grpc.secure_channel(_target(address), tls, _CHANNEL_OPTIONS)
            if tls
            else grpc.insecure_channel(_target(address), _CHANNEL_OPTIONS)
        )
        self._methods = {m.name: _open_method(self._channel, m) for m in _SERVICE.methods}
        self._hold: Any = None
        self._renewal = _LONGEST_RENEWAL
        self._unusable = ""
        self._closing = threading.Lock()
        # Finalizers run anywhere, also under a lock that they would want, so these need none.
        self._dropped: deque[str] = deque()
        self._release_is_due = False
        self._orders: queue.SimpleQueue[str] = queue.SimpleQueue()
        _open.add(self)

    def start(self, wait: float | None) -> None:
        self.release_dropped(wait, wait_for_ready=True)
        threading.Thread(target=self._tend, name="tenfold", daemon=True).start()

    def call(self, method: str, request: object, timeout: float | None, **options: bool) -> Any:
        """Runs a call with one reply. gRPC cancels it when a signal handler raises."""
        arguments, undo = self._prepare(timeout)
        try:
            with InterruptGuard():
                return _arrived(self._methods[method](request, **arguments, **options))
        except BaseException as error:
            # A Release makes no handles, and a server that stays away must not pile up their marks.
            failed = [self._failure(error, undo, makes_handles=method != "Release")]
        raise failed.pop()

    def send(self, method: str, messages: Iterator[bytes], timeout: float | None) -> Any:
        """Runs a call that streams its request, which gRPC would go on sending after Ctrl-C."""
        arguments, undo = self._prepare(timeout)
        done: queue.SimpleQueue[object] = queue.SimpleQueue()
        try:
            with contextlib.ExitStack() as stack:
                with InterruptGuard():
                    future = self._methods[method].future(messages, **arguments)
                    stack.callback(future.cancel)
                    future.add_done_callback(done.put)
                done.get()
                with InterruptGuard():
                    return _arrived(future.result())
        except BaseException as error:
            failed = [self._failure(error, undo)]
        raise failed.pop()

    def receive(
        self, method: str, request: object, timeout: float | None, take: Callable[[bytes], None]
    ) -> None:
        """Runs a call that streams its replies, unparsed, to `take`."""
        arguments, undo = self._prepare(timeout)
        try:
            with InterruptGuard() as guard:
                replies = self._methods[method](request, **arguments)
                try:
                    for reply in replies:
                        guard.check()
                        take(reply)
                finally:
                    replies.cancel()
                    del replies  # Its finalizer locks too.
            return
        except BaseException as error:
            failed = [self._failure(error, undo)]
        raise failed.pop()

    def check_usable(self) -> None:
        if self._unusable:
            raise not_ready(self._unusable)

    def drop(self, handle: str) -> None:
        if self._unusable:
            return
        self._dropped.append(handle)
        if not self._release_is_due:
            self._release_is_due = True
            self._orders.put("release")

    def release_dropped(self, timeout: float | None = _RELEASE_TIMEOUT, **options: bool) -> None:
        """The reply also says whether the Hold stream, which nothing reads, is still open."""
        handles = self._take_dropped(_MOST_HANDLES_IN_MESSAGE)
        request = pb.ReleaseRequest(handles=handles, ignore_unknown=True)
        try:
            reply = self.call("Release", request, timeout, **options)
        except BaseException:
            self._dropped.extend(handles)
            raise
        self._renewal = min(reply.lease_seconds / 4, _LONGEST_RENEWAL)
        if not reply.held:
            with self._closing:
                self.check_usable()
                self._hold = self._methods["Hold"](pb.HoldRequest(), metadata=self._identity()[0])

    def close(self) -> None:
        if self not in _open:
            return
        with self._closing:
            if self._unusable:
                return
            self._unusable = "the client is closed"
            self._orders.put("close")
            if self._server is None and self._hold is not None:
                with contextlib.suppress(grpc.RpcError):  # Then the lease runs out.
                    request = pb.ReleaseRequest(handles=["#all"])
                    self._methods["Release"](request, _RELEASE_TIMEOUT, self._identity()[0])
            if self._hold is not None:
                self._hold.cancel()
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

    def _identity(self) -> tuple[tuple[tuple[str, str], ...], int]:
        number = next(self._numbers)
        return (*self._authorization, ("tenfold-session", f"{self._session}/{number}")), number

    def _prepare(self, timeout: float | None) -> tuple[dict[str, Any], list[str]]:
        """A call's arguments, and what to release if it fails: the handles that it takes along,
        and last those that it makes."""
        self.check_usable()
        timeout = self._timeout if timeout is None else real("timeout", timeout)
        timeout = None if timeout is None or timeout > _LONGEST_TIMEOUT else timeout
        metadata, number = self._identity()
        released = self._take_dropped(_MOST_HANDLES_IN_HEADER)
        if released:
            metadata += (("tenfold-release", ",".join(released)),)
        return {"metadata": metadata, "timeout": timeout}, [*released, f"#{number}"]

    def _failure(
        self, error: BaseException, undo: list[str], makes_handles: bool = True
    ) -> BaseException:
        """What to raise for `error`, after its handler: Dask pickles an error's context too, and
        gRPC's cannot be. A variable that still held it would keep the caller's tensors alive."""
        # The call may never have arrived, and releasing twice does no harm. Or it may have run.
        may_have_run = not isinstance(error, grpc.RpcError) or error.code() in _UNSURE
        for handle in undo if may_have_run and makes_handles else undo[:-1]:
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

    def _tend(self) -> None:
        while True:
            with contextlib.suppress(queue.Empty):
                if self._orders.get(timeout=0 if self._dropped else self._renewal) == "close":
                    return self.close()
            time.sleep(_RELEASE_DELAY)
            self._release_is_due = False
            try:
                self.release_dropped()
            except Error:
                time.sleep(_RETRY_DELAY)


class Handle:
    """Owns one handle on the server, and drops it when collected."""

    __slots__ = ("connection", "text")

    def __init__(self, connection: Connection, text: str) -> None:
        self.connection = connection
        self.text = text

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
