"""Installs the uv that uv.lock names at the given path.

It runs before any other tool exists, so it needs only the standard library of Python 3.8 or later.
"""

import hashlib
import io
import platform
import re
import shutil
import sys
import urllib.request
import zipfile
from pathlib import Path

TIMEOUT_S = 180


def find_locked_wheel():
    """Return the regex match for this platform's uv wheel in uv.lock, or None."""
    system = "macosx" if sys.platform == "darwin" else "manylinux"
    file_name = rf'uv-(?P<version>[\d.]+)-py3-none-{system}[\d_]+_{platform.machine()}\.[^"]*'
    lock = (Path(__file__).resolve().parents[1] / "uv.lock").read_text(encoding="utf-8")
    return re.search(rf'url = "(?P<url>[^"]*/{file_name})", hash = "sha256:(?P<sha256>\w+)"', lock)


def download_uv(wheel):
    """Return the uv executable from the matched `wheel`, after checking its hash."""
    print(f"Downloading uv {wheel['version']}, the package installer", flush=True)
    try:
        with urllib.request.urlopen(wheel["url"], timeout=TIMEOUT_S) as response:
            content = response.read()
    except OSError as error:
        sys.exit(f"uv could not be downloaded: {error}. Check the network, then run make again.")
    if hashlib.sha256(content).hexdigest() != wheel["sha256"]:
        sys.exit("uv's download does not have the SHA-256 in uv.lock. Run make again.")
    return zipfile.ZipFile(io.BytesIO(content)).read(f"uv-{wheel['version']}.data/scripts/uv")


def install_uv(target):
    """Write the executable to `target` atomically, so that make never finds a partial one."""
    wheel = find_locked_wheel()
    installed = shutil.which("uv")
    if not wheel and not installed:
        sys.exit(f"uv has no wheel for {sys.platform} on {platform.machine()}. Install uv, then run make again.")
    content = download_uv(wheel) if wheel else Path(installed).read_bytes()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_suffix(".part")
    partial.write_bytes(content)
    partial.chmod(0o755)
    partial.replace(target)


install_uv(Path(sys.argv[1]))
