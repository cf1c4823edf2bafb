"""The image and the API server, made once. `make test-deploy` installs the tools. These tests need root."""

import contextlib
import os

import pytest

from tests.deploy import image as images
from tests.deploy.cluster import Cluster
from tests.deploy.sandbox import Sandbox


@pytest.fixture(scope="package")
def image(tmp_path_factory):
    if os.geteuid():
        pytest.skip("building and running the image needs root")
    with images.built(tmp_path_factory.mktemp("image")) as built:
        yield built


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as running:
        yield Cluster(tmp_path_factory.mktemp("cluster"), running)


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory, image):
    with contextlib.closing(Sandbox(tmp_path_factory.mktemp("sandbox"), image)) as made:
        yield made
