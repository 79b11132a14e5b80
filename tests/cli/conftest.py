import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

BIN = Path(os.environ["TENFOLD_BIN"])


@pytest.fixture
def tenfold(tmp_path, monkeypatch):
    """Runs the CLI in an empty folder. Returns its output, or its error if `fails`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TENFOLD_SERVER", raising=False)

    def run(*arguments, fails=False):
        words = arguments[0].split() + list(arguments[1:])
        done = subprocess.run([BIN / "tenfold", *words], capture_output=True, text=True, timeout=60)
        assert "Sanitizer" not in done.stderr
        assert (done.returncode > 0) if fails else (done.returncode, done.stderr) == (0, "")
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture
def server(tenfold, monkeypatch):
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
