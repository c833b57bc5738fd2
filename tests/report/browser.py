"""Headless Chromium on a local file, with a record of everything that a report must not do."""

import shutil
import time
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
    """`faults` gathers console messages, errors, dialogs and requests.

    Tables, panels and the machine change within the event that asks for it. A plot may be drawn later, so a test
    reaches one only through `plot`, and again after each action.
    """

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
        """Returns to the top with every control as it began. Fails if the page has done anything that it must not."""
        self.page.mouse.move(0, 0)
        self.page.evaluate("""async () => {
            document.activeElement.blur();
            scrollTo(0, 0);
            for (const control of controls) if (control.value !== control.initial) await control.set(control.initial);
        }""")
        faults, self.faults[:] = list(self.faults), []
        assert faults == []

    def text(self, selector):
        """As it reads, on one line. What is hidden is left out."""
        return " ".join(" ".join(self.page.locator(selector).filter(visible=True).all_inner_texts()).split())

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

    def plot(self, figure):
        """Scrolls to a figure's plot and waits until it is up to date."""
        plot = self.page.locator(f"{figure} .plot")
        plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
        self.page.locator(f"{figure} .plot[aria-busy=false]").wait_for()
        return plot

    def labels(self, figure):
        return self.plot(figure).locator(".annotation-text").all_text_contents()

    def back(self):
        """Goes back within the page. Its own listener is older than this one, so it has run on return."""
        self.page.evaluate("""() => new Promise(done => {
            addEventListener("popstate", () => done(), {once: true});
            history.back();
        })""")

    def swipe(self, x, y, right, down):
        """Returns when the page has stopped scrolling. The finger rests before it lifts, so there is no fling."""
        session, start = self.page.context.new_cdp_session(self.page), time.time() - 1
        self.page.evaluate("window.hasScrolled = false; onscrollend = () => (hasScrolled = true); null")
        path = [[{"x": x + right * step / 5, "y": y + down * step / 5}] for step in range(6)]
        touches = [("touchStart", path[0]), *(("touchMove", points) for points in path[1:]), ("touchEnd", [])]
        for i, (kind, points) in enumerate(touches):
            when = start + (0.02 * i if points else 1)
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": when})
        self.page.wait_for_function("() => hasScrolled")

    def download(self, part, format, name=""):
        with self.page.expect_download() as started:
            self.page.click(f"{part} [data-format={format}]")
        assert started.value.suggested_filename.endswith(name or f"-{part[1:]}.{format}")
        return Path(started.value.path()).read_bytes()
