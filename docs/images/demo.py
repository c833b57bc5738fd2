"""Makes demo.png from the report on `kinemap demo`.

From the repository's root, with Chromium on the PATH: .venv/bin/python -m docs.images.demo
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.report.browser import Viewer, chromium

PICTURE = Path(__file__).with_name("demo.png")
MOST_BYTES = 150_000
LAW = "close"
TWO_FIGURES = """
    #trust, h2, h3, section > p, section > .scroll, #dictionary, .small-figures, .downloads, #machine .controls
        { display: none }
    main { padding: 1px }
    #machine { margin-bottom: 12px }
    .plot, #chosen { height: 370px }
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = Path(folder, "demo.html")
        environment = {**os.environ, "KINEMAP_HOME": folder, "KINEMAP_SERVER": ""}
        for arguments in ["demo", "--json"], ["report", "demo", "--out", str(page)]:
            subprocess.run([Path(sys.executable).with_name("kinemap"), *arguments], env=environment, check=True)
        report = Viewer(browser, page)
        report.page.add_style_tag(content=TWO_FIGURES)
        report.page.evaluate("Plotly.Plots.resize(document.querySelector('#space-after .plot')).then(() => {})")
        report.page.fill("#token", f"{LAW} (law)")
        report.page.locator("#token").blur()
        report.settle()
        report.page.locator("main").screenshot(path=PICTURE)
    if PICTURE.stat().st_size > MOST_BYTES:
        sys.exit(f"{PICTURE} is over {MOST_BYTES:,} bytes; show less of the page")


if __name__ == "__main__":
    main()
