"""TLS, tokens and tenants, through the CLI (and so the C++ SDK) and through Python."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from tenfold import Error, connect

TOKENS = "\ufeff# Notepad\r\nana\tsecret-a 8MiB # PC\r\n\r\nana secret-b 8MiB\r\nbo secret-c"


@pytest.fixture
def secured(tenfold):
    """The flags of a server with TLS and tokens."""
    Path("tokens").write_text(TOKENS)
    for name in ("server", "other"):
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        files = f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        subprocess.run(f"{request} -subj /CN=test {files}".split(), check=True, capture_output=True)
    return ["--tokens-file=tokens", "--tls-cert=server.pem", "--tls-key=server.key"]


def start_up_error(*flags):
    command = [Path(os.environ["TENFOLD_BIN"], "tenfold-server"), "--metrics-listen=off", *flags]
    listen = [] if any("--listen" in flag for flag in flags) else ["--listen=127.0.0.1:0"]
    done = subprocess.run(command + listen, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and "secret" not in done.stderr
    return json.loads(done.stderr)["error"]


def test_python_trusts_the_systems_authorities(secured, start_server, monkeypatch):
    start_server(*secured)
    monkeypatch.setenv("SSL_CERT_FILE", "server.pem")
    assert connect(token="secret-a", tls=True).names() == {}
    monkeypatch.setenv("SSL_CERT_FILE", "other.pem")
    with pytest.raises(Error, match="UNAVAILABLE"):
        connect(token="secret-a", tls=True, connect_timeout=0.3)
    subprocess.run(["openssl", "rehash", "."], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_DIR", ".")
    assert connect(token="secret-a", tls=True).names() == {}


def test_tenants_are_kept_apart(tenfold, secured, start_server, monkeypatch):
    server = start_server(*secured)
    monkeypatch.setenv("TENFOLD_TLS_CA", "server.pem")
    np.save("x.npy", np.arange(4.0))
    tenfold("--token secret-a put x x.npy")
    assert tenfold("--token secret-c ls") == ""
    assert "no tensor is named" in tenfold("--token secret-c rm x", fails=True)

    ana, bo = connect(token="secret-b\n"), connect(token="secret-c")
    x = ana.get("x")
    with pytest.raises(Error, match="NOT_FOUND"):
        bo.zeros(4, "float64").sum(minus=x)
    bo._connection.drop(x.handle)
    assert bo.info().handles == 0 and x.sum() == 6

    with pytest.raises(Error, match="tenant's limit of 8388608"):
        ana.zeros(9 << 20, "uint8")
    with pytest.raises(Error, match="tenant's limit"):
        x.expand(1 << 20, 4).mode(dim=0)  # Its scratch memory.
    assert bo.zeros(9 << 20, "uint8").numel() == 9 << 20

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"secret" not in opener.open(server.metrics).read()
    server.process.terminate()
    assert "secret" not in server.process.communicate()[1]


def test_strangers_are_refused(tenfold, secured, start_server):
    start_server(*secured)
    assert "needs a bearer token" in tenfold("--tls-ca server.pem ls", fails=True)
    assert "does not know" in tenfold("--tls-ca server.pem --token secret- ls", fails=True)
    assert "printable" in tenfold("--tls-ca server.pem ls --token", "secret-a\r", fails=True)
    assert "no certificate" in tenfold("--tls-ca tokens ls", fails=True)
    assert "TLS" in tenfold("--token secret-a --tls-ca other.pem ls", fails=True)
    for token, tls, cause in [("secret-aa", "server.pem", "UNAUTH"), ("secret-a", False, "TLS")]:
        with pytest.raises(Error, match=cause):
            connect(token=token, tls=tls, connect_timeout=1)


def test_a_second_socket_takes_health_checks_without_tls_or_a_token(tenfold, secured, start_server):
    start_server(*secured, "--socket=local")
    assert Path("local").stat().st_mode & 0o077 == 0
    assert tenfold("--server unix:local health") == "serving; a token would tell more\n"
    assert "0 handles" in tenfold("--server unix:local --token secret-a health")
    assert "does not know" in tenfold("--server unix:local --token wrong health", fails=True)
    assert "needs a bearer token" in tenfold("--server unix:local ls", fails=True)
    assert "in use" in start_up_error("--socket=local")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "no tokens"),
        (b"secret\n", "line 1: expected"),
        (b"a secret\nb secret\n", "line 2: an earlier line has the same token"),
        (b"a secret1 1GiB\na secret2\n", "another memory limit"),
        (b"a secret lots\n", "not a size"),
        (b'a "secret"\n', "without quotes"),
        ("a secret\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_tokens_file_names_its_fault_and_no_token(tenfold, text, cause):
    Path('to"kens').write_bytes(text)
    assert cause in start_up_error('--tokens-file=to"kens')


def test_unsafe_settings_stop_the_server_from_starting(secured):
    tokens, cert, _ = secured
    # An address reserved for documentation, which no machine has.
    assert "--trusted-network" in start_up_error("--listen=192.0.2.1:0", tokens)
    assert "cannot listen" in start_up_error("--listen=192.0.2.1:0", "--trusted-network")
    assert "go together" in start_up_error(cert)
    assert "no PRIVATE KEY" in start_up_error(cert, "--tls-key=server.pem")
    assert "not that of" in start_up_error(cert, "--tls-key=other.key")
