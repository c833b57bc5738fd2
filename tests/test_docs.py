"""The manual's examples run, and its links lead somewhere. Blocks marked `sh` or `text` are not run."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from kinemap import app
from kinemap.core.settings import Settings
from tests.processes import ROOT, environment
from tests.stack.compose import program

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
INTERPRETERS = {"bash": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def examples(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples_run_in_order(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    variables = environment({"KINEMAP_HOME": tmp_path / "home"})
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    with ExitStack() as cleanup:
        if page.stem != "README":  # one worker for the page is quicker than one a command
            server = app.serve(Settings(home=tmp_path / "home", drain_seconds=1), [], "127.0.0.1:0")
            cleanup.callback(server.stop)
            variables["KINEMAP_SERVER"] = server.address
        for language, code in examples(page):
            done = subprocess.run(
                [*INTERPRETERS[language], code], cwd=tmp_path, env=variables, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.stack
def test_the_readmes_grpcurl_example_runs(server, client):
    client.align(ROOT / "examples/states.csv", ROOT / "examples/actions.csv", name="tickets")
    (example,) = re.findall(r"^grpcurl (.*?)\n```", PAGES[0].read_text(), re.MULTILINE | re.DOTALL)
    arguments = shlex.split(example.replace("\\\n", "").replace("127.0.0.1:50051", server.address))
    reply = json.loads(subprocess.check_output([program("grpcurl"), *arguments]))
    assert reply["answers"][0]["links"][0]["law"] == "close"
