import json
import shutil

import pytest
import yaml


@pytest.mark.parametrize("gpu", [False, True])
def test_compose_publishes_on_loopback_only(run, root, gpu):
    files = ["-f", "compose.yaml"] + ["-f", "compose.gpu.yaml"] * gpu
    config = json.loads(
        run("docker-compose", *files, "config", "--format=json", cwd=root / "deploy")
    )
    services = config["services"]
    ports = {(p["host_ip"], p["target"]) for service in services.values() for p in service["ports"]}
    assert ports == {("127.0.0.1", port) for port in (50051, 9090, 3000)}
    assert services["tenfold"]["image"] == ("tenfold:cuda" if gpu else "tenfold:cpu")
    for service in services.values():
        for volume in service.get("volumes", []):
            assert volume["type"] != "bind" or any((root / volume["source"]).iterdir())


@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_kubernetes_gets_a_headless_service_for_its_pods(run, root, overlay):
    text = run("kustomize", "build", root / "deploy/kubernetes" / overlay)
    service, stateful_set = yaml.safe_load_all(text)
    pod = stateful_set["spec"]["template"]
    assert service["spec"]["clusterIP"] == "None"
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    (container,) = pod["spec"]["containers"]
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (overlay == "gpu")
    assert "TENFOLD_TOKENS_FILE" in text and "TRUSTED" not in text
    probe = json.dumps(container["livenessProbe"]["exec"]["command"])
    assert probe in (root / "Dockerfile").read_text()


def test_secrets_are_private_and_made_once(run, root, tmp_path):
    shutil.copy(root / "deploy/make-secrets", tmp_path)
    run(tmp_path / "make-secrets")
    secrets = tmp_path / "secrets"
    first = {path.name: path.read_text() for path in secrets.iterdir()}
    run(tmp_path / "make-secrets")
    assert {path.name: path.read_text() for path in secrets.iterdir()} == first
    assert first["tokens"] == "default " + first["token"] and len(first["token"]) > 32
    assert len(set(first.values())) == 3 and secrets.stat().st_mode & 0o077 == 0
