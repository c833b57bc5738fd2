"""Headless Chromium on a local file, with a record of everything that a report must not do."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

# The shell is the same engine without the browser's own window, which costs two CPU seconds for each page.
CHROMIUM = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 60_000
DESKTOP = {"viewport": {"width": 1240, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE) as browser:
        yield browser


class Viewer:
    """`faults` gathers console messages, errors, dialogs and requests."""

    def __init__(self, browser, path, **device):
        self.faults, self.path = [], path
        self.page = page = browser.new_page(**(DESKTOP | device), offline=True)
        own = path.as_uri(), "data:", "blob:", "about:"
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: self.faults.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: self.faults.append(f"error: {error.stack}"))
        page.on("dialog", lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(own) or self.faults.append(f"request: {sent.url}"))
        page.goto(path.as_uri())
        assert self.faults == []
        self.wait_until_drawn()

    def wait_until_drawn(self):
        self.page.wait_for_selector("main[aria-busy=false]")

    def reset(self):
        """Empties the boxes, and fails if the page has done anything that it must not."""
        for box in self.page.locator("input").all():
            if box.input_value():
                box.fill("")
        self.settle()
        faults, self.faults[:] = list(self.faults), []
        assert faults == []

    def text(self, selector):
        """As it reads, on one line."""
        return " ".join(" ".join(self.page.locator(selector).all_inner_texts()).split())

    def focused(self):
        return self.page.evaluate("[document.activeElement.tagName, document.activeElement.textContent.trim()]")

    def is_in_window(self, selector):
        box, window = self.page.locator(selector).first.bounding_box(), self.page.viewport_size
        return 0 <= box["y"] <= window["height"] - box["height"] and 0 <= box["x"] <= window["width"] - box["width"]

    def texts(self, selector):
        return [text.strip() for text in self.page.locator(selector).all_text_contents()]

    def rows(self, table):
        read = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
        return self.page.locator(f"{table} tbody tr").evaluate_all(read)

    def labels(self, figure):
        return self.texts(f"{figure} .annotation-text")

    def download(self, part, format, name=""):
        with self.page.expect_download() as started:
            self.page.click(f"{part} [data-format={format}]")
        assert started.value.suggested_filename.endswith(name or f"-{part[1:]}.{format}")
        return Path(started.value.path()).read_bytes()

    def settle(self):
        """Waits for plotly, which draws a moment after it is asked to."""
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
