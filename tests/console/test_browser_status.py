"""In Chromium: no page shows more calm or more knowledge than the server has."""

import re
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import orjson
from playwright.sync_api import expect
from sqlalchemy import update

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.dated_jpeg import dated
from keelwatch.core.messages_pb2 import Detection
from keelwatch.store.marks import GLIMPSE, Mark
from keelwatch.store.schema import sites
from stack.servers import wait_until
from tests.console.browser_support import click_button, download_file, get_table_rows, open_page, refresh_page
from tests.console.support import MARKUP, Vessel
from tests.console.test_bay_diagram import BAY, build_container, build_fire
from tests.fleet.support import picture

LOOKOUT = {"kind": "visible", "role": "lookout", "state": "watching"}
NAVIGATION = {"kind": "navigation", "role": None, "state": "watching"}
MINUTE_US = 60 * 10**6


def report_situation(page, ship, **fields):
    ship.situate(**fields)
    ship.send()
    refresh_page(page)


def attach_image(ship, incident_id, jpeg, **event_fields):
    """Store `jpeg` as the evidence of the ship's latest record."""
    links = {"incident": incident_id, "previous": ship.last, "evidence": [ship.keep(jpeg)]}
    ship.append([ship.event("evidence.stored", {"media": "picture"}, "deck", **links, **event_fields)])


def assert_nothing_is_green(page):
    expect(page.locator("main :is(.calm, .chip, .count, .mark, .case).good")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(re.compile("All quiet|No alarm needs anyone"))


def test_shelved_or_closed_fire_leaves_ship_burning(fleet, page):
    fleet.ship.send()
    open_page(page, fleet.operator)
    expect(page.locator(".ships .chip.good")).to_have_text("All quiet")
    expect(page.locator(".calm.good")).to_have_text("No alarm needs anyone")
    fire = fleet.ship.tell("opened", "fire", "critical")
    fleet.ship.send()
    fleet.operator.act(fire, "shelve", until=utc_text(now_us() + 60 * MINUTE_US)).raise_for_status()
    expect(page.locator(".alarm")).to_contain_text("Shelved")
    expect(page.locator(".ships .chip.critical")).to_contain_text("Burning")
    assert_nothing_is_green(page)
    fleet.operator.act(fire, "close", verdict="real").raise_for_status()
    expect(page.locator(".calm.critical")).to_have_text("No open alarm, but the ship is burning")
    assert_nothing_is_green(page)


def test_quiet_is_withdrawn_for_a_failing_request_a_slow_request_and_a_faulty_sensor(fleet, page):
    fleet.ship.send()
    open_page(page, fleet.operator)
    expect(page.locator(".calm.good")).to_be_visible()
    page.route("**/api/v1/fleet", lambda route: route.abort())
    refresh_page(page)
    expect(page.locator(".lost")).to_contain_text("may be out of date")
    assert_nothing_is_green(page)
    page.unroute("**/api/v1/fleet")
    refresh_page(page)
    expect(page.locator(".calm.good")).to_be_visible()

    held_routes = []
    page.route("**/api/v1/fleet", lambda route: held_routes.append(route))
    page.evaluate("import('/static/api.js').then(({ app }) => void app.refresh())")
    wait_until(lambda: page.title() and held_routes, "the request")  # Playwright handles routes only during a call
    page.evaluate("() => { const getTime = Date.now; Date.now = () => getTime() + 15_000; }")
    expect(page.locator(".lost")).to_contain_text("The server is slow to answer")
    assert_nothing_is_green(page)
    page.unroute("**/api/v1/fleet")

    report_situation(page, fleet.ship, sensors={"bow": LOOKOUT | {"state": "frozen"}})
    expect(page.locator(".calm")).to_have_text("No open alarm, but the ship is not known to be quiet")
    expect(page.locator(".ships")).to_contain_text("bow frozen")
    assert_nothing_is_green(page)


def test_fire_of_silent_ship_is_marked_stale(fleet, page):
    fire = fleet.ship.tell("opened", "fire", "critical")
    fleet.ship.send()
    open_page(page, fleet.operator, f"incident?id={quote(fire, safe='')}")
    expect(page.locator(".case .chip", has_text="Active")).to_be_visible()
    with fleet.office.desk.database.writing("test") as connection:
        connection.execute(
            update(sites).where(sites.c.id == fleet.ship.site), {"seen_at_us": now_us() - 10 * MINUTE_US}
        )
    expect(page.locator(".case .chip.stale")).to_have_text("Stale: last heard 10 min ago")
    expect(page.locator(".case .chip", has_text="Active")).to_have_count(0)
    page.get_by_role("link", name="Incidents").click()
    expect(page.locator("tbody .chip.stale")).to_have_text("Stale: last heard 10 min ago")
    page.get_by_role("link", name="Fleet").click()
    expect(page.locator(".alarm.stale .chip.stale")).to_have_text("Stale: last heard 10 min ago")


def test_operator_without_ships_sees_no_green(world, page):
    open_page(page, world.office.person("operator", "decommissioned"))
    expect(page.locator(".calm")).to_have_text("No ship is visible to you, so no alarm can show here")
    expect(page.locator(".ships .notice")).to_contain_text("No ship is in your fleet “decommissioned”")
    assert_nothing_is_green(page)


def test_fleets_are_picked_from_a_list(world, page, tmp_path):
    Vessel(tmp_path, world.office, fleet="Bulk, dry")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_page(page, world.admin, "admin")
    click_button(page, "Add a person")
    page.get_by_label("Name").fill("picker")
    page.get_by_label("Every fleet").uncheck()
    click_button(page, "Add")
    expect(page.locator("dialog .problem")).to_have_text("Select at least one fleet.")
    page.get_by_label("Every fleet").check()
    page.get_by_label("Bulk, dry 1 ship").check()
    expect(page.get_by_label("Every fleet")).not_to_be_checked()
    click_button(page, "Add")
    click_button(page, "Copy")
    expect(page.locator(".message:popover-open")).to_have_text("Copied to the clipboard.")
    assert "key=" in page.evaluate("navigator.clipboard.readText()")
    fleets_by_name = {account["name"]: account["fleets"] for account in world.admin.api("accounts")}
    assert fleets_by_name["picker"] == ["Bulk, dry"]

    for method, name in (("POST", "misspelt"), ("PUT", "picker")):
        rights = {"name": name, "role": "operator", "fleets": ["bulk, dry"]}
        response = world.admin.request(method, "/api/v1/accounts", json=rights)
        assert response.status_code == 400
        assert "Bulk, dry" in response.json()["detail"]


def test_contacts_state_what_is_unknown_and_use_one_frame(fleet, page):
    fleet.ship.send()
    open_page(page, fleet.operator, f"ship?id={fleet.ship.site}")
    card = page.locator(".card", has_text="Contacts and AIS")
    working = {"sensors": {"bow": LOOKOUT, "navigation": NAVIGATION}, "ais_complete": True, "contacts": [], "ais": []}
    report_situation(page, fleet.ship, **working)
    expect(card.locator(".empty")).to_have_text("No vessel is in sight or on AIS.")
    blind = {"sensors": {"bow": LOOKOUT | {"state": "offline"}, "navigation": NAVIGATION}, "ais_complete": False}
    report_situation(page, fleet.ship, **working | blind)
    expect(card.locator(".empty")).to_have_text("Unknown: there may be vessels near.")
    expect(card.locator(".notice")).to_have_text("The lookout camera bow is offline. AIS may be missing or incomplete.")

    # Own ship heads east, and one vessel lies 1 NM dead ahead.
    contact = {"sensor": "bow", "grade": "recognition", "flags": [], "relative_deg": 0, "range_m": 1852}
    working |= {"contacts": [contact], "ais": [{"mmsi": 999000001, "name": "Vega", "lat": 0, "lon": 1 / 60}]}
    for heading_deg, column, bearings, plotted_count in (
        (None, "Relative bearing", ["000°", "not known"], 1),
        (90, "True bearing", ["090°", "090°"], 2),
    ):
        report_situation(page, fleet.ship, **working, position={"lat": 0, "lon": 0, "heading_deg": heading_deg})
        expect(card.get_by_role("columnheader").nth(1)).to_have_text(column)
        expect(card.locator("figcaption")).to_contain_text(column.lower())
        assert sorted(row[1] for row in get_table_rows(card)) == bearings
        expect(card.locator(".plot .target")).to_have_count(plotted_count)

    report_situation(page, fleet.ship, **working | {"contacts": []}, position=None)
    expect(card.locator("tbody tr")).to_have_text([re.compile("^Vega")])  # an AIS target is listed without a fix too
    report_situation(page, fleet.ship, **working | {"contacts": [contact] * 22, "ais": []}, contact_count=57)
    expect(card.locator("tbody tr")).to_have_count(22)
    expect(card.locator(".notice")).to_contain_text("22 of her 57 contacts")


def test_hold_without_readings_has_a_card(fleet, page):
    sensor = {"kind": "hold", "role": None, "state": "offline", "reason": "readings: No such file or directory"}
    fleet.ship.situate(sensors={"bay22": sensor})
    fleet.ship.send()
    open_page(page, fleet.operator, f"ship?id={fleet.ship.site}")
    card = page.locator(".card", has_text="Hold bay22")
    expect(card.locator(".chip")).to_have_text("Not known")
    expect(card.locator(".notice")).to_have_text("Offline: readings: No such file or directory")


def test_burning_cell_shows_its_own_class(fleet, page):
    fire = build_fire("220106", [build_container("220106", "5.1")], [build_container("260106", "2.1")])
    incident_id = fleet.ship.tell("opened", "hold_fire", "critical", sensor="bay", bay=BAY, **fire)
    fleet.ship.send()
    open_page(page, fleet.operator, f"incident?id={quote(incident_id, safe='')}")
    page.goto(page.get_by_alt_text("Bay diagram").evaluate("image => image.src"))
    expect(page.locator("g", has_text="220106").locator("text")).to_have_text(["≈150°", "90%", "DG 5.1"])
    expect(page.get_by_text("DG 2.1 in 260106 (not drawn)")).to_be_visible()


def test_latest_image_is_shown_and_every_image_can_be_reached(fleet, page):
    ship = fleet.ship
    smoke = ship.tell("opened", "smoke", "warning")
    attach_image(ship, smoke, picture(size=(100, 100)))
    ship.send()
    open_page(page, fleet.operator)
    thumbnail = page.locator(".alarm img")
    get_aspect_ratio = "image => Math.round(image.naturalWidth / image.naturalHeight)"
    wait_until(lambda: thumbnail.evaluate(get_aspect_ratio) == 1, "the first thumbnail")
    for aspect_ratio in range(2, 10):
        ship.tell("updated", "fire", "critical", smoke, continues=True)
        attach_image(ship, smoke, picture(size=(20 * aspect_ratio, 20)))
    ship.send()
    wait_until(lambda: thumbnail.evaluate(get_aspect_ratio) == 9, "the latest thumbnail")

    page.locator(".alarm .title").click()
    original = page.get_by_alt_text("Original")
    buttons = page.locator(".media-strip button")
    expect(buttons).to_have_count(9)
    expect(original).to_have_js_property("naturalWidth", 180)
    buttons.first.click()
    expect(original).to_have_js_property("naturalWidth", 100)
    ship.tell("updated", "fire", "critical", smoke, spread=True)
    attach_image(ship, smoke, picture(size=(200, 20)))
    ship.send()
    expect(original).to_have_js_property("naturalWidth", 200)  # a new alarm replaces the image that was selected

    page.get_by_role("link", name="Aurora").click()
    for width in (60, 80):
        jpeg = dated(picture(size=(width, 40)), utc_text(now_us()))
        Mark(ship.database, ship.origin, f"{GLIMPSE}deck").save(jpeg)
        ship.send()
        refresh_page(page)
        expect(page.locator(".camera img")).to_have_js_property("naturalWidth", width)


def test_false_alarm_count_follows_verdicts_and_escalation(fleet, page):
    smoke = fleet.ship.tell("opened", "smoke", "warning")
    fleet.ship.send()
    open_page(page, fleet.operator, "trends")
    false_count = page.locator(".tile", has_text="closed as false").locator("b")
    expect(false_count).to_have_text("0")
    fleet.operator.act(smoke, "close", verdict="false").raise_for_status()
    expect(false_count).to_have_text("1")
    fleet.ship.tell("updated", "fire", "critical", smoke, escalated_from="smoke")
    fleet.ship.send()
    expect(false_count).to_have_text("0")
    expect(page.locator(".tile", has_text="without a verdict").locator("b")).to_have_text("1")


def test_training_set_includes_image_from_ship_whose_clock_is_ahead(fleet, page, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tests.fleet.support.now_us", lambda: now_us() + 5 * MINUTE_US)
        flame = Detection(label="fire", confidence=0.8, xyxy=[10, 10, 30, 30])
        fire = fleet.ship.tell("opened", "fire", "critical", targets=[flame], width=64, height=48)
        attach_image(fleet.ship, fire, picture(size=(64, 48)))
    fleet.ship.send()
    fleet.operator.act(fire, "close", verdict="false").raise_for_status()
    open_page(page, fleet.operator, "trends")
    with zipfile.ZipFile(download_file(page, "Download training set", tmp_path / "set.zip")) as archive:
        (annotations_name,) = [name for name in archive.namelist() if name.endswith(".json")]
        coco = orjson.loads(archive.read(annotations_name))
    assert [(image["width"], image["height"]) for image in coco["images"]] == [(64, 48)]
    assert coco["annotations"] == []


def test_outage_is_scheduled_extended_and_shown(fleet, page):
    start = datetime.now(UTC) + timedelta(days=1)
    start_text, end_text, later_text = (f"{start + timedelta(hours=hours):%Y-%m-%d %H:%M}" for hours in (0, 6, 30))
    fleet.ship.send()
    open_page(page, fleet.operator, f"ship?id={fleet.ship.site}")
    click_button(page, "Declare an outage")
    page.get_by_label("From, UTC").fill(start_text.replace(" ", "T"))
    page.get_by_label("Until, UTC").fill(end_text.replace(" ", "T"))
    page.get_by_label("Why").fill(MARKUP)
    click_button(page, "Declare")
    attribution = f"UTC, declared by {fleet.operator.name}: {MARKUP}"
    expect(page.get_by_text(f"Link outage from {start_text} until {end_text} {attribution}")).to_be_visible()
    assert fleet.operator.api(f"sites/{fleet.ship.site}")["state"] == "reporting"

    click_button(page, "Change the outage")
    page.get_by_label("From, UTC").fill("")
    page.get_by_label("Until, UTC").fill(later_text.replace(" ", "T"))
    click_button(page, "Save")
    expect(page.get_by_role("button", name="End the outage")).to_be_visible()
    page.get_by_role("link", name="Fleet").click()
    expect(page.locator(".ships .outage")).to_have_text(f"Link outage until {later_text} {attribution}")
    page.locator(".ships").get_by_role("link", name="Aurora").click()
    click_button(page, "End the outage")
    expect(page.get_by_role("button", name="Declare an outage")).to_be_visible()
    expect(page.get_by_text("Link outage")).to_have_count(0)
