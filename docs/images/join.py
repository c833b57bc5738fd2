"""Makes join.png from the report on the README's example.

From the repository's root, with Chromium on the PATH: .venv/bin/python -m docs.images.join
"""

import sys
import tempfile
from pathlib import Path

from kinemap import Client
from kinemap.report.write import write_report
from tests.report.browser import Viewer, chromium

PICTURE = Path(__file__).with_name("join.png")
MOST_BYTES = 150_000
ONE_CASE_BESIDE_THE_MACHINE = """
    main > section:not(#join, #laws), nav, h2, #join > :not(#relations, #cases), #laws > :not(#machine),
    #relations :is(.shares, h5), #cases > :not(:nth-child(2)), .weighed, #machine > .controls:first-child, .status
        { display: none !important }
    main { display: grid; grid-template-columns: 560px 1fr; gap: 12px; padding: 1px }
    #relations { grid-template-columns: 1fr; gap: 8px }
    #relations .card { padding: 8px 14px }
    #relations .clock { margin: 0 }
    #join { display: grid; grid-template-rows: auto 1fr }
    #cases { margin-top: 8px }
    #laws, #machine { display: grid }
    #machine { grid-template-rows: 1fr auto; align-items: center }
    .panes { padding: 0 }
    .drawing svg { max-height: 640px; min-width: 0 !important }
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Client(folder) as client, chromium() as browser:
        run = client.align("examples/statuses.csv", "examples/audit.csv", "examples/commits.csv", name="tickets")
        write_report(client, run, page := Path(folder, "tickets.html"), cases=True)
        report = Viewer(browser, page, viewport={"width": 1180, "height": 900})
        report.page.add_style_tag(content=ONE_CASE_BESIDE_THE_MACHINE)
        report.page.select_option("#machine [name=arrows]", "20", force=True)
        report.page.locator("main").screenshot(path=PICTURE)
    if PICTURE.stat().st_size > MOST_BYTES:
        sys.exit(f"{PICTURE} is over {MOST_BYTES:,} bytes; show less of the page")


if __name__ == "__main__":
    main()
