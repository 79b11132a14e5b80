import contextlib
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
