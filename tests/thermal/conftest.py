import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="package")
def one_blas_thread():
    """As the command has. On matrices this small, more threads only wait for each other."""
    with threadpool_limits(1, "blas"):
        yield
