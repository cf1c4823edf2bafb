"""In Chromium: an action applies only to what the operator was shown."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.console.browser_support import click_button, open_page, save_screenshot

FREEZE_TIME = "() => { const time = performance.now(); performance.now = () => time; }"
"""Keeps the page at the instant of its next change, however slow the machine is."""
UNFREEZE_TIME = "() => { delete performance.now; }"


def escalate_to_fire(ship, incident_id, sensor="deck"):
    ship.tell("updated", "fire", "critical", incident_id, sensor=sensor, escalated_from="smoke")
    ship.send()


def get_centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_click_never_acknowledges_alarm_that_moved_under_pointer(fleet, page):
    older_fire = fleet.ship.tell("opened", "fire", "critical", sensor="older")
    newer_fire = fleet.ship.tell("opened", "fire", "critical", sensor="newer")
    fleet.ship.send()
    open_page(page, fleet.operator)
    top_card = page.locator(".alarm").first
    top_button = top_card.get_by_role("button", name="Acknowledge")
    expect(top_button).to_be_enabled()
    pointer = get_centre(top_button)

    page.mouse.click(*pointer)
    expect(top_card).to_contain_text("older")
    expect(top_button).to_be_enabled()
    assert get_centre(top_button) == pointer
    page.mouse.down(click_count=2)  # the second half of a double click, however late it comes
    page.mouse.up(click_count=2)

    page.evaluate(FREEZE_TIME)
    unseen_fire = fleet.ship.tell("opened", "fire", "critical", sensor="unseen")
    fleet.ship.send()
    expect(top_card).to_contain_text("unseen")
    page.mouse.click(*pointer)
    expect(page.locator(".message")).to_contain_text("Nothing was done")
    page.keyboard.press("a")
    assert fleet.get_states(newer_fire, older_fire, unseen_fire) == ["acknowledged", "new", "new"]

    page.evaluate(UNFREEZE_TIME)
    top_button.click()
    expect(top_card).to_contain_text("older")
    assert fleet.get_states(older_fire, unseen_fire) == ["new", "acknowledged"]


def test_selection_does_not_survive_a_new_revision(fleet, page):
    first_smoke = fleet.ship.tell("opened", "smoke", "warning", sensor="first")
    second_smoke = fleet.ship.tell("opened", "smoke", "warning", sensor="second")
    fleet.ship.send()
    open_page(page, fleet.operator, "incidents?state=new")
    first_row = page.get_by_role("row").filter(has_text="first")
    first_row.get_by_role("checkbox").check()
    click_button(page, "Acknowledge")
    expect(first_row).to_have_count(0)
    escalate_to_fire(fleet.ship, first_smoke, "first")
    expect(first_row).to_contain_text("Fire")
    expect(first_row.get_by_role("checkbox")).not_to_be_checked()

    page.get_by_role("row").filter(has_text="second").get_by_role("checkbox").check()
    page.keyboard.press("j")  # the keys work while a checkbox has the focus
    expect(first_row.get_by_role("link")).to_be_focused()
    first_row.get_by_role("checkbox").focus()
    page.keyboard.press("f")
    expect(page.locator("dialog .targets li")).to_have_text([re.compile(r"^Smoke · Aurora.*second")])
    click_button(page, "Close the incident")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert fleet.get_states(first_smoke, second_smoke) == ["new", "closed"]


@pytest.mark.parametrize(
    ("opening_button", "submit_button", "change"),
    [("False alarm", "Close the incident", "fire"), ("Shelve", "Shelve", "colleague")],
)
def test_dialog_is_refused_and_shows_what_changed(fleet, world, page, opening_button, submit_button, change):
    smoke = fleet.ship.tell("opened", "smoke", "warning")
    fleet.ship.send()
    open_page(page, fleet.operator, f"incident?id={quote(smoke, safe='')}")
    click_button(page, opening_button)
    dialog = page.locator("dialog[open]")
    dialog.get_by_role("textbox").fill("steam from the galley")
    if change == "fire":
        escalate_to_fire(fleet.ship, smoke)
        expect(page.locator("h1")).to_contain_text("Fire")
    else:
        world.admin.act(smoke, "close", verdict="real").raise_for_status()
        expect(page.locator(".case")).to_contain_text("Closed: real")
    click_button(dialog, submit_button)

    expect(dialog.get_by_role("heading")).to_have_text("Nothing was done")
    save_screenshot(page, f"conflict-{change}")
    incident = fleet.get_incident(smoke)
    if change == "fire":
        expect(dialog).to_contain_text(re.compile(r"Fire · Aurora.*Critical.*Unanswered.*kind changed"))
        assert (incident["state"], incident["verdict"]) == ("new", None)
        click_button(dialog, "Close")
        click_button(page, opening_button)
        expect(dialog.get_by_role("textbox")).to_have_value("steam from the galley")
    else:
        expect(dialog).to_contain_text(re.compile(f"Closed: real.*{world.admin.name}", re.IGNORECASE))
        assert (incident["state"], incident["verdict"]) == ("closed", "real")


def test_select_all_leaves_closed_incidents_alone(fleet, page):
    real_fire = fleet.ship.tell("opened", "fire", "critical")
    smoke = fleet.ship.tell("opened", "smoke", "warning", sensor="galley")
    fleet.ship.send()
    fleet.operator.act(real_fire, "close", verdict="real").raise_for_status()
    open_page(page, fleet.operator, "incidents")
    click_button(page, "Select all")
    expect(page.get_by_role("heading", name="1 selected")).to_be_visible()
    click_button(page, "Select none")
    expect(page.get_by_role("checkbox")).not_to_be_checked()
    click_button(page, "Select all")
    click_button(page, "False alarm")
    click_button(page, "Close the incident")
    expect(page.get_by_role("checkbox")).to_have_count(0)
    assert [fleet.get_incident(incident_id)["verdict"] for incident_id in (real_fire, smoke)] == ["real", "false"]

    page.get_by_label("Verdict").select_option("false")
    click_button(page, "Search")
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"Smoke.*Closed: false alarm")])


def test_group_neither_hides_nor_acknowledges_a_fire(fleet, page):
    hold_fire = fleet.ship.tell("opened", "hold_fire", "critical", sensor="bay")
    contacts = [fleet.ship.tell("opened", "contact", "critical", flags=["closing"]) for _ in range(3)]
    fleet.ship.send()
    open_page(page, fleet.operator)
    expect(page.locator(".alarm .title", has_text="Fire in the hold")).to_be_visible()
    expect(page.locator(".alarm")).to_have_count(4)

    contacts.append(fleet.ship.tell("opened", "contact", "critical", flags=["closing"]))
    fleet.ship.send()
    expect(page.locator(".alarm")).to_have_count(2)
    late_contacts = []

    def report_contact_before_request(route):
        late_contacts.append(fleet.ship.tell("opened", "contact", "critical", flags=["closing"]))
        fleet.ship.send()
        route.continue_()

    page.route("**/actions", report_contact_before_request)
    click_button(page, "Acknowledge all 4")
    expect(page.locator(".alarm.flood")).to_contain_text("Acknowledged")
    assert fleet.get_states(*contacts) == ["acknowledged"] * 4
    assert fleet.get_states(hold_fire, *late_contacts) == ["new", "new"]
