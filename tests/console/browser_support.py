"""Helpers for tests that drive the console in Chromium."""

import os
from pathlib import Path

from playwright.sync_api import expect

COUNT_NOTES = """
    window.notes = [];
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (when) {
        window.notes.push(this.frequency.value);
        start.call(this, when);
    };
"""


def open_page(page, client, route=""):
    """Open `#/route` of the console of `client`, signed in with its session cookie."""
    url = str(client.base_url)
    page.context.add_cookies([{"name": name, "value": value, "url": url} for name, value in client.cookies.items()])
    page.goto(f"{url}/#/{route}")
    expect(page.locator(".bar")).to_be_visible()


def refresh_page(page):
    """Fetch the page's data now, instead of at its next poll."""
    page.evaluate("import('/static/api.js').then(({ app }) => app.refresh())")


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def download_file(page, button_name, path):
    with page.expect_download() as download:
        click_button(page, button_name)
    download.value.save_as(path)
    return path


def get_table_rows(scope):
    return scope.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def save_screenshot(page, name):
    """Save the viewport if KEELWATCH_SCREENSHOTS names a directory. A full-page capture would end touch emulation."""
    if directory := os.environ.get("KEELWATCH_SCREENSHOTS"):
        page.screenshot(path=Path(directory, f"{name}.png"))
