"""A server among clients that die, pause, overspend and lose their replies."""

import contextlib
import json
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tenfold
from helpers import eventually, python, refused
from tenfold import _proto as pb

ENDLESS = 1 << 44


def bare(server, method, kind="unary_unary"):
    """A method as a caller without an SDK has it."""
    channel = grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])
    return getattr(channel, kind)(
        method if "/" in method else f"/tenfold.v1.TensorService/{method}"
    )


def is_serving(server):
    return bare(server, "/grpc.health.v1.Health/Check")(b"", timeout=10) == b"\x08\x01"


def test_a_paused_client_keeps_its_tensors_and_a_killed_one_does_not(start_server):
    start_server("--lease=200ms")
    watcher = tenfold.connect()
    code = """
        x = tenfold.connect().upload([1, 2])
        input("\\n")
        input(f"{x.sum().item()}\\n")
    """
    with python(code, stdin=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGSTOP)
        time.sleep(1)
        child.send_signal(signal.SIGCONT)
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == "3\n"
        child.kill()
        eventually(lambda: watcher.info().memory_used == 0)


def test_without_a_session_a_handle_lasts_while_it_is_used(start_server):
    server = start_server("--lease=1s")
    request = pb.CreateRequest(tensor={"type": {"dtype": "DTYPE_BOOL"}})
    handle = pb.TensorInfo.FromString(bare(server, "Create")(request.SerializeToString())).handle
    download = bare(server, "Download", "unary_stream")
    request = pb.DownloadRequest(handle=handle).SerializeToString()
    for _ in range(15):
        assert len(list(download(request))) == 1
        time.sleep(0.1)
    watcher = tenfold.connect()
    eventually(lambda: watcher.info().handles == 0)
    with pytest.raises(grpc.RpcError, match="released or has expired"):
        list(download(request))


def test_a_client_holds_again_after_a_restart(start_server, tmp_path):
    first = start_server("--lease=200ms", listen=f"unix:{tmp_path}/socket")
    client = tenfold.connect()
    old = client.zeros(1)
    first.process.terminate()
    first.process.wait()
    start_server("--lease=200ms", listen=first.address)

    def is_held():
        with contextlib.suppress(tenfold.Error):
            return client._connection.call("Release", pb.ReleaseRequest(), 1).held

    eventually(is_held)
    with refused("restarted", "NOT_FOUND"):
        old.sum()


def test_calls_whose_replies_are_lost_leave_nothing(server):
    client = tenfold.connect()
    x = client.zeros((300, 3000))
    lost = 0
    for timeout in np.geomspace(2e-5, 2e-3, 300):
        try:
            x.var(dim=0, timeout=timeout)
        except tenfold.Error:
            lost += 1
    assert lost > 0
    eventually(lambda: client.info().handles == 1)


def test_closing_during_calls_leaves_nothing(server):
    def work(x):
        with contextlib.suppress(tenfold.Error):
            while True:
                x.sum(dim=0)

    for _ in range(5):
        with ThreadPoolExecutor(4) as pool, tenfold.connect() as client:
            pool.map(work, [client.zeros((300, 300))] * 4)
            time.sleep(0.02)
    watcher = tenfold.connect()
    eventually(lambda: watcher.info().memory_used == 0)


def test_many_interrupts_neither_hang_nor_leak(server):
    code = """
        import random, signal
        client = tenfold.connect()
        x = client.zeros((64, 64))
        # A timer that acts as Ctrl-C does.
        signal.signal(signal.SIGALRM, lambda _, at: signal.getsignal(2)(2, at))
        for _ in range(300):
            try:
                # Again later, since Python drops an exception that meets a finalizer.
                signal.setitimer(signal.ITIMER_REAL, random.uniform(2e-4, 2e-3), 1)
                while True:
                    x.sum(fetch=True), x.numpy()
            except KeyboardInterrupt:
                signal.setitimer(signal.ITIMER_REAL, 0)
        print(client.upload(np.ones(1 << 20)).sum().item())
    """
    with python(code) as child:
        assert child.communicate(timeout=30)[0] == "1048576.0\n"
    assert tenfold.connect().info().handles == 0


def test_handles_count_against_the_limit_and_a_full_server_still_gives_tensors_back(start_server):
    start_server(memory_limit="4MiB")
    x = tenfold.connect().upload(np.ones(1 << 20, np.uint8))
    views = []
    with refused(r"of the limit of 4194304", "RESOURCE_EXHAUSTED"):
        for _ in range(10_000):
            views.append(x[1:])
    assert x.numpy().all()
    views.clear()
    eventually(lambda: x.client.info().handles == 1)
    assert x.sum() == 1 << 20


def test_a_full_queue_refuses_large_calls_and_lets_small_ones_pass(server):
    client = tenfold.connect()
    one = client.upload(1.0)
    endless, errors = one.expand(ENDLESS), []

    def wait_in_line():
        try:
            endless.logsumexp()
        except tenfold.Error as error:
            errors.append(error)

    threads = [threading.Thread(target=wait_in_line) for _ in range(104)]
    for thread in threads:
        thread.start()
    eventually(lambda: len(errors) == 4)
    assert all("busy: 4 large calls are running, and 96 are waiting" in str(e) for e in errors)
    assert one.sum() == 1 and is_serving(server)
    client.close()
    for thread in threads:
        thread.join()
    watcher = tenfold.connect()
    eventually(lambda: watcher.info().memory_used == 0)


def test_stalled_transfers_end(start_server):
    start_server("--stall-timeout=300ms")
    client, watcher = tenfold.connect(), tenfold.connect()

    def stall_until_below(limit):
        def progress(done, total):
            if done == 4 << 20:
                time.sleep(0.1)
                eventually(lambda: watcher.info().memory_used < limit)

        return progress

    with refused(None, "CANCELLED"):
        client.upload(np.ones(1 << 26, np.uint8), progress=stall_until_below(1 << 20))
    with refused(None, "CANCELLED"):
        client.upload(np.uint8(1)).expand(1 << 30).numpy(progress=stall_until_below(1 << 20))


def test_sigterm_lets_running_calls_finish_within_the_grace_period(start_server):
    server = start_server("--grace=2s")
    client = tenfold.connect()
    watch = bare(server, "/grpc.health.v1.Health/Watch", "unary_stream")(b"")
    assert next(watch) == b"\x08\x01"
    endless = client.upload(1.0).expand(ENDLESS)

    def terminate(done, total):
        if done == 8 << 20:
            eventually(lambda: client.info().memory_used > total)
            server.process.terminate()
            assert next(watch) == b"\x08\x02"

    with ThreadPoolExecutor() as pool:
        too_long = pool.submit(endless.logsumexp)
        assert client.upload(np.ones(16 << 20, np.uint8), progress=terminate).shape == (16 << 20,)
        assert isinstance(too_long.exception(30), tenfold.Error)
    log = server.process.communicate(timeout=30)[1]
    assert [json.loads(line)["event"] for line in log.splitlines()] == ["stopping"]
