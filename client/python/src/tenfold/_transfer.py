"""Uploads and downloads, a chunk at a time."""

import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

from . import _arrays
from . import _proto as pb
from ._arrays import Array
from ._connection import Connection
from ._errors import Error, cut_short
from ._sources import Source

# Takes the bytes done and the bytes in all. True prints them on standard error.
Progress: TypeAlias = Callable[[int, int], object] | bool


def _print_progress(done: int, total: int) -> None:
    line = f"\r{done / 2**20:,.0f} of {total / 2**20:,.0f} MiB ({done / max(total, 1):.0%})"
    print(line, end="\n" if done == total else "", file=sys.stderr, flush=True)


def _reporter(progress: Progress) -> Callable[[int, int], object]:
    if callable(progress):
        return progress
    return _print_progress if progress else lambda done, total: None


def _data_prefix(size: int) -> bytes:
    """What stands before the data in a message that has nothing else: field 2, and its length as a
    varint of three bytes. Going round protobuf saves two copies of each chunk."""
    return bytes((0x12, size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14))


_FULL_CHUNK_PREFIX = _data_prefix(_arrays.CHUNK_BYTES)


def new_tensor(source: Source) -> "pb.NewTensor":
    kind = pb.TensorType(dtype=_arrays.dtype_number(source.dtype), shape=source.shape)
    return pb.NewTensor(type=kind, column_major=source.column_major)


def _chunks(source: Source) -> Iterator[memoryview]:
    for slab in source.slabs:
        yield from _arrays.chunks(slab)


def create_request(spec: "pb.NewTensor", source: Source) -> "pb.CreateRequest":
    return pb.CreateRequest(tensor=spec, data=b"".join(map(bytes, _chunks(source))))


def upload(
    connection: Connection,
    spec: "pb.NewTensor",
    source: Source,
    progress: Progress,
    timeout: float | None,
) -> "pb.TensorInfo":
    if source.nbytes <= _arrays.CHUNK_BYTES and not progress:
        created: pb.TensorInfo = connection.call("Create", create_request(spec, source), timeout)
        return created
    report = _reporter(progress)
    failures: list[BaseException] = []

    # gRPC runs this on a thread of its own, and would only log what it raises. Stopping short
    # makes the server refuse the upload, since progress is reported before a chunk is sent.
    def messages() -> Iterator[bytes]:
        try:
            yield pb.UploadRequest(tensor=spec).SerializeToString()
            done = 0
            for chunk in _chunks(source):
                report(done, source.nbytes)
                yield _data_prefix(len(chunk)) + chunk
                done += len(chunk)
        except GeneratorExit:
            raise  # Kept, it would hold the frames of whatever thread collected this generator.
        except BaseException as failure:
            failures.append(failure)

    try:
        info: pb.TensorInfo = connection.send("Upload", messages(), timeout)
    except Error as error:
        raise (failures[0] if failures else error) from None
    try:
        report(source.nbytes, source.nbytes)
    except BaseException:
        connection.drop(info.handle)
        raise
    return info


def download(
    connection: Connection, handle: str, progress: Progress, timeout: float | None
) -> Array:
    report = _reporter(progress)
    array: Array | None = None
    space, done = memoryview(b""), 0

    def take(message: bytes) -> None:
        nonlocal array, space, done
        data = memoryview(message)[len(_FULL_CHUNK_PREFIX) :]
        if not message.startswith(_FULL_CHUNK_PREFIX) or len(data) != _arrays.CHUNK_BYTES:
            reply = pb.DownloadResponse.FromString(message)
            if reply.HasField("type"):
                array, space = _arrays.empty(reply.type)
            data = memoryview(reply.data)
        space[done : done + len(data)] = data
        done += len(data)
        report(done, len(space))

    connection.receive("Download", pb.DownloadRequest(handle=handle), timeout, take)
    if array is None or done < len(space):
        raise cut_short()
    return array
