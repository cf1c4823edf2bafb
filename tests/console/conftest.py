import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect

from keelwatch.ingest.stills import read_still
from stack.servers import wait_until
from tests.console.support import MARKUP, Fleet, Office, Vessel, chromium, hold_verdict
from tests.fleet.support import on_postgres
from tests.services.conftest import home, postgres, tls  # noqa: F401 - fixtures
from tests.support import COMMAND

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def world(request, tmp_path_factory):
    """On Postgres: a ship of the fleet north with a fire, a hold fire and a scene, and one of the fleet south."""
    folder = tmp_path_factory.mktemp("world")
    calm = {"silent_after_s": 86400, "console": {"escalation": {"times": 0}}}  # no record comes unasked
    settings = on_postgres(request.getfixturevalue("postgres"), "console") | calm
    office = Office(folder / "shore", **settings).start()
    ship = Vessel(folder / "polaris", office, "polaris", name=MARKUP, fleet="north")
    verdict = hold_verdict(folder / "hold")
    ship.watch(days=3)
    fire, hold = ship.fire(), ship.tell("opened", "hold_fire", "critical", sensor="bay", **verdict)
    judged = ship.fire()
    ship.situate(holds={"bay": verdict | {"summary": "Fire in slot 220106"}})
    ship.send()
    other = Vessel(folder / "crux", office, "crux", name="Crux", fleet="south")
    other.situate(36, 14)
    other.send()
    admin = office.person("admin")
    admin.act(judged, "close", verdict="false").raise_for_status()
    yield SimpleNamespace(office=office, ship=ship, other=other, fire=fire, hold=hold, admin=admin, settings=settings)
    office.stop()


@pytest.fixture(scope="package")
def scene(world, tmp_path_factory):
    """A plain sea, searched for the fleet north."""
    path = tmp_path_factory.mktemp("scene") / "sea.tif"
    write_scene(path, np.random.default_rng(0).integers(20, 40, (256, 256, 3), np.uint8))
    taken = world.admin.post(
        "/api/v1/scenes", params={"name": "polaris.tif", "fleet": "north"}, content=path.read_bytes()
    )
    name = taken.raise_for_status().json()["id"]
    wait_until(lambda: world.admin.api(f"scenes/{name}")["state"] != "searching", "the scene's search")
    return name


@pytest.fixture(scope="package")
def harbour(data, tmp_path_factory):
    """A real scene with ships, placed at 3 m a pixel south-east of 37.8 N, 122.4 W."""
    path = tmp_path_factory.mktemp("scene") / "harbour.tif"
    write_scene(path, read_still(min((data / "val/satellite-scenes/images").iterdir())))
    return path


def write_scene(path, pixels):
    place = {"crs": "EPSG:32610", "transform": rasterio.Affine(3, 0, 553_000, 0, -3, 4_184_000)}
    with rasterio.open(path, "w", "GTiff", pixels.shape[1], pixels.shape[0], 3, dtype="uint8", **place) as file:
        file.write(pixels.transpose(2, 0, 1))


@pytest.fixture
def new_office(tmp_path):
    made = []

    def make(**settings):
        made.append(Office(tmp_path / "shore", f"shore{len(made)}.yaml", **settings))
        return made[-1].start()

    yield make
    for one in made:
        one.stop()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def open_context(browser):
    """Its contexts fail the test if a script throws, the content policy is broken, or another host is requested."""
    faults = []
    contexts = []

    def create_context(**options):
        context = browser.new_context(reduced_motion="reduce", **options)  # animations cost CPU without a GPU
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda m: m.type == "error" and "Failed to load" not in m.text and faults.append(m.text))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        contexts.append(context)
        return context

    yield create_context
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(open_context):
    """Its time zone is not UTC, so that a page which confuses local time with UTC fails."""
    return open_context(viewport={"width": 1440, "height": 900}, timezone_id="Asia/Singapore").new_page()


@pytest.fixture
def fleet(world, tmp_path):
    """A fleet of this test's own on the shared server."""
    return Fleet(world.office, tmp_path)


@pytest.fixture
def command(tmp_path):
    """Starts keelwatch, with both of its streams in a file."""
    started = []

    def start(*arguments):
        with (log := tmp_path / f"{len(started)}.log").open("wb") as file:
            started.append(subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=file, stderr=file, cwd=tmp_path))
        return started[-1], log

    yield start
    for process in started:
        process.kill()
        process.wait()
