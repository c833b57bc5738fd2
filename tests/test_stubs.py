import subprocess
import sys
from pathlib import Path

from tests.processes import ROOT, environment


def test_the_committed_stubs_are_fresh(tmp_path):
    subprocess.run(
        [ROOT / "proto/stubs.sh", tmp_path], env=environment({"BIN": Path(sys.executable).parent}), check=True
    )

    def stubs(folder):
        return {path.name: path.read_text() for path in folder.glob("kinemap/v1/*_pb2*")}

    assert stubs(tmp_path) == stubs(ROOT / "services") != {}, "run `make stubs`"


def test_the_api_reference_is_fresh():
    generated = subprocess.check_output([sys.executable, ROOT / "proto/reference.py"], text=True)
    assert generated == (ROOT / "docs/api.md").read_text(), "run `make stubs`"
