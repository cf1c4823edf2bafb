"""In Chromium: layout on small screens, the satellite result, searches and downloads."""

import csv
import re

import orjson
import pytest
from playwright.sync_api import expect
from sqlalchemy import insert, select

from keelwatch.core.clock import now_us, utc_text
from keelwatch.store.console_schema import scenes
from tests.console.browser_support import click_button, download_file, open_page, save_screenshot

SHIP_COUNT = 583
LIST_CLIPPED_ELEMENTS = """() => {
    const isClipped = (element) => {
        const { left, right, width } = element.getBoundingClientRect();
        const container = element.closest("nav, .scroll, .card, .alarm, body").getBoundingClientRect();
        return width > 0 && (left < container.left - 1 || right > Math.min(container.right, innerWidth) + 1);
    };
    const elements = document.querySelectorAll(".bar a, .bar button, td, td *, .axis small, .count, main button");
    return [...elements].filter(isClipped).map((element) => element.textContent);
}"""


@pytest.mark.parametrize("width", [390, 1280])
def test_nothing_is_clipped_and_lapses_open_by_touch(fleet, open_context, width):
    ship = fleet.ship
    heartbeat = {"state": "watching", "every_s": 300, "frames": 1500}
    ship.append([ship.event("heartbeat", heartbeat, "deck", now_us() - 7200 * 10**6)])
    camera = {"kind": "visible", "role": "deck", "state": "watching"}
    sensors = {f"deck-{index}": camera for index in range(16)} | {"navigation": {"state": "offline"}}
    ship.situate(sensors=sensors)
    ship.fire()
    ship.tell("opened", "contact", "warning", flags=["no_ais"])
    ship.send()
    outage = {"until": utc_text(now_us() + 3600 * 10**6), "reason": "Antenna replacement in dry dock at Rotterdam"}
    fleet.operator.put(f"/api/v1/sites/{ship.site}/outage", json=outage).raise_for_status()
    page = open_context(viewport={"width": width, "height": 800}, has_touch=True).new_page()
    admin = fleet.office.person("admin", fleet.name)
    for name, route, expected_text in (
        ("fleet", "", "15 kn"),
        ("incidents", "incidents", "Unanswered"),
        ("admin", "admin", "API tokens"),
        ("ship", f"ship?id={ship.site}", "1 lapse"),
    ):
        open_page(page, admin, route)
        expect(page.locator("main").get_by_text(expected_text).locator("visible=true").first).to_be_visible()
        save_screenshot(page, f"{name}-touch-{width}")
        assert page.evaluate(LIST_CLIPPED_ELEMENTS) == [], name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name

    expect(page.locator(".tally span")).to_have_count(2)
    link_boxes = [link.bounding_box() for link in page.locator("nav a").all()]
    assert len(link_boxes) == 6
    assert min(min(box["width"], box["height"]) for box in link_boxes) >= 44
    page.get_by_text("1 lapse").tap()
    expect(page.get_by_text("for 2 h so far: its heartbeats stopped")).to_be_visible()


def insert_crowded_scene(fleet, source_scene):
    """Copy a searched scene into `fleet`, with SHIP_COUNT ships in a grid. Return its findings."""
    with fleet.office.desk.database.writing("scenes") as connection:
        row = connection.execute(select(scenes).where(scenes.c.id == source_scene)).mappings().one()
        findings = orjson.loads(row["findings"])
        for index in range(SHIP_COUNT):
            top, left = (10 * grid_index for grid_index in divmod(index, 25))
            box = [left + 2, top + 2, left + 6, top + 6]
            findings["ships"].append({"confidence": 0.9, "box": box, "lon_lat": [-122 + left / 1000, 37 - top / 1000]})
        changes = {"id": "crowded", "fleet": fleet.name, "ship_count": SHIP_COUNT, "findings": orjson.dumps(findings)}
        connection.execute(insert(scenes), dict(row) | changes)
    return findings


def test_scene_can_be_zoomed_exported_and_traced_to_its_record(fleet, scene, page, tmp_path):
    findings = insert_crowded_scene(fleet, scene)
    open_page(page, fleet.operator, "satellite")
    image = page.get_by_alt_text("The scene")
    expect(image).to_have_js_property("naturalWidth", 256)
    fitted_width = image.bounding_box()["width"]
    assert fitted_width > 600
    expect(page.locator(".box span:visible")).to_have_count(0)
    save_screenshot(page, "scene")
    page.get_by_text("Show 83 more").click()
    page.get_by_text(f"No. {SHIP_COUNT}", exact=True).click()
    expect(page.locator(".box span:visible")).to_have_text([str(SHIP_COUNT)])
    expect(page.locator(".box.selected")).to_be_in_viewport(ratio=1)
    assert image.bounding_box()["width"] > 4 * fitted_width
    save_screenshot(page, "scene-zoomed")
    page.get_by_text("Fit", exact=True).click()
    page.get_by_text("Zoom in", exact=True).click()
    assert image.bounding_box()["width"] == pytest.approx(2 * fitted_width, abs=2)

    with download_file(page, "Download CSV", tmp_path / "ships.csv").open() as file:
        rows = list(csv.DictReader(file))
    features = orjson.loads(download_file(page, "Download GeoJSON", tmp_path / "ships.json").read_bytes())["features"]
    expected_positions = [ship["lon_lat"] for ship in findings["ships"]]
    assert [[float(row["lon"]), float(row["lat"])] for row in rows] == expected_positions
    assert [feature["geometry"]["coordinates"] for feature in features] == expected_positions
    assert rows[-1]["number"] == str(SHIP_COUNT)
    click_button(page, "Signed record")
    record = orjson.loads(page.locator("dialog pre").text_content())
    assert (record["id"], record["kind"], record["evidence"]) == (
        findings["record"],
        "observation",
        [findings["picture"]],
    )


@pytest.mark.parametrize("route", ["incidents", "audit"])
def test_invalid_period_is_explained_beside_the_form(world, page, route):
    open_page(page, world.admin, f"{route}?since=20270-01-01T00:00")
    expect(page.locator("main .notice")).to_have_text("From must be a date with a four-digit year.")
    page.get_by_label("From, UTC").fill("2027-01-02T00:00")
    page.get_by_label("Until, UTC").fill("2027-01-01T00:00")
    click_button(page, "Search")
    expect(page.locator("main .notice")).to_have_text("From must be earlier than Until.")


def test_csv_download_while_offline_stays_in_console(world, page, tmp_path):
    open_page(page, world.admin, "audit?site=polaris")
    assert "incident.opened" in download_file(page, "Download CSV", tmp_path / "records.csv").read_text()
    page.context.set_offline(True)
    click_button(page, "Download CSV")
    expect(page.locator(".message")).to_have_text("The server cannot be reached.")
    expect(page).to_have_url(re.compile(r"#/audit\?site=polaris$"))
