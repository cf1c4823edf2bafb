"""The console in Chromium. KEELWATCH_SCREENSHOTS names a folder in which to keep a picture of every page."""

import json
import os
import re
import threading
import zipfile
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from keelwatch.console import rates
from keelwatch.ingest.reel import Piece, Reel
from stack.cameras import Footage, WebhookReceiver
from stack.servers import HOST, free_port, wait_until
from tests.console.browser_support import COUNT_NOTES, click_button, download_file
from tests.console.support import FORMULA, MARKUP, PASSWORD, Vessel, Visitor
from tests.support import exported_records, keelwatch, records_in, seascape

SET_THEME = """async (theme) => {
    document.documentElement.dataset.theme = theme;
    (await import("/static/api.js")).app.draw();
    await new Promise(requestAnimationFrame);
}"""
LOST_SERVER_NOTES = [392, 330, 262]


def sign_in(page, office, person):
    page.goto(office.url)
    page.get_by_label("Name").fill(person.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator(".bar")).to_be_visible()


def test_an_alarm_from_its_arrival_to_its_verified_bundle(world, page, tmp_path):
    ship = Vessel(tmp_path / "ship", world.office, name=MARKUP, fleet="journey")
    ship.situate()
    ship.send()
    page.add_init_script(COUNT_NOTES)
    sign_in(page, world.office, operator := world.office.person("operator", "journey"))
    expect(page.get_by_text("No alarm needs anyone")).to_be_visible()
    assert page.evaluate("window.unreloaded = true, window.notes") == []

    fire = ship.fire()
    ship.send()
    expect(page.locator(".alarm.critical .where b")).to_have_text(MARKUP)
    expect(page.locator(".mark.urgent")).to_contain_text(MARKUP)
    expect(page).to_have_title(re.compile(r"^\(1 critical\)"))
    wait_until(lambda: page.evaluate("window.notes"), "the sound")

    page.locator(".alarm .title").click()
    expect(page.locator(".box")).to_have_text("fire 82%")
    expect(page.get_by_text("The proof verifies")).to_be_visible()
    expect(page.get_by_alt_text("Dehazed")).to_have_js_property("naturalWidth", 960)
    wait_until(lambda: page.locator("video").evaluate("clip => clip.currentTime > 0.6 && clip.videoWidth"), "the clip")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".case")).to_contain_text("Acknowledged")
    page.get_by_label("Comment").fill(FORMULA)
    page.keyboard.press("Enter")
    expect(page.locator("blockquote")).to_have_text(FORMULA)
    page.get_by_role("button", name="Close as real").click()
    page.get_by_role("button", name="Close the incident").click()
    expect(page.locator(".case")).to_contain_text("Closed: real")
    bundle = download_file(page, "Download bundle", tmp_path / "bundle.zip")
    page.emulate_media(media="print")
    expect(page.get_by_text(f"Incident {fire}")).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)
    page.emulate_media(media="screen")
    page.get_by_role("link", name="Audit").click()
    trust = download_file(page, "Trust file", tmp_path / "trust.yaml")
    page.get_by_role("button", name="Verify").click()
    expect(page.locator(".finding .chip")).to_have_text("Verified")
    assert page.evaluate("window.unreloaded")

    result = keelwatch("log", "verify", bundle, "--trust", trust, "--json")
    assert result.status == 3, result.err  # genuine, and a part of each log
    verdicts = {line["origin"]: (line["records"], line["pictures"], line["faults"]) for line in result.lines()}
    assert verdicts == {ship.origin: (3, 2, []), world.office.desk.journal.origin: (3, 0, [])}
    zipfile.ZipFile(bundle).extractall(tmp_path / "opened")
    deeds = [r["body"] for r in records_in(tmp_path / "opened") if r["kind"] == "action" and r["incident"] == fire]
    assert [(d["action"], d["by"]) for d in deeds] == [(a, operator.name) for a in ("acknowledge", "comment", "close")]


def test_every_page_in_both_themes_and_on_a_tablet(world, page, harbour, tmp_path):
    office, folder = world.office, Path(os.environ.get("KEELWATCH_SCREENSHOTS", tmp_path))
    rates.count_watching(office.desk.database)

    def look(name):
        for theme, width in (("day", 1440), ("night", 768), ("night", 1440)):
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate(SET_THEME, theme)
            wait_until(
                lambda: page.evaluate("[...document.images].every(i => i.naturalWidth || i.loading == 'lazy')"), name
            )
            page.screenshot(path=folder / f"{name}-{theme}-{width}.png", full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert not page.locator("img[src=x], main script").count(), name

    page.goto(office.url)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    look("sign-in")
    sign_in(page, office, world.admin)
    page.keyboard.press("3")
    page.get_by_label("GeoTIFF").set_input_files(harbour)
    page.get_by_role("button", name="Find ships").click()
    expect(page.locator(".mark").first).to_be_visible(timeout=180_000)
    expect(page.get_by_role("cell", name=re.compile(r"37°4\d\.\d′N 122°[12]\d\.\d′W")).first).to_be_visible()
    look("satellite")
    for name, address, sign in (
        ("fleet", f"{office.url}/#/", MARKUP),
        ("fire", office.page(world.fire), "The proof verifies"),
        ("hold", office.page(world.hold), "which no imager sees"),
        ("ship", f"{office.url}/#/ship?id=polaris", "When each sensor was watching"),
        ("incidents", f"{office.url}/#/incidents", "Closed: false alarm"),
        ("trends", f"{office.url}/#/trends", MARKUP),
        ("audit", f"{office.url}/#/audit?site=polaris", "evidence.stored"),
        ("admin", f"{office.url}/#/admin", "API tokens"),
    ):
        page.goto(address)
        expect(page.locator("main").get_by_text(sign).locator("visible=true").first).to_be_visible()
        look(name)


@pytest.mark.parametrize("codec", ["h264-b", "hevc"])
def test_a_clip_cut_from_an_rtsp_stream_plays(world, page, tmp_path, codec):
    reel, stream = Reel(), Footage((seascape(n / 5) for n in range(15)), 5, codec)
    reel.codec = stream.codec
    for packet in stream.packets:
        reel.add(Piece(packet.pts * 200_000, packet.is_keyframe, bytes(packet)))
    ship = Vessel(tmp_path, world.office, fleet="clips")
    smoke = ship.tell("opened", "smoke", "info")
    clip = ship.keep(reel.clip(1, (640, 360))[0])
    ship.append([ship.event("evidence.stored", {"media": "clip"}, incident=smoke, evidence=[clip])])
    ship.send()
    sign_in(page, world.office, world.admin)
    page.goto(world.office.page(smoke))
    playing = "clip => clip.currentTime > 0.6 && clip.videoWidth == 640"
    wait_until(lambda: page.locator("video").evaluate(playing), "the clip", 60)


def test_the_keyboard_alone_answers_a_flood(world, page, tmp_path):
    ship = Vessel(tmp_path, world.office, fleet="keys")
    fire = ship.tell("opened", "fire", "critical")
    for n in range(8):
        ship.tell("opened", "sensor_fault", "warning", sensor=f"camera {n}")
    ship.send()
    sign_in(page, world.office, operator := world.office.person("operator", "keys"))
    expect(page.locator(".alarm")).to_have_count(2)
    expect(page.locator(".alarm.flood")).to_contain_text("7 more")
    expect(page.get_by_role("button", name="Acknowledge all 8")).to_be_enabled()
    for key in "ajja":  # the first finds no alarm in focus, and does nothing
        page.keyboard.press(key)
    expect(page.locator(".alarm.flood")).to_contain_text("Acknowledged")
    assert [one["id"] for one in operator.api("incidents", state="new")["incidents"]] == [fire]
    page.keyboard.press("n")
    expect(page.locator(".case")).to_contain_text("Unanswered")
    expect(page.get_by_role("button", name="Shelve")).to_be_enabled()
    page.keyboard.press("s")
    page.get_by_label("Why").press("Enter")
    expect(page.locator(".case")).to_contain_text("Shelved until")
    until = datetime.fromisoformat(operator.api("incident", id=fire)["incident"]["shelved_until"])
    assert (until - datetime.now(UTC)).total_seconds() == pytest.approx(3600, abs=120)
    expect(page.locator("dialog")).to_have_count(0)
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "night")


def test_an_administrator_adds_a_person_and_a_ship(world, page):
    sign_in(page, world.office, world.office.person("admin", "new"))
    page.get_by_role("link", name="Admin").click()
    page.get_by_role("button", name="Add a person").click()
    page.get_by_label("Name").fill("(nobody)")
    page.keyboard.press("Enter")
    expect(page.locator("dialog .problem")).to_contain_text("A name is")
    page.get_by_label("Name").fill("Relief")
    page.keyboard.press("Enter")
    (relief := Visitor(world.office.url)).accept(page.get_by_role("textbox", name="Their link").input_value())
    assert relief.api("me").items() >= {"name": "relief", "role": "operator", "fleets": ["new"]}.items()
    expect(page.locator("dialog")).to_have_count(1)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Invite a ship").click()
    page.get_by_label("Short id").fill("Vega")
    page.get_by_label("Name").fill("MV Vega")
    page.keyboard.press("Enter")
    expect(page.get_by_role("textbox", name="Her invitation")).not_to_be_empty()
    assert [(one["id"], one["name"], one["state"]) for one in relief.api("fleet")] == [("vega", "MV Vega", "invited")]


def test_stale_data_and_a_lost_server_look_it(new_office, page, tmp_path):
    office = new_office(console={"stale_s": 4})
    ship, operator = Vessel(tmp_path / "ship", office), office.person()
    page.add_init_script(COUNT_NOTES)
    ship.situate(at="2020-01-01T00:00:00Z")
    with ship.sending(situation_every_s=0.1):
        sign_in(page, office, operator)
        expect(page.locator("tr.stale")).to_contain_text("Watch has stopped reporting")  # though the link is up

        def report_and_check_quiet():
            ship.situate()
            return page.get_by_text("All quiet").is_visible()

        wait_until(report_and_check_quiet, "a current situation")
    expect(page.locator("tr.stale")).to_contain_text("Not heard from")
    expect(page.locator(".mark.stale")).to_be_visible()
    click_button(page, "Silence for ten minutes")
    expect(page.get_by_role("button", name="Silenced")).to_be_visible()
    office.stop()
    page.evaluate("import('/static/api.js').then(({ app }) => (app.heardAt -= 20_000))")  # skips the tone's delay
    expect(page.locator(".lost")).to_contain_text("No connection to the server")
    wait_until(lambda: page.evaluate("window.notes")[:3] == LOST_SERVER_NOTES, "the lost-server tone")
    expect(page.locator("main.outdated")).not_to_contain_text("No alarm needs anyone")
    office.start()
    expect(page.locator(".lost")).to_have_count(0)
    office.program("admin").delete("/api/v1/accounts", params={"name": operator.name}).raise_for_status()
    expect(page.get_by_text("No alarms are shown until you sign in again")).to_be_visible()


def test_many_tabs_stay_live_after_the_first_is_closed(world, page, tmp_path):
    sign_in(page, world.office, world.office.person("auditor", "tabs"))
    for _ in range(6):  # with the first, more than a browser has connections for
        (last := page.context.new_page()).goto(f"{world.office.url}/#/incidents")
        expect(last.get_by_text("No incident matches")).to_be_visible()
    with last.expect_request("**/events"):
        for tab in page.context.pages[:-1]:
            tab.close()
    ship = Vessel(tmp_path, world.office, fleet="tabs")
    ship.tell("opened", "smoke", "warning")
    ship.send()
    last.get_by_role("link", name="Smoke").click()
    expect(last.locator(".case")).to_contain_text("Unanswered")
    expect(last.get_by_role("button", name="Acknowledge")).to_have_count(0)


def test_another_site_s_page_can_neither_act_nor_look(world, browser):
    """It is on another port of the same host, so the browser does send it our cookie."""

    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    server, page = ThreadingHTTPServer((HOST, 0), Blank), browser.new_page()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sign_in(page, world.office, world.admin)
    before = world.admin.api("incident", id=world.fire)["records"]
    page.goto(f"http://{HOST}:{server.server_port}")
    outcomes = page.evaluate(
        """async ([api, id]) => {
            const body = JSON.stringify({ incidents: [id], action: "close", verdict: "false" });
            const post = { method: "POST", credentials: "include", body };
            await fetch(`${api}/actions`, { ...post, mode: "no-cors" }).catch(() => {});
            const picture = Object.assign(new Image(), { src: `${api}/sites/polaris/camera.jpg?camera=deck` });
            const headers = { "x-keelwatch": "1", "content-type": "application/json" };
            const marked = fetch(`${api}/actions`, { ...post, headers });
            const read = fetch(`${api}/fleet`, { credentials: "include" });
            const results = await Promise.allSettled([marked, read, picture.decode()]);
            return results.map((result) => result.status);
        }""",
        [f"{world.office.url}/api/v1", world.fire],
    )
    with page.expect_response("**/sign-out") as posted:
        page.set_content(f'<form method="post" action="{world.office.url}/auth/sign-out"><button>Go</button></form>')
        page.get_by_role("button").click()
    assert (outcomes, posted.value.status) == (["rejected"] * 3, 403)
    assert world.admin.api("incident", id=world.fire)["records"] == before
    page.close()
    server.shutdown()


def test_the_console_aboard(command, page, tmp_path, fire_clip):
    (tmp_path / "inbox").mkdir()
    hook, console = WebhookReceiver(), {"listen": f"{HOST}:{free_port()}", "escalation": {"critical_s": 1, "times": 1}}
    site = {"name": "Aurora", "cameras": {"deck": {"folder": "inbox"}}, "console": console}
    site["alerts"] = {"master": {"webhook": {"url": hook.url}, "escalated_only": True}}
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    process, log = command("run", "site.yaml")
    wait_until(lambda: "key=" in log.read_text() or process.poll(), "the link")
    page.goto(re.search(r"http\S+", log.read_text())[0])
    for label, text in (("Name", "Master"), ("Password", PASSWORD), ("The same again", PASSWORD)):
        page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Aurora")).to_be_visible()
    (tmp_path / "inbox/fire.mp4").write_bytes(fire_clip.read_bytes())
    page.locator(".alarm.critical .title").click(timeout=180_000)
    expect(page.locator(".box[data-label=fire]").first).to_be_visible()
    wait_until(lambda: hook.received, "the escalation")
    assert {(alert["type"], alert["site"]) for alert in hook.alerts()} == {("incident.escalated", "Aurora")}
    hook.close()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("master acknowledged it")).to_be_visible()
    expect(page.get_by_text("The proof verifies")).to_be_visible()
    page.get_by_role("link", name="Ship").click()
    click_button(page, "Hot work")
    page.get_by_label("Where").select_option(label="Camera deck")
    page.get_by_label("Why").fill("permit 7")
    click_button(page, "Suppress")

    def get_suppressions_in_force():
        situation = page.request.get(f"http://{console['listen']}/api/v1/sites/local").json()["situation"]
        return [(entry["camera"], entry["zone"], entry["by"]) for entry in situation["suppressions"] if entry["active"]]

    wait_until(lambda: get_suppressions_in_force() == [("deck", None, "master")], "the watch to apply the suppression")
    click_button(page, "End now")
    wait_until(lambda: not get_suppressions_in_force(), "the watch to end the suppression")
    process.terminate()
    assert process.wait(120) == 0, log.read_text()
    records = exported_records(tmp_path / "store", tmp_path / "bundle")
    actions = [(record["body"]["action"], record["body"]["by"]) for record in records if record["kind"] == "action"]
    assert actions[-3:] == [("acknowledge", "master"), ("suppress", "master"), ("resume", "master")]
    assert "master: admin" in keelwatch("account", "list", "--site-file", tmp_path / "site.yaml").out
