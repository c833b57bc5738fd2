"""The manual's examples run as written, and its links lead somewhere.

Blocks marked `bash` or `python` are run. Those marked `sh` need Docker, other tools or minutes: `make test-stack` runs
those that it can, and here their `kinemap` commands are checked against the program's flags, as are those in the prose.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import typer

from kinemap import Client, app
from kinemap.cli import commands, main
from kinemap.core.errors import NotFound
from kinemap.core.settings import Settings
from tests.processes import ROOT, environment
from tests.stack.compose import PATH, free_ports

README, DEPLOYMENT = ROOT / "README.md", ROOT / "docs/deployment.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
# A line that the shell would only split into words.
PLAIN_COMMAND = re.compile(r"""^(kinemap (?:[\w ,./:=@%+-]|'[^'\n]*'|"[^"$`\\\n]*")*(?: #.*)?)\n""", re.MULTILINE)


def blocks(page, languages="bash|python"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def example_alignment(page):
    """The command that aligns the example logs as `tickets`, which several guides share; or ""."""
    found = re.search(r"^kinemap align examples/\S+ examples/\S+ --name tickets$", page.read_text(), re.MULTILINE)
    return found[0] if found else ""


def in_a_shell(code):
    variables = environment({"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:{PATH}"})
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", code], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stderr}"
    return done.stdout


def in_this_process(language, code, but=""):
    """Starting Python is most of a short command, so plain ones skip that."""
    if language == "python":
        exec(compile(code, "<example>", "exec"), {"__name__": "__main__"})
        return
    for i, piece in enumerate([code] if "export KINEMAP" in code else PLAIN_COMMAND.split(code)):
        if i % 2 and piece != but:
            with pytest.raises(SystemExit) as ending:
                main(shlex.split(piece, comments=True)[1:])
            assert ending.value.code == 0, piece
        elif not i % 2 and piece.strip():
            in_a_shell(piece)


class Reused:
    """One server for all the guides, since starting its worker costs more than most examples do."""

    def __init__(self, home, address, client):
        self.home, self.address, self.client = home, address, client
        self.alignments = {}  # the id of the run that each example alignment made

    def clear(self, but):
        """Deletes every run, unless the command `but` made it and it still has its name. Says whether one was kept."""
        kept = False
        for run in list(self.client.list_runs()):
            if run.holds_name and run.id == self.alignments.get(but):
                kept = True
            else:
                with suppress(NotFound):  # it went with an earlier one
                    self.client.delete(run, cascade=True)
        return kept


@pytest.fixture(scope="module")
def reused(tmp_path_factory):
    home = tmp_path_factory.mktemp("guides")
    server = app.serve(Settings(home=home, drain_seconds=1), [], "127.0.0.1:0")
    with Client(server=server.address) as client:
        yield Reused(home, server.address, client)
    server.stop()


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The working folder of a reader, with a home of its own."""
    for folder in "examples", "proto":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KINEMAP_HOME", str(tmp_path / "home"))
    return tmp_path


def test_the_readme_runs_as_on_a_laptop(clone):
    """With no server, so each command that starts a run has a worker of its own."""
    for language, code in blocks(README):
        if language == "bash":
            first, rest = code.split("\n", 1)
            quoted, printed = re.findall(r"^# (.*)", rest, re.MULTILINE), in_a_shell(first)
            assert quoted
            assert [line for line in quoted if line not in printed] == []
            code = rest
        in_this_process(language, code)


# Guides with the same example alignment follow each other, and `alignments`, which replaces it, is the last of them.
GUIDES = sorted((page for page in PAGES if blocks(page) and page not in (README, DEPLOYMENT)), reverse=True)


@pytest.mark.parametrize("page", sorted(GUIDES, key=example_alignment), ids=lambda page: page.stem)
def test_a_guide_runs_in_order(page, reused, clone, monkeypatch):
    monkeypatch.setenv("KINEMAP_SERVER", reused.address)
    aligning = example_alignment(page)
    if not reused.clear(but=aligning) and aligning:
        in_this_process("bash", aligning + "\n")
        reused.alignments[aligning] = reused.client.get_run("tickets").id
    for language, code in blocks(page):
        in_this_process(language, code, but=aligning)


def test_a_backup_made_while_a_server_runs_is_restored(reused, clone, monkeypatch):
    reused.clear(but="")
    reused.client.import_log([["open", "close"]], name="kept")
    monkeypatch.setenv("KINEMAP_HOME", str(reused.home))
    for language, code in blocks(DEPLOYMENT):
        in_this_process(language, code)
    with Client("restored") as restored:
        assert list(restored.log("kept")) == [["open", "close"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_that_are_not_run_exist_with_their_flags(page, kinemap):
    kinemap("--help")  # registers every command
    mentioned = re.findall(r"`kinemap ([^`]+)`", page.read_text())
    mentioned += re.findall(r"(?<![\w/.-])kinemap ([^#&<|'\n]+)", "".join(code for _, code in blocks(page, "sh")))
    program_itself = typer.main.get_command(commands.app)
    for line in mentioned:
        command, words = program_itself, line.split()
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= {*flags, "--help"}, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], file


@pytest.mark.stack
def test_the_clients_in_other_languages_run(clone):
    """As written, but on a free port."""
    page, address = ROOT / "docs/clients.md", f"127.0.0.1:{free_ports(1)[0]}"
    (serve, ask, generate, node), ((_, script),) = (code for _, code in blocks(page, "sh")), blocks(page, "js")
    (clone / "client.js").write_text(script.replace("127.0.0.1:50051", address))
    in_a_shell(generate)
    assert "func NewQueryServiceClient(" in (clone / "kinemapv1/query_grpc.pb.go").read_text()
    serve = serve.replace("kinemap serve &", f"kinemap serve --listen {address} &\ntrap 'kill $!; wait' EXIT")
    serve = f"unset KINEMAP_TOKEN\n{serve}"
    printed = in_a_shell(f"{serve}{{\n{ask.replace('127.0.0.1:50051', address)}}} > reply.json\n{node}")
    assert json.loads((clone / "reply.json").read_text())["answers"][0]["links"][0]["law"] == "close"
    assert "(automatic) Closed -> Archived" in printed
