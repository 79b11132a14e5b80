import grpc


class Error(Exception):
    """A failed call. `code` gives the kind of failure, and `message` its cause."""

    def __init__(self, code: grpc.StatusCode | str, message: str) -> None:
        # By name, since gRPC's codes cannot be pickled.
        super().__init__(code if isinstance(code, str) else code.name, message)
        self.message = message

    @property
    def code(self) -> grpc.StatusCode:
        return grpc.StatusCode[self.args[0]]

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


Error.__module__ = "tenfold"


def invalid(message: str) -> Error:
    return Error(grpc.StatusCode.INVALID_ARGUMENT, message)


def not_ready(message: str) -> Error:
    return Error(grpc.StatusCode.FAILED_PRECONDITION, message)


def cut_short() -> Error:
    """gRPC can report success for a call whose deadline passed before all its replies came."""
    return Error(grpc.StatusCode.DEADLINE_EXCEEDED, "the call ended before its reply was whole")
