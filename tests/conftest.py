import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import tenfold

BIN = Path(os.environ["TENFOLD_BIN"])
os.environ["TENFOLD_SERVER_PROGRAM"] = str(BIN / "tenfold-server")
os.environ.setdefault("TENFOLD_DEVICES", "cpu")
for name in ("SERVER", "TOKEN", "TLS", "TLS_CA"):
    os.environ.pop(f"TENFOLD_{name}", None)


@pytest.fixture
def start_server(monkeypatch):
    """Starts a server on loopback, which TENFOLD_SERVER then names. It must exit cleanly."""
    processes = []

    def start(*flags, listen="127.0.0.1:0", memory_limit="1GiB"):
        ports = [f"--listen={listen}", "--metrics-listen=127.0.0.1:0"]
        command = [BIN / "tenfold-server", *ports, f"--memory-limit={memory_limit}", *flags]
        processes.append(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        serving = next(e for e in map(json.loads, process.stderr) if e["event"] != "preloaded")
        monkeypatch.setenv("TENFOLD_SERVER", serving["address"])
        metrics = f"http://{serving['metrics']}/metrics"
        return SimpleNamespace(
            address=serving["address"], metrics=metrics, bin=BIN, process=process
        )

    yield start
    for process in processes:
        process.terminate()
        log = "" if process.stderr.closed else process.communicate()[1]
        assert process.returncode == 0, log


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture(scope="session")
def client():
    with tenfold.local() as shared:
        yield shared
