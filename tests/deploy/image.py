"""Builds the image with buildah, on the base that deploy/install-tools.sh made."""

import contextlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from stack.servers import TOOLS
from tests.deploy.support import ROOT, run


@dataclass
class Image:
    root: Path
    environment: dict
    entrypoint: list = field(default_factory=list)
    user: str = "0:0"
    mounts: list = field(default_factory=list)
    size: int = 0

    @classmethod
    def inspected(cls, root, facts):
        config = facts["OCIv1"]["config"]
        size = sum(layer["size"] for layer in json.loads(facts["Manifest"])["layers"])
        return cls(
            root, dict(pair.split("=", 1) for pair in config["Env"]), config["Entrypoint"], config["User"], [], size
        )


@contextlib.contextmanager
def built(folder):
    def buildah(*arguments):
        store = ("--root", folder / "images", "--runroot", folder / "run", "--storage-driver", "overlay")
        return run("buildah", *store, *arguments, cwd=ROOT, env=os.environ | {"TMPDIR": str(folder)}).strip()

    run("mount", "--types=tmpfs", "--options=size=6g", "image", folder)  # a build writes each file several times
    try:
        base = buildah("from", "scratch")
        tag = re.search(r"ARG BASE=.*:(.*)", (ROOT / "deploy/Containerfile").read_text())[1]
        buildah("add", base, TOOLS / f"base-{tag}.tar", "/")
        buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", base)
        buildah("commit", "--rm", base, "localhost/base")
        offline = ("--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base")
        buildah("build", *offline, "--file=deploy/Containerfile", "--tag=keelwatch", ".")
        root = Path(buildah("mount", buildah("from", "--pull-never", "keelwatch")))
        yield Image.inspected(root, json.loads(buildah("inspect", "--type=image", "keelwatch")))
    finally:
        run("umount", "--lazy", folder)
