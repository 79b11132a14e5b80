"""A private tenfold-server: out of reach of Ctrl-C, and gone when this process is."""

import os
import socket
import subprocess
from collections.abc import Sequence

import grpc

from ._errors import Error


class LocalServer:
    def __init__(self, program: str | os.PathLike[str], flags: Sequence[str]) -> None:
        # One two-way pipe: the server writes its address to it, and exits when it closes.
        self._lifeline, theirs = socket.socketpair()
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [program, "--private", *flags],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    start_new_session=True,
                )
        except OSError as error:
            self._lifeline.close()
            raise Error(
                grpc.StatusCode.NOT_FOUND,
                f"cannot start {os.fspath(program)!r}: {error.strerror}; put tenfold-server on "
                "PATH, or its path in TENFOLD_SERVER_PROGRAM",
            ) from None
        with self._lifeline.makefile() as output:
            self.address = output.readline().strip()
        if not self.address:
            self.stop()
            message = f"{os.fspath(program)!r} exited before it was ready; see its standard error"
            raise Error(grpc.StatusCode.UNAVAILABLE, message)

    def stop(self) -> None:
        self._lifeline.shutdown(socket.SHUT_WR)
        self._lifeline.close()
        self._process.wait()

    def disown(self) -> None:
        self._lifeline.close()
