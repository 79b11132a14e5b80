import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import tenfold

BIN = Path(os.environ["TENFOLD_BIN"])
os.environ["TENFOLD_SERVER_PROGRAM"] = str(BIN / "tenfold-server")
os.environ.setdefault("TENFOLD_DEVICES", "cpu")
os.environ.pop("TENFOLD_SERVER", None)


@pytest.fixture
def server(monkeypatch):
    """A server of its own on loopback, which TENFOLD_SERVER names."""
    flags = ["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0", "--memory-limit=1GiB"]
    with subprocess.Popen([BIN / "tenfold-server", *flags], stderr=subprocess.PIPE, text=True) as p:
        try:
            address = re.search(r"listening on (\S+)", p.stderr.readline())[1]
            metrics = re.search(r"metrics at (\S+)", p.stderr.readline())[1]
            monkeypatch.setenv("TENFOLD_SERVER", address)
            yield SimpleNamespace(address=address, metrics=metrics, bin=BIN, process=p)
        finally:
            p.terminate()
    assert p.returncode == 0


@pytest.fixture(scope="session")
def client():
    with tenfold.local() as shared:
        yield shared
