"""How make chooses its Python, on a PATH that has only the interpreters that a test puts there."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REQUIRED_VERSION = (ROOT / ".python-version").read_text().strip()
OLD_PYTHON = "/usr/bin/python3.11"


@pytest.fixture
def bin_directory(tmp_path):
    directory = tmp_path / "bin"
    directory.mkdir()
    for command in ("make", "cat", "dirname", "find", "sh"):
        (directory / command).symlink_to(shutil.which(command))
    return directory


@pytest.fixture
def run_make(tmp_path, bin_directory):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "scripts", clone / "scripts")
    for name in ("Makefile", ".python-version"):
        shutil.copy(ROOT / name, clone)
    (clone / "protos").mkdir()

    def run(target, *, has_uv=True):
        if has_uv:
            (clone / ".tools").symlink_to(ROOT / ".tools")
        environment = {"PATH": str(bin_directory), "HOME": str(tmp_path), "UV_PYTHON_DOWNLOADS": "never"}
        return subprocess.run(["make", target], cwd=clone, env=environment, capture_output=True, text=True, check=False)

    return run


def test_the_required_python_is_found_beside_another_default(bin_directory, run_make):
    (bin_directory / "python3").symlink_to(OLD_PYTHON)
    (bin_directory / f"python{REQUIRED_VERSION}").symlink_to(os.path.realpath(sys.executable))
    result = run_make("python")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_demo_says_what_to_install_if_python_is_too_old(bin_directory, run_make):
    (bin_directory / "python3").symlink_to(OLD_PYTHON)
    result = run_make("demo")
    assert result.returncode != 0
    assert f"Keelwatch needs Python {REQUIRED_VERSION}" in result.stderr
    assert f"pyenv install {REQUIRED_VERSION}" in result.stderr


def test_the_demo_says_what_to_install_if_there_is_no_python(run_make):
    result = run_make("demo", has_uv=False)
    assert result.returncode != 0
    assert f"Install Python {REQUIRED_VERSION}" in result.stderr


def test_the_locked_uv_is_installed_by_an_old_python_and_its_hash_is_checked(tmp_path):
    lock = (ROOT / "uv.lock").read_text()
    package = next(package for package in tomllib.loads(lock)["package"] if package["name"] == "uv")
    locked = next(wheel for wheel in package["wheels"] if re.search(f"manylinux.*{platform.machine()}", wheel["url"]))
    wheel = tmp_path / locked["url"].rpartition("/")[2]
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"uv-{package['version']}.data/scripts/uv", "executable")
    lock = re.sub(r'url = "[^"]*/', f'url = "{tmp_path.as_uri()}/', lock)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    command = [OLD_PYTHON, tmp_path / "scripts/get_uv.py", tmp_path / "uv"]

    (tmp_path / "uv.lock").write_text(lock)
    assert "does not have the SHA-256" in subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert not (tmp_path / "uv").exists()

    actual_hash = f"sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}"
    (tmp_path / "uv.lock").write_text(lock.replace(locked["hash"], actual_hash))
    subprocess.run(command, check=True)
    assert (tmp_path / "uv").read_text() == "executable"


def test_all_tests_refuse_to_start_without_the_data(run_make):
    result = run_make("test-all")
    assert result.returncode != 0
    assert "set KEELWATCH_DATA" in result.stderr
