"""What the server and its clients meet in a container or a pod, simulated in namespaces."""

import os
import re
import sys
import textwrap
from pathlib import Path

import grpc
import pytest

BIN = Path(os.environ["TENFOLD_BIN"])

# Starts servers, and stops them at the end.
PRELUDE = f"""
import atexit, json, subprocess, time, urllib.request
from pathlib import Path
import tenfold

BIN = Path({str(BIN)!r})

def serve(*flags):
    server = subprocess.Popen([BIN / "tenfold-server", *flags], stderr=subprocess.PIPE)
    atexit.register(server.kill)
    assert json.loads(line := server.stderr.readline())["event"] == "serving", line
    return server
"""


@pytest.fixture
def in_container(run, tmp_path):
    """Runs Python with mounts of its own, and a network that has only loopback."""

    def start(code, setup="true"):
        script = f'ip link set lo up && {setup} && exec "$0" -c "$1"'
        program = PRELUDE + textwrap.dedent(code)
        unshare = ["unshare", "--map-root-user", "--mount", "--net"]
        return run(*unshare, "sh", "-c", script, sys.executable, program, cwd=tmp_path, timeout=60)

    return start


# The lines of /proc/self/cgroup, and files under /sys/fs/cgroup that allow one core and 400 MiB.
LIMITS = {
    "docker": ("0::/", {"cpu.max": "100000 100000", "memory.max": 400 << 20}),
    "systemd": (
        "0::/a/b",
        {
            "a/cpu.max": "50000 100000",
            "a/b/cpu.max": "max 100000",
            "a/memory.max": "max",
            "a/b/memory.high": 400 << 20,
        },
    ),
    "version 1": (
        "4:memory:/job\n3:cpu,cpuacct:/job\n1:name=systemd:/",
        {
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "cpu/job/cpu.cfs_quota_us": 100000,
            "cpu/job/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 9223372036854771712,
            "memory/job/memory.limit_in_bytes": 400 << 20,
        },
    ),
}


@pytest.mark.parametrize("kind", LIMITS)
def test_threads_and_memory_follow_the_limits(in_container, tmp_path, kind):
    groups, files = LIMITS[kind]
    (tmp_path / "groups").write_text(groups + "\n")
    for name, value in files.items():
        (path := tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    (program := tmp_path / "server").write_text(
        f'#!/bin/sh\nmount --bind groups /proc/$$/cgroup && exec {BIN}/tenfold-server "$@"'
    )
    program.chmod(0o755)
    code = "info = tenfold.local(program='./server').info(); print(info.threads, info.memory_limit)"
    assert in_container(code, "mount --bind tree /sys/fs/cgroup") == f"1 {300 << 20}\n"


def test_the_images_metrics_are_reachable_over_both_families(in_container, root):
    (address,) = re.findall(r"TENFOLD_METRICS_LISTEN=(\S+)", (root / "Dockerfile").read_text())
    code = f"""
        serve("--trusted-network", "--metrics-listen={address}")
        for host in ("[::1]", "127.0.0.1"):
            print(urllib.request.urlopen(f"http://{{host}}:9464/metrics").status)
    """
    assert in_container(code) == "200\n200\n"


@pytest.mark.parametrize("language", ["Python", "C++"])
def test_clients_follow_a_pod_to_its_new_address(in_container, tmp_path, language):
    (tmp_path / "hosts").write_text("127.0.0.2 pod.test\n")
    python = """
        old = serve("--listen=127.0.0.2:50051", "--metrics-listen=off")
        client = tenfold.connect("pod.test:50051")
        old.kill()
        time.sleep(1)
        serve("--listen=127.0.0.3:50051", "--metrics-listen=off")
        Path("hosts").write_text("127.0.0.3 pod.test")
        for attempt in range(100):
            try:
                print("serving", client.names())
                break
            except tenfold.Error:
                time.sleep(0.1)
    """
    # The CLI waits two seconds for a server, and first finds nobody at the old address.
    cli = """
        serve("--listen=127.0.0.3:50051", "--metrics-listen=off")
        health = subprocess.Popen([BIN / "tenfold", "--server=pod.test:50051", "health"])
        time.sleep(0.3)
        Path("hosts").write_text("127.0.0.3 pod.test")
        health.wait()
    """
    code = python if language == "Python" else cli
    assert in_container(code, "mount --bind hosts /etc/hosts").startswith("serving")


def test_the_documented_certificates_fit_the_documented_names(run, root, tmp_path, start_server):
    text = (root / "docs/deployment.md").read_text().replace("NAMESPACE", "science")
    rows = re.findall(r"^\| `(tenfold-0\.\S+)` \| `(\S+)` \|$", text, re.MULTILINE)
    assert len(rows) == 2
    for dialled, certified in rows:
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        files = f"-subj /CN=test -addext subjectAltName=DNS:{certified} -keyout key -out cert"
        run(*request.split(), *files.split(), cwd=tmp_path)
        server = start_server(f"--tls-cert={tmp_path}/cert", f"--tls-key={tmp_path}/key")
        trust = grpc.ssl_channel_credentials((tmp_path / "cert").read_bytes())
        options = [("grpc.default_authority", f"{dialled}:50051"), ("grpc.enable_http_proxy", 0)]
        with grpc.secure_channel(server.address, trust, options) as channel:
            check = channel.unary_unary("/grpc.health.v1.Health/Check")
            assert check(b"", timeout=10) == b"\x08\x01"
