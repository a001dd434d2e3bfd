"""Headless Chromium, for the dashboard and reports."""

import contextlib
import shutil

import pytest
from launch import TIMEOUT

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

READ_TABLE = """id => [...document.getElementById(id).rows]
    .map(row => [...row.cells].map(cell => cell.textContent))"""
COUNT_PIXELS = """([id, red, green, blue]) => {
    const canvas = document.getElementById(id);
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4)
        count += data[i] === red && data[i + 1] === green && data[i + 2] === blue;
    return count;
}"""


@contextlib.contextmanager
def open_page(url):
    """Fails at the end if a script has failed, or the page has asked another server."""
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    home = url.partition("?")[0]
    mishaps = []
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[LOOPBACK_ONLY, "--no-proxy-server"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.set_default_timeout(2000 * TIMEOUT)
        page.on("pageerror", mishaps.append)
        page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(home) or mishaps.append(sent.url))
        page.goto(url)
        page.wait_for_selector("#findings li")
        yield page
        browser.close()
    assert not mishaps


def findings(page, label):
    texts = page.locator("#findings li").all_text_contents()
    return [text.removeprefix(label) for text in texts if text.startswith(label)]


def await_text(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def table(page, name):
    """Its rows, each as a dict by heading."""
    headings, *rows = page.evaluate(READ_TABLE, name)
    return [dict(zip(headings, row, strict=True)) for row in rows]


def pixels(page, canvas, colour):
    return page.evaluate(COUNT_PIXELS, [canvas, *bytes.fromhex(colour.removeprefix("#"))])
