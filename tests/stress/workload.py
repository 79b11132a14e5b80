"""What one client of the stress test does. Every result that arrives is checked."""

import contextlib
import random
import threading

import numpy as np
import tenfold
from numpy.testing import assert_allclose, assert_array_equal

SHARED_SIZE = 200_000


class CutShort(Exception):
    pass


def some_array(rng):
    rows, columns = (int(2 ** rng.uniform(1, 10.3)) for _ in range(2))
    return np.random.default_rng(rng.getrandbits(32)).standard_normal((rows, columns), np.float32)


def statistics(client, rng):
    a, dim = some_array(rng), rng.randrange(2)
    found = client.upload(a).reduce(["var", "argmax", "median"], dim, fetch=True)
    assert_allclose(found["var"], a.var(dim, ddof=1, dtype=float), rtol=1e-6)
    assert_array_equal(found["argmax"], a.argmax(dim))
    assert_array_equal(found["median"].values, np.sort(a, dim).take((a.shape[dim] - 1) // 2, dim))


def gradient(client, rng):
    a = some_array(rng)
    found = client.upload(a).requires_grad_().norm().backward().numpy()
    assert_allclose(found, a / np.linalg.norm(a.astype(float)), rtol=1e-6)


def batch_of_states(client, rng):
    a = some_array(rng)
    with client.batch() as batch:
        x = batch.use(a)
        merged = batch.finish([x[:1].state("amin", 0), x[1:].state("amin", 0)], fetch=True)
    assert_array_equal(merged.result()["amin"], a.min(0))


def cancelled_call(client, rng):
    endless = client.upload(1.0).expand(1 << 44)
    with expecting("DEADLINE_EXCEEDED"):
        endless.reduce(rng.choice(["logsumexp", "median"]), timeout=rng.uniform(0.001, 0.1))
        raise AssertionError("an endless call ended")


def lost_reply(client, rng):
    x = client.zeros((64, 2000))
    with expecting("DEADLINE_EXCEEDED"):
        assert not x.sum(dim=0, timeout=rng.uniform(1e-4, 0.02)).numpy().any()


def cut_transfer(client, rng):
    def cut(done, total):
        if done >= 2 << 20:
            raise CutShort

    with contextlib.suppress(CutShort):
        if rng.random() < 0.5:
            client.upload(np.ones(6 << 20, np.uint8), name="cut", progress=cut)
        else:
            client.upload(1.0).expand(1 << 30).numpy(progress=cut)
        raise AssertionError("the transfer was not cut")


def release_during_use(client, rng):
    x = client.upload(np.float32(2)).expand(1 << 22)
    timer = threading.Timer(rng.uniform(0, 0.01), x.release)
    timer.start()
    with expecting("NOT_FOUND"):
        assert x.sum(fetch=True) == 1 << 23
    timer.join()


def shared_tensor(client, rng):
    """Whoever writes it fills it with one value, so no reader may see two."""
    shared, value = client.get("shared"), np.float32(rng.random())
    if rng.random() < 0.1:
        client.upload(np.full(SHARED_SIZE, value), name="shared", replace=True)
    client.upload(value).expand(1, SHARED_SIZE).sum(dim=0, out=shared)
    low, high = shared.aminmax(fetch=True)
    assert low == high


def hoard(client, rng):
    held = [client.zeros(rng.randrange(1 << 24), "uint8") for _ in range(4)]
    assert not any(x.any() for x in held)


@contextlib.contextmanager
def expecting(*codes):
    try:
        yield
    except tenfold.Error as error:
        if error.code.name not in codes:
            raise


JOBS = [
    *(statistics, gradient, batch_of_states, shared_tensor) * 2,
    *(cancelled_call, lost_reply, cut_transfer, release_during_use, hoard),
]


def run_client(address, token, seed, stop, paused, done, refused):
    """Only this client's own slots are written, so killing it leaves no lock held."""
    rng = random.Random(seed)
    with tenfold.connect(address, token, connect_timeout=60) as client:
        keepsake = None
        while not stop.value:
            pauses = paused.value
            try:
                keepsake = client.upload(seed) if keepsake is None else keepsake
                rng.choice(JOBS)(client, rng)
                assert keepsake == seed
                done.value += 1
            except tenfold.Error as error:
                stalled = error.code.name == "CANCELLED" and paused.value != pauses
                if error.code.name != "RESOURCE_EXHAUSTED" and not stalled:
                    raise
                refused.value += 1
