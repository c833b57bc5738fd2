"""Jobs that behave, or misbehave, on demand, and a real `kinemap` command that knows only them.

They borrow two requests: ImportSpaceRequest, whose `format` holds the trick, and TrainSpaceRequest, for a stage
that reads another run. A trick given a folder leaves a file there for each attempt, and waits for the file `go`.
"""

import ctypes
import errno
import os
import signal
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

from kinemap import app
from kinemap.cli import main
from kinemap.core.alignment import Verdict
from kinemap.core.errors import InvalidInput, Outage
from kinemap.core.log import Log
from kinemap.core.progress import on_compiling
from kinemap.jobs.kind import Kind
from kinemap.runs import service as runs
from kinemap.store.products import LOG
from kinemap.v1 import embedding_pb2 as pb


def perform(request, job):
    trick, _, argument = request.format.partition(" ")
    if trick == "hold":
        _hold(Path(argument), job)
    elif trick == "stumble":
        _hold(Path(argument), job)
        raise FileNotFoundError(argument)
    elif trick == "compile":
        job.progress(0.5, "linking")
        for listener in on_compiling * 2:
            listener()
        _wait_for_go(Path(argument))
    elif trick == "refuse":
        raise InvalidInput(argument)
    elif trick == "raise":
        raise KeyError(argument)
    elif trick == "outage":
        Path(argument, str(os.getpid())).touch()
        if len(list(Path(argument).iterdir())) <= 12:
            raise Outage("the object store is not available")  # as when a job has waited for long enough
    elif trick == "warn":
        warnings.warn(argument, stacklevel=1)
    elif trick == "segfault":
        ctypes.string_at(0)
    elif trick == "overreach":
        os.kill(os.getpid(), signal.SIGKILL)  # as the kernel does when memory runs out
    elif trick == "hoard":
        hoard = b"x" * (1 << 30)
        time.sleep(len(hoard))
    elif trick == "fill":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    elif trick == "spread":
        folder, *tricks = argument.split()
        items = [(Path(folder, str(number)), each) for number, each in enumerate(tricks)]
        Path(folder, f"{os.getpid()}.pid").touch()
        pieces = job.spread("playing", piece, items, job.progress)
        job.kept["first.npz"] = pieces[0][LOG.file]
        return pb.SpaceSummary(notes=[job.stored(files).load(LOG).vocabulary[0] for files in pieces])
    elif trick == "judge":
        job.verdict = Verdict(argument, "as told")
    job.save(LOG, Log.from_sequences([[str(os.getpid())]]))
    return pb.SpaceSummary(dimensions=os.getpid())


def piece(item, job):
    folder, trick = item
    folder.mkdir(exist_ok=True)
    (folder / f"{os.getpid()}.pid").touch()
    perform(pb.ImportSpaceRequest(format=f"{trick} {folder}"), job)


def relay(request, job):
    log = job.input(request.log).load(LOG)
    job.save(LOG, log)
    return pb.SpaceSummary(notes=log.vocabulary)


def _hold(folder, job):
    job.progress(0.25, "holding")
    (folder / "temporary").write_text(tempfile.mkdtemp())
    (folder / f"{os.getpid()}.pid").touch()
    _wait_for_go(folder)


def _wait_for_go(folder):
    while not (folder / "go").exists():
        time.sleep(0.02)


def services():
    kinds = [
        Kind("trick", pb.ImportSpaceRequest, "tests.tricks:perform"),
        Kind("relay", pb.TrainSpaceRequest, "tests.tricks:relay", inputs={"log": LOG}),
    ]
    return [replace(runs.SERVICE, kinds=kinds)]


if __name__ == "__main__":
    app.all_services = services
    main(sys.argv[1:])
