"""Writes this version's API, and a home with every kind of run, for all later versions to honour: `make freeze`."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from kinemap import Client, __version__, app
from kinemap.core.home import SOURCES_KEY
from kinemap.v1.embedding_pb2 import Training
from kinemap.v1.reasoning_pb2 import Ensemble
from tests import planted
from tests.processes import ROOT
from tests.released.answers import answers
from tests.updating.exports import Exports, tickets

FILES = {
    "world.dot": 'digraph { a -> b [label="go"]; b -> a [label="back"] }',
    "words.vec": "3 2\nleft 1 0\nup 0 1\nbetween 1 1\n",
    "family.kb": "parent(ann, bob)\nparent(bob, cy)\nforall x y: parent(x, y) -> not parent(y, x)\n",
    "held_out.tsv": "ann\tparent\tcy\n",
    "problem.p": "fof(a, axiom, p(a)).\nfof(b, conjecture, ? [X] : p(X)).\n",
}


def fill(client, files):
    small = Training(dimensions=8)
    aligned = client.align(planted.state_log(), planted.law_log(), training=small, name="tickets")
    client.check("tickets", [["assign", "solve"], ["close", "assign"]], name="findings")
    # Copies, since a run records the paths that it read.
    several = [shutil.copy(ROOT / "examples" / name, files) for name in ("statuses.csv", "audit.csv", "commits.csv")]
    client.align(*several[:2], training=small, name="linked")
    client.align(*several, training=small, name="several")
    _fill_in_segments(client, files, small)
    client.case_space("updated")
    renamed = [[state.upper() for state in sequence] for sequence in planted.state_log(seed=2)]
    client.map(client.import_log(renamed), aligned.inputs["states"], logs=True, training=small, name="renamed")
    client.import_world(files / "world.dot", name="imported")
    client.simulate(client.generate(name="world"), "law", walks=20, name="walks")
    client.import_vectors(files / "words.vec", name="words")
    client.reproduce(experiments=["states_10"], worlds=2, name="paper")
    client.kb.create(files / "family.kb", ensemble=Ensemble(members=2, dimensions=8), name="family")
    client.kb.export_models("family", files / "models.json")
    client.kb.check(files / "models.json", files / "family.kb")
    client.kb.evaluate("family", files / "held_out.tsv")
    client.kb.prove(files / "problem.p")
    client.cancel(client.train("walks", wait=False, name="cancelled"))
    client.wait(client.train("walks"))


def _fill_in_segments(client, files, training):
    """An update that shares the files of a deleted one, and an alignment in windows."""
    logs, exports = tickets(150), Exports(files)
    runs = [client.align(*exports.of(logs, (-1, 55)), ignore=["truth"], training=training, name="updated")]
    runs += [client.update("updated", *exports.of(logs, period)) for period in ((54, 58), (58, 999))]
    for run in runs[:-1]:
        client.delete(run)
    client.align(*exports.of(logs), ignore=["truth"], training=training, window_events=1000, name="windows")


def kinds_missing_from(*clients):
    stored = {run.kind for client in clients for run in client.list_runs(state="succeeded", include_stages=True)}
    return {kind.name for service in app.all_services() for kind in service.kinds} - stored


def main():
    stem = Path(__file__).with_name(__version__)
    if Path(f"{stem}.tar.gz").exists():
        sys.exit(f"{__version__} is frozen already; raise the version, or delete {stem}.* if it was never released")
    with tempfile.TemporaryDirectory() as files, tempfile.TemporaryDirectory() as home:
        for name, text in FILES.items():
            Path(files, name).write_text(text)
        with Client(home) as client:
            fill(client, Path(files))
            if missing := kinds_missing_from(client):
                sys.exit(f"add to `fill` a run of each of these kinds: {', '.join(sorted(missing))}")
            recorded = answers(client)
            # Closing the client interrupts the first, so the second is still waiting.
            client.train(client.simulate("world", "law", walks=2000, wait=False), wait=False, name="unfinished")
        buf = Path(sys.executable).with_name("buf")
        subprocess.run([buf, "build", "--exclude-source-info", "-o", f"{stem}.binpb"], cwd=ROOT, check=True)
        Path(f"{stem}.json").write_text(json.dumps(recorded, indent=1) + "\n")
        Path(home, SOURCES_KEY).unlink()
        shutil.make_archive(str(stem), "gztar", home)


if __name__ == "__main__":
    main()
