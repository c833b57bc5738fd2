import os

import pytest

from kinemap.report.write import write_report
from tests.report import awkward
from tests.report.browser import CHROMIUM, Viewer, chromium


@pytest.fixture(scope="session")
def alignment(client):
    return client.align(awkward.state_log(), awkward.law_log(), method="matching", name="report <b>&")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        refuse = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        refuse("no Chromium on the PATH; tests/report/install.sh installs it")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def view(browser, client, tmp_path_factory):
    """Opens the report on a run."""

    def opened(run, device=None, **options):
        write_report(client, run, path := tmp_path_factory.mktemp("report") / "report.html", **options)
        return Viewer(browser, path, **(device or {}))

    return opened
