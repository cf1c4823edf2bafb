"""In Chromium: hot work and shore's acknowledgements in the console aboard, and hot work as shore displays it."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from keelwatch.console import accounts
from keelwatch.console.aboard import serving
from keelwatch.core.clock import now_us, utc_text
from keelwatch.shore.access import Principal
from keelwatch.watch.console import desk_of
from keelwatch.watch.settings import read_site
from stack.servers import HOST, free_port
from tests.console.browser_support import click_button, open_page, save_screenshot
from tests.console.support import MARKUP, Visitor
from tests.fleet.support import ADMIN
from tests.support import keelwatch

ZONE = {"polygon": [[0, 0], [0.5, 0], [0.5, 0.5]]}


@pytest.fixture
def desk_aboard(tmp_path):
    """The console of a site with two cameras in one space, served without its watch."""
    zones = dict.fromkeys(("workshop", "purifier", "boiler"), ZONE)
    cameras = {
        "port": {"folder": "port", "space": "engine room", "zones": zones},
        "starboard": {"folder": "starboard", "space": "engine room"},
    }
    site = {"name": "Aurora", "cameras": cameras, "console": {"listen": f"{HOST}:{free_port()}"}}
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    desk = desk_of(read_site(tmp_path / "site.yaml"))
    with serving(lambda: desk, print):
        yield desk
    desk.database.close()


def create_client(desk, name, role):
    client = Visitor(desk.url)
    client.accept(accounts.create(desk, ADMIN, Principal(name, role))).raise_for_status()
    return client


def open_dialog(page, target, reason):
    click_button(page, "Hot work")
    page.get_by_label("Where").select_option(label=target)
    page.get_by_label("Why").fill(reason)


def test_suppressions_are_ordered_listed_and_ended(desk_aboard, open_context, tmp_path):
    chief = create_client(desk_aboard, "chief", "operator")
    page = open_context(viewport={"width": 390, "height": 800}, has_touch=True, timezone_id="Asia/Singapore").new_page()
    open_page(page, chief)
    items = page.locator(".suppressions li")

    open_dialog(page, "Camera port", MARKUP)
    click_button(page, "Suppress")
    expect(page.locator("dialog .problem")).to_have_text("Select at least one zone.")
    page.get_by_label("workshop").check()
    page.get_by_label("purifier").check()
    page.locator("[name=for_s]").select_option(label="2 hours")
    save_screenshot(page, "hot-work-dialog")
    click_button(page, "Suppress")
    expect(items).to_have_count(1)

    open_dialog(page, "Space engine room: port, starboard", "drill")
    page.get_by_label("From, UTC").fill("2020-01-01T00:00")
    click_button(page, "Suppress")
    expect(page.locator("dialog .problem")).to_contain_text("starts now or within 7 days")
    start = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(days=1)
    page.get_by_label("From, UTC").fill(f"{start:%Y-%m-%dT%H:%M}")
    click_button(page, "Suppress")
    expect(items).to_have_count(2)

    options = ("--camera", "starboard", "--for", "30m", "--by", "Bosun", "--reason", "permit 8")
    assert keelwatch("suppress", tmp_path / "site.yaml", *options).status == 0
    end = start + timedelta(hours=1)
    expect(items).to_have_text(
        [
            re.compile(
                rf"^Alarms offport \(workshop, purifier\)Until .* 2 h from nowchief: {re.escape(MARKUP)}End now"
            ),
            re.compile(r"^Alarms offstarboard \(whole camera\)Until .* 30 min from nowBosun: permit 8End now"),
            f"ScheduledAll of engine room (port, starboard)From {start:%F %R} until {end:%F %R} UTCchief: drillCancel",
        ]
    )
    save_screenshot(page, "hot-work-list")
    click_button(items.first, "End now")
    expect(items).to_have_count(2)
    assert [item["reason"] for item in chief.api("suppressions")["suppressions"]] == ["permit 8", "drill"]
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_text("chief ended a suppression")).to_be_visible()
    expect(page.get_by_text("chief suppressed alarms in port (workshop, purifier) until")).to_be_visible()


def test_only_an_operator_can_suppress(desk_aboard):
    request = {"camera": "port", "for_s": 60, "reason": "permit 7"}
    operator = create_client(desk_aboard, "chief", "operator")
    operator.post("/api/v1/suppressions", json=request).raise_for_status()
    (suppression,) = operator.api("suppressions")["suppressions"]
    end_url = f"/api/v1/suppressions/{suppression['id']}"
    stranger = Visitor(desk_aboard.url)
    assert stranger.get("/api/v1/suppressions").status_code == 401
    for client, expected_status in ((stranger, 401), (create_client(desk_aboard, "surveyor", "auditor"), 403)):
        assert client.post("/api/v1/suppressions", json=request).status_code == expected_status
        assert client.delete(end_url).status_code == expected_status
    assert [operator.delete(end_url).status_code for _ in range(2)] == [204, 404]


def test_acknowledgement_ashore_leaves_alarm_unanswered_aboard(desk_aboard, page):
    journal = desk_aboard.journal
    with journal.transaction() as connection:
        fire = journal.open_fault(connection, journal.origin, "fire", "critical")
        journal.write(connection, "action", {"action": "acknowledge", "by": "kim", "order": "signed note"}, fire)
    open_page(page, create_client(desk_aboard, "chief", "operator"))
    expect(page.locator(".alarm.new .tools")).to_have_text(re.compile(r"^Acknowledge.*Seen ashore$"))
    page.locator(".alarm .title").click()
    expect(page.locator(".case")).to_contain_text(re.compile(r"Unanswered.*Seen ashore by kim"))


def test_shore_shows_suppressions_and_cannot_change_them(fleet, page):
    until = utc_text(now_us() + 3600 * 10**6)
    permit = {"id": "a", "camera": "deck", "starts_at": utc_text(now_us()), "until": until, "active": True}
    permit |= {"by": "chief", "reason": "permit 7"}
    released_format = {"camera": "deck", "zone": "crane", "until": until}
    fleet.ship.situate(suppressions=[permit | {"zone": "hatch"}, permit | {"zone": "winch"}, released_format])
    fleet.ship.send()
    open_page(page, fleet.operator, f"ship?id={fleet.ship.site}")
    expect(page.locator(".suppressions b")).to_have_text(["deck (hatch, winch)", "deck (crane)"])
    expect(page.locator(".suppressions small")).to_have_text(["chief: permit 7"])
    expect(page.locator(".case .chip")).to_have_text("Alarms suppressed")
    expect(page.get_by_role("button", name=re.compile("Hot work|End now"))).to_have_count(0)
    request = {"camera": "deck", "for_s": 60, "reason": "permit 8"}
    assert fleet.operator.post("/api/v1/suppressions", json=request).status_code == 404
