import socket
import urllib.error
import urllib.parse
import urllib.request

import numpy as np
import pytest
import tenfold
from helpers import eventually, python, refused


def scrape(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lines = opener.open(server.metrics).read().decode().splitlines()
    samples = (line.replace('"', "").rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name.removeprefix("tenfold_"): float(value) for name, value in samples}


def test_work_is_counted_by_op_device_and_tenant(start_server, tmp_path):
    (tmp_path / "tokens").write_text("ana a 16MiB\nbo b")
    server = start_server(f"--tokens-file={tmp_path / 'tokens'}")
    size = 4 << 20
    with tenfold.connect(token="a") as client:
        x = client.upload(np.ones((4, size // 16), "float32"), name="free text")
        x.reduce(["mean", "amax"], dim=1, fetch=True)
        x.requires_grad_().var().backward().numpy()
        with refused("free text"):
            x.reduce(["free text"])
        with refused("limit", "RESOURCE_EXHAUSTED"):
            client.zeros(16 << 20, "uint8")
        with refused("token", "UNAUTHENTICATED"):
            tenfold.connect(token="free-text")
        samples = scrape(server)

    expected = {
        "calls_total{code=OK,method=Reduce,tenant=ana}": 2,
        "calls_total{code=INVALID_ARGUMENT,method=Reduce,tenant=ana}": 1,
        "call_duration_seconds_count{device=cpu,method=Reduce,op=var}": 1,
        "queue_duration_seconds_count{device=cpu,op=several,pass=forward}": 1,
        "kernel_duration_seconds_count{device=cpu,op=var,pass=backward}": 1,
        "reduced_bytes_total{device=cpu,op=var,pass=forward,tenant=ana}": size,
        "transferred_bytes_total{direction=in,tenant=ana}": size,
        "transferred_bytes_total{direction=out,tenant=ana}": size + 32,
        "transferred_bytes_total{direction=in,tenant=bo}": 0,
        "refusals_total{reason=memory,tenant=ana}": 1,
        "refusals_total{reason=queue,tenant=ana}": 0,
        "refusals_total{reason=token,tenant=(unknown)}": 1,
        "memory_limit_bytes{device=cpu}": 1 << 30,
        "tenant_memory_limit_bytes{tenant=ana}": 16 << 20,
        "tenant_memory_used_bytes{tenant=bo}": 0,
        "named_tensors{tenant=ana}": 1,
    }
    assert {name: samples.get(name) for name in expected} == expected
    assert size <= samples["tenant_memory_used_bytes{tenant=ana}"]
    assert (
        size <= samples["memory_used_bytes{device=cpu}"] < samples["process_resident_memory_bytes"]
    )
    assert not any("free" in name for name in samples)


def test_a_killed_clients_lease_is_held_then_runs_then_expires(start_server):
    server = start_server("--lease=1s")

    def reads(name, value):
        eventually(lambda: scrape(server)[name] == value)

    with python("c = tenfold.connect(); x = c.zeros(1); y = x.sum(); import time; time.sleep(60)"):
        reads("handles{tenant=default}", 2)
        reads("leases{tenant=default,state=held}", 1)
    reads("leases{tenant=default,state=running}", 1)
    reads("expired_leases_total{tenant=default}", 1)
    reads("expired_handles_total{tenant=default}", 2)
    reads("handles{tenant=default}", 0)


def test_a_scraper_that_stalls_or_talks_nonsense_holds_up_no_other(server):
    url = urllib.parse.urlsplit(server.metrics)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (
        socket.create_connection((url.hostname, url.port)) as stalled,
        socket.create_connection((url.hostname, url.port)) as confused,
    ):
        stalled.sendall(b"GET /met")
        confused.sendall(b"\x16\x03\x01\r\n\r\n")
        assert b"tenfold_memory_used_bytes" in opener.open(server.metrics, timeout=5).read()
    with pytest.raises(urllib.error.HTTPError, match="404"):
        opener.open(server.metrics + "/other")
