import shutil
from pathlib import Path

import pytest

from tests.support import KEY


@pytest.fixture
def released(tmp_path):
    """`store` and `bundle`, as release 0.1.0 (commit dcc45cb) wrote them from a simulated clip and a still."""
    shutil.unpack_archive(Path(__file__).with_name("release-0.1.0.zip"), tmp_path)
    (tmp_path / "store/signing.key").write_text(KEY.secret_text())
    return tmp_path
