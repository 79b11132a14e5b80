import gc
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenfold
from helpers import eventually, python, refused


def test_dropped_tensors_are_freed_without_a_further_call(server):
    watcher, client = tenfold.connect(), tenfold.connect()
    tensors = [client.zeros(1000).requires_grad_().var() for _ in range(150)]
    assert watcher.info().memory_used > 150 * 4000
    del tensors
    eventually(lambda: watcher.info().handles == 0)
    assert watcher.info().memory_used == 0


def test_closing_frees_tensors_but_not_names(server):
    with tenfold.connect() as client:
        kept, _ = client.upload([1, 2], name="kept"), client.zeros(3)
    with refused("closed", "FAILED_PRECONDITION"):
        kept.sum()
    client = tenfold.connect(server.address)
    assert client.info().handles == 0
    assert client.names() == {"kept": ((2,), "int64", "cpu")}
    with refused("kept", "ALREADY_EXISTS"):
        client.upload([3], name="kept")
    old = client.get("kept")
    client.upload([3], name="kept", replace=True)
    assert (old.sum(), client.get("kept").sum()) == (3, 3) and len(old) == 2
    client.remove("kept")
    with refused("kept", "NOT_FOUND"):
        client.get("kept")


def test_a_program_that_ends_frees_its_tensors(server):
    with python("x = tenfold.connect().zeros(5)") as child:
        assert child.wait(30) == 0
    assert tenfold.connect().info().handles == 0


def test_a_private_server_lives_as_long_as_its_tensors():
    x = tenfold.local(threads=1, memory_limit="64MiB").upload([1, 2])
    socket = x.client.address.removeprefix("unix:")
    gc.collect()
    assert x.sum() == 3 and x.client.info().memory_limit == 64 << 20
    del x
    eventually(lambda: not os.path.exists(socket))


def test_missing_servers_are_named(tmp_path):
    with refused("no server answers", "UNAVAILABLE"):
        tenfold.connect(f"unix:{tmp_path}/none", connect_timeout=0.1)
    with refused("TENFOLD_SERVER_PROGRAM", "NOT_FOUND"):
        tenfold.local(program=tmp_path / "none")
    with refused("exited before", "UNAVAILABLE"):
        tenfold.local(threads=-1)


def test_threads_share_a_client(server):
    client = tenfold.connect()

    def work(i):
        return client.upload(np.full((9, 7), i)).sum(dim=0).sum().item()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(400))) == [63 * i for i in range(400)]
    eventually(lambda: client.info().handles == 0)


def test_a_timeout_ends_a_call(client):
    with refused(None, "DEADLINE_EXCEEDED"):
        client.upload(1.0).expand(1 << 44).logsumexp(timeout=0.05)


@pytest.mark.parametrize(
    "call",
    [
        "one.expand(1 << 44).logsumexp()",
        "one.expand(1 << 29).numpy(progress=pause)",
        "client.upload(np.broadcast_to(np.uint8(1), 1 << 29), progress=pause)",
    ],
)
def test_ctrl_c_cancels_the_call_and_spares_the_server(call):
    code = f"""
        import time
        client = tenfold.local()
        one = client.upload(np.uint8(1))
        used = client.info().memory_used
        pause = lambda done, total: time.sleep(0.1)
        try:
            print(flush=True)
            {call}
        except KeyboardInterrupt:
            while client.info().memory_used > used + 10_000:  # The call still runs.
                time.sleep(0.01)
            print(one.sum().item())
    """
    with python(code, start_new_session=True) as child:
        child.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.3)
        os.killpg(child.pid, signal.SIGINT)
        assert child.communicate(timeout=20)[0] == "1\n"


@pytest.mark.parametrize("opener", ["connect", "local"])
def test_a_forked_child_neither_uses_nor_releases_what_it_inherits(server, opener):
    code = f"""
        import sys
        client = tenfold.{opener}()
        x = client.upload([1, 2], name="x")
        if os.fork() == 0:
            for use in (x.sum, x.numpy, x.release, client.info):
                try:
                    use()
                except tenfold.Error as error:
                    print("forked" in str(error))
            print(tenfold.connect(client.address).get("x").sum().item())
            client.close()
            del x, client, use
            sys.exit()
        print(os.wait()[1], x.sum().item())
    """
    with python(code) as child:
        assert child.communicate(timeout=30)[0].split() == ["True"] * 4 + ["3", "0", "3"]
