"""The last step of the image's build: removes what Keelwatch never loads, then imports all that it does.

Importing shows that nothing needed went, and leaves bytecode for just those modules, as a read-only root caches none.
"""

import importlib
import pkgutil
import shutil
import sysconfig
from pathlib import Path

UNUSED = (
    "openvino/libs/cache.json",
    "openvino/libs/*_[gn]pu_*",
    *(f"openvino/libs/*_{name}_*frontend*" for name in ("gguf", "paddle", "pytorch", "tensorflow")),
    "openvino/include",
    "cv2/data/*.xml",
    "onnx/backend/test",
    "networkx/**/tests",
    "numpy/**/tests",
    "scipy/**/tests",
    "skfuzzy/**/tests",
)
AWS_SERVICES = ("s3", "sts", "sso", "sso-oidc", "signin")
NOT_IMPORTED = ("__main__", "training", "cli.model_", "triton_models", "services.triton_backend", "store.migrations")
"""These need PyTorch, or are scripts for another program."""

packages = Path(sysconfig.get_path("purelib"))
unused = [path for pattern in UNUSED for path in packages.glob(pattern)]
unused += [path for path in (packages / "botocore/data").iterdir() if path.is_dir() and path.name not in AWS_SERVICES]
for path in unused:
    shutil.rmtree(path) if path.is_dir() else path.unlink()

for module in pkgutil.walk_packages([str(packages / "keelwatch")], "keelwatch."):
    if not module.name.removeprefix("keelwatch.").startswith(NOT_IMPORTED):
        importlib.import_module(module.name)
importlib.import_module("keelwatch.detect.engine").quiet_openvino()
importlib.import_module("psycopg")
importlib.import_module("sqlalchemy.dialects.postgresql")
importlib.import_module("sqlalchemy.dialects.sqlite")
