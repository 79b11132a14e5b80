"""A real Prometheus, with the shipped configuration, against a server under load."""

import contextlib
import json
import math
import re
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import numpy as np
import pytest
import tenfold
import yaml

fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


@pytest.fixture
def server(start_server, tmp_path):
    (tmp_path / "tokens").write_text("climate token 64MiB")
    return start_server(f"--tokens-file={tmp_path / 'tokens'}")


@pytest.fixture
def query(server, root, tmp_path):
    config = yaml.safe_load((root / "deploy/prometheus/prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "200ms"
    config["rule_files"] = [str(root / "deploy/prometheus" / f) for f in config["rule_files"]]
    target = urllib.parse.urlsplit(server.metrics).netloc
    config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def query(expression):
        text = expression.replace("$instance", target).replace("$__rate_interval", "1m")
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': text})}"
        return [float(series["value"][1]) for series in json.load(fetch(url))["data"]["result"]]

    flags = [f"--web.listen-address={address}", f"--storage.tsdb.path={tmp_path / 'data'}"]
    command = ["prometheus", "--config.file=prometheus.yml", *flags]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("ready to receive" in line for line in process.stderr)
            yield query
        finally:
            process.kill()


def load(client):
    x = client.upload(np.ones((512, 2048), "float32"))
    x.requires_grad_().var(dim=1).backward().numpy()
    with contextlib.suppress(tenfold.Error):
        client.zeros(1 << 30, "uint8")


def test_every_query_of_the_dashboard_and_the_alerts_has_data(server, query, root):
    deadline = time.monotonic() + 60
    with tenfold.connect(token="token") as client:
        while query("max(count_over_time(tenfold_reduced_bytes_total[1m]) >= bool 3)") != [1]:
            assert time.monotonic() < deadline
            load(client)

    panels = json.loads((root / "deploy/grafana/dashboards/tenfold.json").read_text())["panels"]
    rows = [panel["title"] for panel in panels if panel["type"] == "row"]
    assert rows == ["Is it up?", "Is it fast?", "Is it full?", "Who is using it?"]
    for panel in panels:
        for target in panel["targets"] if panel["type"] != "row" else []:
            values = query(target["expr"])
            assert values or "cuda" in target["expr"], target
            assert all(map(math.isfinite, values)), target

    # promtool's tests make up their series, and would not notice one that the server lacks.
    alerts = (root / "deploy/prometheus/alerts.yml").read_text()
    for selector in re.findall(r"\b(?:tenfold|process)_\w+(?:\{.*?\})?", alerts):
        assert query(selector), selector


def test_promtool_accepts_the_metrics_and_the_configuration(server, run, root):
    with tenfold.connect(token="token") as client:
        load(client)
    metrics = fetch(server.metrics).read().decode()
    run("promtool", "check", "metrics", input=metrics)
    run("promtool", "check", "config", root / "deploy/prometheus/prometheus.yml")
    manual = (root / "docs/monitoring.md").read_text()
    assert [n for n in re.findall(r"# TYPE (tenfold\w+)", metrics) if f"`{n}`" not in manual] == []


def test_each_alert_fires_and_says_what_to_do(run, root):
    tests = root / "tests/deploy/alerts_test.yml"
    run("promtool", "test", "rules", tests)
    checks = [c for t in yaml.safe_load(tests.read_text())["tests"] for c in t["promql_expr_test"]]
    fired = "".join(sample["labels"] for check in checks for sample in check["exp_samples"])
    rules = yaml.safe_load((root / "deploy/prometheus/alerts.yml").read_text())["groups"][0][
        "rules"
    ]
    for rule in rules:
        assert f'"{rule["alert"]}"' in fired and rule["annotations"]["action"]
