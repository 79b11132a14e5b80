"""What other transports take for a small call and a transfer, each between two processes."""

import contextlib
import multiprocessing
import os
import socket
import warnings
from statistics import median

import numpy as np
from worker import seconds

LARGE = 1 << 26
RESIDENT = {}


def timed(runs, way):
    return median(seconds(way) for _ in range(runs))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def served(target, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    process.start()
    try:
        yield
    finally:
        process.kill()


def row_sums():
    return RESIDENT["x"].sum(dim=1)


def join_rpc(rank, path):
    import torch
    from torch.distributed import rpc

    warnings.simplefilter("ignore")  # Its shutdown uses what it has deprecated.
    os.environ.update(TP_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
    RESIDENT["x"] = torch.zeros(64, 64)
    options = rpc.TensorPipeRpcBackendOptions(init_method=f"file://{path}")
    rpc.init_rpc(str(rank), rank=rank, world_size=2, rpc_backend_options=options)
    if rank > 0:
        rpc.shutdown()
    return rpc


def print_torch_rpc(folder):
    with served(join_rpc, 1, f"{folder}/rendezvous"):
        rpc = join_rpc(0, f"{folder}/rendezvous")
        one = timed(2000, lambda: rpc.rpc_sync("1", row_sums))
        many = timed(
            5, lambda: [f.wait() for f in [rpc.rpc_async("1", row_sums) for _ in range(1000)]]
        )
        rpc.shutdown()
    print(f"torch.distributed.rpc, row sum: {1e6 * one:.0f} us; pipelined {1e3 * many:.0f} us each")


def serve_flight(location):
    from pyarrow import flight

    class Server(flight.FlightServerBase):
        def do_put(self, context, descriptor, reader, writer):
            self.table = reader.read_all()

        def do_get(self, context, ticket):
            return flight.RecordBatchStream(self.table)

    Server(location).serve()


def print_flight(location):
    import pyarrow as pa
    from pyarrow import flight

    table = pa.table({"x": np.ones(LARGE, np.float32)})
    with served(serve_flight, location):
        client = flight.connect(location)
        client.wait_for_available(30)

        def put():
            writer, _ = client.do_put(flight.FlightDescriptor.for_path("x"), table.schema)
            writer.write_table(table, max_chunksize=1 << 18)
            writer.close()

        up, down = timed(5, put), timed(5, lambda: client.do_get(flight.Ticket(b"")).read_all())
    print(f"Arrow Flight, GB/s: upload {4e-9 * LARGE / up:.1f}, download {4e-9 * LARGE / down:.1f}")
