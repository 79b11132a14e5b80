import contextlib
import subprocess
import sys
import textwrap
import time

import pytest
import tenfold


@contextlib.contextmanager
def refused(match, code="INVALID_ARGUMENT"):
    with pytest.raises(tenfold.Error, match=match) as caught:
        yield
    assert caught.value.code.name == code


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def python(code, **options):
    program = "import os, numpy as np, tenfold\n" + textwrap.dedent(code)
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()
