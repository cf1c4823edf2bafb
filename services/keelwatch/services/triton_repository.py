"""Adds the Python backend's code to a model directory."""

import shutil
from pathlib import Path

from keelwatch.detect import shape_cache
from keelwatch.detect.card import NETWORK


def copy_python_backend(model_directory: Path) -> None:
    """Copy the backend's modules beside the network, where Triton imports them."""
    version_directory = (model_directory / NETWORK).parent
    shutil.copyfile(Path(__file__).with_name("triton_backend.py"), version_directory / "model.py")
    shutil.copyfile(shape_cache.__file__, version_directory / "shape_cache.py")
