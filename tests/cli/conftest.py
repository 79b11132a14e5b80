import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def tenfold(tmp_path, monkeypatch):
    """Runs the CLI in an empty folder. Returns its output, or its error if `fails`."""
    monkeypatch.chdir(tmp_path)
    program = Path(os.environ["TENFOLD_BIN"], "tenfold")

    def run(*arguments, fails=False):
        words = arguments[0].split() + list(arguments[1:])
        done = subprocess.run([program, *words], capture_output=True, text=True, timeout=60)
        assert "Sanitizer" not in done.stderr
        assert (done.returncode > 0) if fails else (done.returncode, done.stderr) == (0, "")
        return done.stderr if fails else done.stdout

    return run
