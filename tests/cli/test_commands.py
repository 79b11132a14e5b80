import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import grpc
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

X = np.random.default_rng(1).normal(size=(4, 3, 5)).astype("f4")


def test_reduce_needs_no_server_and_leaves_none(tenfold, tmp_path_factory, monkeypatch):
    temporary = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(temporary))
    np.save("x.npy", X)
    tenfold("reduce var x.npy --dim 0,2 --keepdim -o y.npy")
    assert_allclose(np.load("y.npy"), X.astype("f8").var((0, 2), keepdims=True, ddof=1), 2e-7)
    assert not list(temporary.iterdir())


def test_results_print_or_go_to_a_file_each(tenfold):
    np.save("x.npy", np.array([[1, 5], [7, 2]], "i2"))
    assert tenfold("reduce max x.npy") == "7\n"
    assert tenfold("reduce --dim -1 max x.npy") == "max.values: [5, 7]\nmax.indices: [1, 0]\n"
    assert tenfold("reduce norm x.npy --p -inf --dtype float32") == "1\n"
    tenfold("reduce sum,min x.npy --dim 0 -o y.npy")
    assert_array_equal(np.load("y.sum.npy"), [8, 7])
    assert_array_equal(np.load("y.min.indices.npy"), [0, 1])
    assert "floating dtype" in tenfold("reduce mean x.npy", fails=True)
    assert "dim 2" in tenfold("reduce sum x.npy --dim 2", fails=True)
    assert "takes no correction" in tenfold("reduce sum x.npy --correction 0", fails=True)
    assert "missing.npy" in tenfold("reduce sum missing.npy", fails=True)


def test_operands_and_backward(tenfold):
    weights, mask, grad = np.arange(1.0, 6), X > -1, np.arange(12.0).reshape(4, 3)
    for name, array in {"x": X, "w": weights, "m": mask, "r": X[0], "g": grad}.items():
        np.save(name, array)
    options = "x.npy --dim 2 --weights w.npy --where m.npy --minus r.npy --abs -o y.npy"
    share = mask * weights / (mask * weights).sum(2, keepdims=True)
    tenfold("reduce mean " + options)
    assert_allclose(np.load("y.npy"), (abs(X - X[0]) * share).sum(2), 1e-6)
    tenfold("backward mean --grad g.npy " + options)
    assert_allclose(np.load("y.npy"), np.sign(X - X[0]) * share * grad[..., None], 1e-6)
    tenfold("backward max x.npy --dim 2 --grad g.npy -o y.npy")
    assert_array_equal(np.load("y.npy"), (X.max(2, keepdims=True) == X) * grad[..., None])


def test_states_merge_across_files(tenfold):
    piece = "var,argmax {0}.npy --dim 0 --whole-shape 4,3,5 --start {0},0,0"
    for start, stop in [(0, 1), (1, 4)]:
        np.save(f"{start}.npy", X[start:stop])
        tenfold(f"reduce {piece.format(start)} --as-state -o s{start}.npy")
    tenfold("merge s0.npy s1.npy --as-state -o s.npy")
    tenfold("merge s.npy -o var.npy -o argmax.npy")
    assert_allclose(np.load("var.npy"), X.astype("f8").var(0, ddof=1), 2e-7)
    assert_array_equal(np.load("argmax.npy"), X.argmax(0))
    tenfold(f"backward {piece.format(1)} --state s.npy -o g.npy")
    assert_allclose(np.load("g.npy"), (2 * (X - X.mean(0)) / 3)[1:], atol=1e-6)


def test_slips_of_a_shell_script_are_caught(tenfold):
    np.save("x.npy", np.arange(3.0))
    assert tenfold("reduce argmax x.npy --whole-shape 1000 --start 0600") == "602\n"
    assert "'--where' is empty" in tenfold("reduce sum x.npy --where", "", fails=True)
    assert "one file" in tenfold("reduce mean,std x.npy -o a.npy -o ./a.npy", fails=True)
    assert "folder" in tenfold("reduce mean,std x.npy -o ./", fails=True)


def test_a_closed_pipe_or_an_interrupt_leaves_nothing_behind(tenfold, server):
    np.save("x.npy", np.arange(90_000.0))
    tenfold("put x x.npy")
    with subprocess.Popen([server.bin / "tenfold", "get", "x"], stdout=subprocess.PIPE) as get:
        get.stdout.close()
    assert get.returncode == 1

    server.process.send_signal(signal.SIGSTOP)
    with subprocess.Popen([server.bin / "tenfold", "get", "x", "y.npy"]) as get:
        time.sleep(1)
        get.send_signal(signal.SIGINT)
        time.sleep(0.2)
        server.process.send_signal(signal.SIGCONT)
    assert get.returncode != 0
    assert os.listdir() == ["x.npy"]
    assert "0 handles" in tenfold("health")


def test_names(tenfold, server):
    np.save("x.npy", np.arange(3.0))
    tenfold("put x x.npy")
    tenfold("put", "größe\x1b[2J", "x.npy")
    assert "exists" in tenfold("put x x.npy", fails=True)
    assert tenfold("ls") == "größe\\x1b[2J\tfloat64\t[3]\t24 bytes\nx\tfloat64\t[3]\t24 bytes\n"
    assert tenfold("reduce sum x") == "3\n"
    assert tenfold("get x") == "[0, 1, 2]\n"
    tenfold("rm x")
    assert "'x'" in tenfold("rm x", fails=True)
    assert "0 handles" in tenfold("health")
    assert "no server" in tenfold("--server unix:nobody health", fails=True)


def test_standard_health_and_reflection(server):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        serving = b"\x08\x01"
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=10) == serving
        list_services = b"\x3a\x00"
        reflect = channel.stream_stream(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        )
        assert b"tenfold.v1.TensorService" in next(reflect(iter([list_services]), timeout=10))


def test_a_unix_socket_is_private_and_not_shared(tenfold, server):
    command = [server.bin / "tenfold-server", "--listen=unix:socket", "--metrics-listen=off"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as first:
        try:
            first.stderr.readline()
            assert Path("socket").stat().st_mode & 0o077 == 0
            assert b"in use" in subprocess.run(command, capture_output=True, timeout=30).stderr
            assert "serving" in tenfold("--server unix:socket health")
        finally:
            first.terminate()


def test_a_slow_transfer_shows_progress_at_a_terminal(server):
    np.save("x.npy", np.zeros(30 << 20, "u1"))
    terminal, stderr = pty.openpty()
    server.process.send_signal(signal.SIGSTOP)
    with subprocess.Popen([server.bin / "tenfold", "put", "x", "x.npy"], stderr=stderr) as put:
        time.sleep(1.5)
        server.process.send_signal(signal.SIGCONT)
    os.close(stderr)
    assert put.returncode == 0
    assert b"of 30 MiB" in os.read(terminal, 4096)


def test_order_statistics_default_to_pytorchs_dims(tenfold):
    x = np.array([[3.0, 1, 1, 7], [9, 8, 8, 2]])
    np.save("x.npy", x)
    tenfold("reduce median,quantile x.npy --q 0.25,1 --interpolation higher -o a.npy")
    assert np.load("a.median_value.npy") == 3 and np.load("a.quantile.npy").tolist() == [2, 9]
    tenfold("reduce kthvalue,mode x.npy --k 4 -o b.npy")
    assert np.load("b.kthvalue.values.npy").tolist() == [7, 9]
    assert np.load("b.mode.indices.npy").tolist() == [2, 2]
    tenfold("backward median x.npy --dim 1 -o g.npy")
    assert np.load("g.npy").tolist() == [[0, 0, 1, 0], [0, 1, 0, 0]]
    assert "give --dim" in tenfold("reduce mode,sum x.npy", fails=True)
