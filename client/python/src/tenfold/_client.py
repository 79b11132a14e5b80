import os
import ssl
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, NoReturn, Self

import grpc
from numpy.typing import ArrayLike

from . import _arrays, _transfer
from . import _proto as pb
from ._arguments import integers, text
from ._arrays import Device, DType
from ._batch import Batch, Pending
from ._connection import Connection
from ._errors import Error, invalid
from ._labels import frame_of
from ._local import LocalServer
from ._query import Operand, by_op, op_names
from ._sources import as_source
from ._tensor import Tensor, downloaded
from ._transfer import Progress

DEFAULT_ADDRESS = "127.0.0.1:50051"


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    device: str


class GpuInfo(NamedTuple):
    name: str
    model: str
    memory_used: int
    memory_limit: int
    failure: str


class ServerInfo(NamedTuple):
    version: str
    devices: list[str]
    simd: str
    threads: int
    memory_used: int
    memory_limit: int
    handles: int
    gpus: list[GpuInfo]


def _place(spec: "pb.NewTensor", device: object, name: str | None, replace: bool) -> None:
    if name == "":
        raise invalid("a name is not empty; pass None for none")
    spec.device = "" if device is None else text("device", str(device))
    spec.name = "" if name is None else text("a name", name)
    spec.replace = bool(replace)


class Client:
    """A connection to a server, from `connect` or `local`. Thread-safe.

    Closing it frees its tensors, apart from named ones. It closes itself when it and all its
    tensors have been dropped, and when the program ends.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @property
    def address(self) -> str:
        return self._connection.address

    def upload(
        self,
        array: ArrayLike,
        device: "Device | None" = None,
        name: str | None = None,
        *,
        replace: bool = False,
        progress: Progress = False,
        timeout: float | None = None,
    ) -> Tensor:
        """Copies an array to the server, a chunk at a time. Missing floats become NaN.

        A name keeps the tensor there until `remove`; `replace` takes the name over from another.
        `progress` is True, or a function of the bytes done and in all.
        """
        source = as_source(array)
        spec = _transfer.new_tensor(source)
        _place(spec, device, name, replace)
        info = _transfer.upload(self._connection, spec, source, progress, timeout)
        return Tensor(self, info, frame_of(array).labels)

    def load(
        self,
        path: str | os.PathLike[str],
        device: "Device | None" = None,
        include: str | Sequence[str] | None = None,
        prefix: str | None = None,
        *,
        replace: bool = False,
        opaque: "DType | None" = None,
        timeout: float | None = None,
    ) -> dict[str, Tensor]:
        """Has the server read a file under its data root. Returns the tensors by their names there.

        `path` is a .npy or safetensors file, or a sharded checkpoint's index or folder. `include`
        takes names or shell patterns. With a `prefix`, even an empty one, the server also keeps
        each tensor under that and its name. `opaque` names a .npy file's bfloat16 or float8.
        """
        patterns = [include] if isinstance(include, str) else list(include or ())
        if include is not None and not patterns:
            raise invalid("include is empty; pass None for all tensors")
        request = pb.LoadRequest(
            path=text("a path", os.fspath(path)),
            device="" if device is None else text("device", str(device)),
            include=[text("include", pattern) for pattern in patterns],
            prefix=None if prefix is None else text("prefix", prefix),
            replace=bool(replace),
            opaque=None if opaque is None else _arrays.dtype_number(opaque),
        )
        reply = self._connection.call("Load", request, timeout)
        return {entry.name: Tensor(self, entry.tensor) for entry in reply.entries}

    def zeros(
        self,
        shape: int | Sequence[int],
        dtype: DType = "float32",
        device: "Device | None" = None,
        name: str | None = None,
        *,
        replace: bool = False,
    ) -> Tensor:
        kind = pb.TensorType(dtype=_arrays.dtype_number(dtype), shape=integers("shape", shape))
        spec = pb.NewTensor(type=kind)
        _place(spec, device, name, replace)
        return Tensor(self, self._connection.call("Create", pb.CreateRequest(tensor=spec), None))

    def get(self, name: str) -> Tensor:
        """The tensor of that name. Dropping it does not remove the name."""
        request = pb.GetRequest(name=text("a name", name))
        return Tensor(self, self._connection.call("Get", request, None))

    def remove(self, name: str) -> None:
        """Removes a name. Tensors that came from it stay valid."""
        self._connection.call("Remove", pb.RemoveRequest(name=text("a name", name)), None)

    def names(self) -> dict[str, TensorType]:
        reply = self._connection.call("List", pb.ListRequest(), None)
        return {
            e.name: TensorType(
                tuple(e.tensor.type.shape),
                _arrays.DTYPE_NAMES[e.tensor.type.dtype],
                e.tensor.device,
            )
            for e in reply.entries
        }

    def merge(self, states: Sequence[Operand], *, timeout: float | None = None) -> Tensor:
        """Joins states from `Tensor.state`, or their downloaded arrays, into one."""
        state: Tensor = self._adopt(self._merge(states, timeout))[0]
        return state

    def finish(
        self, states: Sequence[Operand], *, fetch: bool = False, timeout: float | None = None
    ) -> dict[str, Any]:
        """Joins states into the results of their ops, as `Tensor.reduce` gives them."""
        reply = self._merge(states, timeout, finish=True, fetch=fetch)
        results = self._adopt(reply)
        return by_op(op_names(reply), downloaded(results, timeout) if fetch else results)

    def batch(self, *, timeout: float | None = None) -> Batch:
        self._connection.check_usable()
        return Batch(self, timeout)

    def info(self) -> ServerInfo:
        reply = self._connection.call("GetServerInfo", pb.GetServerInfoRequest(), None)
        info = ServerInfo(*(getattr(reply, field) for field in ServerInfo._fields))
        gpus = [GpuInfo(*(getattr(gpu, field) for field in GpuInfo._fields)) for gpu in reply.gpus]
        return info._replace(devices=list(info.devices), gpus=gpus)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __del__(self) -> None:
        self._connection.close_soon()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Client cannot be copied or pickled; connect to its .address")

    def __repr__(self) -> str:
        return f"Client({self.address!r})"

    def _merge(self, states: Sequence[Operand], timeout: float | None, **flags: Any) -> Any:
        alive: list[object] = []
        handles = [self._handle_of(state, None, alive) for state in states]
        return self._connection.call("Merge", pb.MergeRequest(states=handles, **flags), timeout)

    def _handle_of(self, operand: Any, device: str | None, alive: list[object]) -> str:
        if isinstance(operand, Pending):
            operand = operand.result()
        tensor = operand if isinstance(operand, Tensor) else self.upload(operand, device)
        alive.append(tensor)
        return tensor.handle

    def _adopt(self, reply: "pb.Results") -> list[Any]:
        """A Tensor for each handle, and an array for each result that came inline."""
        return [
            Tensor(self, r.tensor) if r.tensor.handle else _arrays.from_bytes(r.tensor.type, r.data)
            for r in reply.results
        ]


def _system_authorities() -> bytes:
    """By itself, grpcio would trust the list that it ships."""
    store = ssl.create_default_context()
    if folder := ssl.get_default_verify_paths().capath:  # OpenSSL reads these only on demand.
        for path in filter(Path.is_file, Path(folder).glob("????????.[0-9]")):
            store.load_verify_locations(path)
    certificates = store.get_ca_certs(binary_form=True)
    return "".join(map(ssl.DER_cert_to_PEM_cert, certificates)).encode()


def _credentials(tls: bool | str | os.PathLike[str] | None) -> grpc.ChannelCredentials | None:
    if tls is None:
        wanted = os.environ.get("TENFOLD_TLS", "").lower() not in ("", "0", "false", "no", "off")
        tls = os.environ.get("TENFOLD_TLS_CA") or wanted
    if isinstance(tls, bool):
        return grpc.ssl_channel_credentials(_system_authorities()) if tls else None
    try:
        certificates = Path(tls).read_bytes()
    except OSError as error:
        raise invalid(f"cannot read {os.fspath(tls)!r}: {error.strerror}") from None
    if b"CERTIFICATE-----" not in certificates:
        raise invalid(f"{os.fspath(tls)!r} holds no certificate in PEM form")
    return grpc.ssl_channel_credentials(certificates)


def _start(connection: Connection, wait: float) -> Client:
    try:
        connection.start(wait)
    except BaseException as error:
        connection.close()
        if not isinstance(error, Error) or error.code != grpc.StatusCode.DEADLINE_EXCEEDED:
            raise
        message = f"no server answers at {connection.address!r}, or it does not agree on TLS"
        raise Error(grpc.StatusCode.UNAVAILABLE, message) from None
    return Client(connection)


def connect(
    address: str | None = None,
    token: str | None = None,
    *,
    tls: bool | str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    connect_timeout: float = 2,
) -> Client:
    """Connects to HOST:PORT or unix:PATH; by default to $TENFOLD_SERVER, else 127.0.0.1:50051.

    `tls` is True to trust the system's authorities, or a PEM file of those to trust. It and `token`
    default to $TENFOLD_TLS, $TENFOLD_TLS_CA and $TENFOLD_TOKEN. `timeout` is for each call that has
    none of its own. Both timeouts are in seconds.
    """
    address = text("the address", address or os.environ.get("TENFOLD_SERVER") or DEFAULT_ADDRESS)
    token = (os.environ.get("TENFOLD_TOKEN", "") if token is None else token).strip()
    if not all("!" <= character <= "~" for character in token):
        raise invalid("a token is printable ASCII, without spaces")
    return _start(Connection(address, timeout, token=token, tls=_credentials(tls)), connect_timeout)


def local(
    *,
    devices: str | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    data_root: str | os.PathLike[str] | None = None,
    program: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Client:
    """Starts a private server, which ends with the client.

    The server is `program`, else $TENFOLD_SERVER_PROGRAM, else tenfold-server on PATH. `load`
    reads files under `data_root`.
    """
    program = program or os.environ.get("TENFOLD_SERVER_PROGRAM") or "tenfold-server"
    settings = {
        "devices": devices,
        "threads": threads,
        "memory-limit": memory_limit,
        "data-root": data_root,
    }
    flags = [f"--{flag}={value}" for flag, value in settings.items() if value is not None]
    server = LocalServer(program, flags)
    return _start(Connection(server.address, timeout, server=server), wait=60)
