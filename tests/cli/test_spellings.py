"""Commands as people first type them either work, or say how."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tenfold import connect, local

PROGRAM = Path(os.environ["TENFOLD_BIN"], "tenfold")


@pytest.fixture(autouse=True)
def source(tenfold):
    np.save("x.npy", np.array([[1.0, 3], [5, 11]]))


def test_numpys_words_capitals_and_spaces(tenfold):
    assert tenfold("reduce var x.npy --axis 1 --keepdims --ddof 0") == "[[1],\n [9]]\n"
    assert tenfold("reduce SUM x.npy") == "20\n"
    assert tenfold("reduce", "mean, MAX", "x.npy") == "mean: 5\namax: 11\n"


def test_a_number_is_an_operand_unless_it_is_a_name(tenfold, start_server):
    assert tenfold("reduce sum x.npy --minus 1.5 --weights -2") == "-28\n"
    assert tenfold("backward sum x.npy --grad 3") == "[[3, 3],\n [3, 3]]\n"
    start_server()
    tenfold("put 2024 x.npy")
    assert tenfold("reduce sum 2024 --minus 2024") == "0\n"
    assert tenfold("reduce sum 2024 --minus 2") == "12\n"


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("reduce sum x.npy --dim 0 1", "--dim 0,1"),
        ("reduce --dim 0 -1 sum x.npy", "--dim 0,-1"),
        ("reduce quantile x.npy --q=0.1 0.5 0.9", "--q=0.1,0.5,0.9"),
        ("reduce mean, std x.npy", "mean,std"),
        ("reduse sum x.npy", "'reduse' is no command; the commands are put, load,"),
        ("sum x.npy", ", reduce,"),
    ],
)
def test_a_slip_gets_the_right_spelling(tenfold, command, advice):
    assert advice in tenfold(command, fails=True)


def test_help_lists_the_ops(tenfold):
    assert {"sum", "nanmean", "approx_quantile"} < set(tenfold("reduce --help").split())


@pytest.mark.parametrize(
    "script",
    [
        'cat x.npy | "$0" reduce sum -',
        'cat x.npy | "$0" reduce sum /dev/stdin',
        '"$0" reduce sum - < x.npy',
        '"$0" reduce sum <(cat x.npy)',
        'mkfifo f; cat x.npy > f & "$0" reduce sum f',
        '"$0" reduce sum x.npy --dim 0 -o - | "$0" reduce sum -',
    ],
)
def test_a_pipe_is_a_source(script):
    assert subprocess.check_output(["bash", "-c", script, PROGRAM], timeout=60) == b"20\n"


@pytest.mark.parametrize("name", ["a#b", "a?b", "a,b", "a%41 b", "a" * 200])
def test_a_private_server_takes_any_temporary_folder(tenfold, tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / name))
    assert tenfold("reduce sum x.npy") == "20\n"
    with local() as client:
        assert client.upload([1, 2]).sum() == 3
    assert not os.listdir(name)


def test_a_socket_may_have_the_signs_of_a_uri(tenfold, start_server):
    start_server(listen="unix:a#b?c%41")
    assert Path("a#b?c%41").is_socket()
    assert "serving" in tenfold("health")
    assert connect().names() == {}
