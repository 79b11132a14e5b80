"""Using Tenfold from outside the checkout."""

import re
import shutil
import subprocess

import pytest


@pytest.fixture
def build_and_run(run, root, server, tmp_path):
    def build_and_run(option):
        project = shutil.copytree(root / "examples/cmake", tmp_path / "project")
        run("cmake", "-G", "Ninja", "-S", project, "-B", project / "build", option)
        run("cmake", "--build", project / "build", "-j", "2")
        return run(project / "build/variances", server.address).split()

    return build_and_run


def test_the_installed_sdk(run, server, build_and_run, tmp_path):
    run("cmake", "--install", server.bin.parent, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert build_and_run(f"-DCMAKE_PREFIX_PATH={prefix}") == ["1", "7"]
    assert "serving" in run(prefix / "bin/tenfold", "health")
    for program in ("tenfold", "tenfold-server"):
        assert f"libstdc++.so.6 => {prefix}/" in run("ldd", prefix / "bin" / program)


def test_the_sdk_through_fetch_content(run, root, build_and_run, tmp_path):
    repository = tmp_path / "repository"
    run("git", "init", "--initial-branch=main", repository)
    git = ["git", f"--git-dir={repository / '.git'}", f"--work-tree={root}"]
    run(*git, "add", "--all")
    run(*git, "-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "The working tree")
    assert build_and_run(f"-DTENFOLD_GIT={repository.as_uri()}") == ["1", "7"]
    assert not list(tmp_path.glob("project/**/tenfold-server"))


def test_the_grpcurl_example(run, root, server):
    page = (root / "docs/grpcurl.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    output = run("bash", "-eo", "pipefail", "-c", script)
    assert output.split() == ["1", "7", "-1", "0", "1", "-2", "-1", "3"]
    assert "0 handles" in run(server.bin / "tenfold", "health")


def test_an_old_compiler_gets_a_short_message(root, tmp_path):
    command = ["cmake", "-S", root, "-B", tmp_path, "-G", "Ninja", "-DCMAKE_CXX_COMPILER=g++-12"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "Tenfold needs GCC 16 or later" in done.stderr
    assert len(done.stderr.splitlines()) < 10
