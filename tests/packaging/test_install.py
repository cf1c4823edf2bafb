"""Installs as a user would, outside the checkout, and scans."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from grpc_tools import protoc

ROOT = Path(__file__).parents[2]
UV = os.environ.get("UV", "uv")


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the files that git would take, so that nothing ignored can help."""
    copy = tmp_path / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy", cwd=copy)
    return copy


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_scan_works_once_installed(source, tmp_path, fire_clip, way):
    package = f"git+{source.as_uri()}"
    if way == "wheel":
        run(UV, "build", "--python", sys.executable, "--out-dir", tmp_path, cwd=source)
        package = next(tmp_path.glob("*.whl"))
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(UV, "pip", "install", "--python", "env", package, cwd=tmp_path)
    shutil.rmtree(source)
    command = tmp_path / "env/bin/keelwatch"
    lines = map(json.loads, run(command, "scan", fire_clip, "--json", cwd=tmp_path).splitlines())
    assert [line["type"] for line in lines].count("incident") == 1
    run(command, "log", "export", "--out", "bundle.zip", cwd=tmp_path)
    key = run(command, "log", "key", cwd=tmp_path)
    assert "VERIFIED" in run(command, "log", "verify", "bundle.zip", "--key", key, cwd=tmp_path)
    run(command, "init", cwd=tmp_path)
    run(command, "check", cwd=tmp_path)
    untrained = subprocess.run(
        [command, "model", "train", ".", "--out", "run"], cwd=tmp_path, capture_output=True, check=False
    )
    assert (untrained.returncode, b"needs the training extra" in untrained.stderr) == (2, True)


def test_the_generated_messages_match_their_definitions(tmp_path):
    protos = [str(path) for path in (ROOT / "protos").rglob("*.proto")]
    assert (
        protoc.main(["protoc", f"-I{ROOT / 'protos'}", f"--python_out={tmp_path}", f"--pyi_out={tmp_path}", *protos])
        == 0
    )
    for fresh in tmp_path.rglob("*_pb2.*"):
        assert fresh.read_text() == (ROOT / "services" / fresh.relative_to(tmp_path)).read_text(), (
            "run `make generated`"
        )
