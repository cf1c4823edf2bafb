from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fleet.support import Ship, Shore, on_postgres
from tests.fleet.voyage import sail
from tests.services.conftest import home, postgres  # noqa: F401 - fixtures


@pytest.fixture(scope="package", autouse=True)
def under_way(request, tmp_path_factory):
    """The voyage is mostly waiting, so it goes on beside the other tests."""
    with ThreadPoolExecutor(1) as pool:
        wanted = any("voyage" in item.fixturenames for item in request.session.items)
        yield wanted and pool.submit(sail, tmp_path_factory.mktemp("voyage"))


@pytest.fixture(scope="package")
def voyage(under_way):
    return under_way.result()


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def shore(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shore")
    database = on_postgres(request.getfixturevalue("postgres"), folder.name) if request.param == "postgres" else {}
    running = Shore(folder, **database).start()
    yield running
    running.stop()


@pytest.fixture
def ship(shore, tmp_path):
    return Ship(tmp_path / "ship", shore)


@pytest.fixture
def new_shore(tmp_path):
    made = []

    def make(name="shore", **settings):
        made.append(Shore(tmp_path / name, **settings))
        return made[-1].start()

    yield make
    for one in made:
        one.stop()
