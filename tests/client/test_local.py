"""A folder with no server: the same services, started by the client."""

import json
import os
import signal
import subprocess
import sys

import psutil

from kinemap import Client
from tests import planted
from tests.processes import KINEMAP, WITH_TRICKS, environment, eventually, is_gone


def test_importing_the_client_loads_no_array_or_database_library():
    script = "import sys; from kinemap import Client; print(*sys.modules.keys() & {'numpy', 'pyarrow', 'sqlalchemy'})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_a_folder_answers_as_a_server_does_and_keeps_it_all(client, tmp_path):
    def answers(source, run):
        return source.dictionary(run), source.nearest(run, "Assigned"), source.between(run, "New", "Closed")

    with Client(tmp_path) as local:
        local.align(planted.state_log(), planted.law_log(), name="kept")
    before = set(psutil.Process().children())
    with Client(tmp_path) as reopened:
        kept = answers(reopened, "kept")
        assert set(psutil.Process().children()) <= before  # reads start no worker
    assert kept == answers(client, client.align(planted.state_log(), planted.law_log()))


def test_two_commands_at_once_on_a_new_home_both_finish(tmp_path):
    log = planted.write_csv(tmp_path / "states.csv", "status", planted.state_log(cases=50))
    variables = environment({"KINEMAP_HOME": tmp_path / "home"})
    commands = [
        subprocess.Popen(
            [*KINEMAP, "import", "log", log, "--name", name, "--json"], env=variables, stdout=subprocess.PIPE
        )
        for name in ("one", "two")
    ]
    assert [json.loads(command.communicate()[0])["sequences"] for command in commands] == [50, 50]


def test_a_script_without_a_main_guard_runs_once_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "script.py").write_text(
        "import psutil, kinemap\n"
        "client = kinemap.Client('home')\n"
        "client.import_log([['a', 'b']])\n"
        "print([process.pid for process in psutil.Process().children(recursive=True)])\n"
    )
    (temporary := tmp_path / "tmp").mkdir()
    options = {"cwd": tmp_path, "env": environment({"TMPDIR": temporary}), "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "script.py"], check=True, **options)
    assert done.stderr == ""
    assert list(temporary.iterdir()) == list(tmp_path.glob("home/scratch/*")) == []
    started = json.loads(done.stdout)
    assert started
    eventually(lambda: all(map(is_gone, started)))


def test_ctrl_c_leaves_a_run_that_the_next_command_resumes(rig):
    server = rig.serve()
    held = rig.hold()
    held.started()
    server.kill()
    watch = [*WITH_TRICKS, "runs", "watch", held.run.id, "--json"]
    variables = environment(rig.variables)

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children ignore it
    command = subprocess.Popen(watch, env=variables, stderr=subprocess.PIPE, text=True, process_group=0)
    signal.signal(signal.SIGINT, inherited)
    interrupted = held.started(attempt=2)
    os.killpg(command.pid, signal.SIGINT)  # as a terminal does
    assert f"kinemap runs watch {held.run.id}" in command.communicate()[1]
    eventually(lambda: is_gone(interrupted))

    held.release()
    resumed = json.loads(subprocess.check_output(watch, env=variables))
    assert (resumed["state"], resumed["attempt"]) == ("succeeded", 3)
