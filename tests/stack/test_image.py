"""services/Dockerfile, as far as it can be tested without a container engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import ROOT

pytestmark = pytest.mark.stack


def stages():
    """The instructions of each stage, as (keyword, rest)."""
    text = (ROOT / "services/Dockerfile").read_text().replace("\\\n", " ")
    return [re.findall(r"^([A-Z]+) (.*)", stage, re.MULTILINE) for stage in re.split(r"(?m)^(?=FROM)", text)[1:]]


def follow(stage, folder):
    """Carries out a stage with `folder` as its /opt."""
    let_through = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    variables = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    here = folder
    for keyword, rest in stage[1:]:
        rest = rest.replace("/opt", str(folder))
        if keyword == "ENV":
            variables |= dict(pair.split("=") for pair in rest.split())
            variables["UV_COMPILE_BYTECODE"] = "0"  # a minute's work, which only makes the first start quicker
        elif keyword == "WORKDIR":
            (here := Path(rest)).mkdir()
        elif keyword == "RUN":
            subprocess.run(rest, shell=True, cwd=here, env=variables, check=True)
        else:
            *sources, target = rest.split()
            assert keyword == "COPY" and set(sources) <= let_through
            for source in sources:
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, here / target)


def test_the_install_steps_give_a_kinemap_that_needs_nothing_else_from_the_build(tmp_path):
    follow(stages()[1], tmp_path)
    shutil.rmtree(tmp_path / "source")
    shutil.rmtree(tmp_path / "uv")

    def files(package):
        return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}

    (installed,) = tmp_path.glob("kinemap/lib/*/site-packages/kinemap")
    assert files(ROOT / "services/kinemap") <= files(installed)
    assert not (installed.parent / "pytest").exists()
    command = [tmp_path / "kinemap/bin/kinemap", "import", "log", ROOT / "examples/states.csv", "--json"]
    printed = subprocess.check_output(command, env={"KINEMAP_HOME": str(tmp_path / "home")}, cwd=tmp_path)
    assert json.loads(printed)["sequences"] > 0
    shutil.rmtree(tmp_path / "kinemap")  # most of a gigabyte, which pytest would keep


def test_the_image_runs_as_a_user_who_owns_the_folders_that_it_writes():
    final = dict(stages()[-1])
    variables = dict(pair.split("=") for pair in final["ENV"].split())
    assert final["USER"] != "0" and f"--uid {final['USER']} " in final["RUN"]
    assert variables["KINEMAP_HOME"] in final["RUN"].partition("--owner")[2].split()
    assert Path(variables["NUMBA_CACHE_DIR"]).is_relative_to(variables["KINEMAP_HOME"])
