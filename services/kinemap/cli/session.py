"""The client of one command, with a progress bar for the runs that it waits for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kinemap.cli.output import note, printable
from kinemap.core.progress import WAITING_FOR_STORE

if TYPE_CHECKING:
    from rich.progress import Progress

    from kinemap.client.client import Client
    from kinemap.v1.common_pb2 import Run


@contextmanager
def connect() -> Iterator["Client"]:
    from kinemap.client.client import Client

    follower = _Follower()
    try:
        with Client(on_progress=follower.show) as client:
            yield client
    except KeyboardInterrupt:
        follower.clear()
        if run_id := follower.unfinished:
            note(
                f"Interrupted. Go on with `kinemap runs watch {run_id}`, or end it with `kinemap runs cancel {run_id}`."
            )
        raise
    finally:
        follower.clear()


class _Follower:
    def __init__(self) -> None:
        self.unfinished = ""
        self._step = ""
        self._bar: Progress | None = None

    def show(self, run: "Run") -> None:
        self.unfinished = "" if run.HasField("end_time") else run.id
        if not self.unfinished:
            self.clear()
            if run.name and not run.holds_name and not run.HasField("error"):
                note(
                    f"The name {run.name!r} stays with a reliable or a later run; this one is {run.id}."
                    " --force moves a name from a reliable run."
                )
        elif sys.stderr.isatty():
            self._bar = self._bar or _start_bar()
            step = printable(run.step or "starting")
            self._bar.update(self._bar.task_ids[0], completed=run.progress, description=step)
        elif run.step != self._step and run.step.endswith(WAITING_FOR_STORE):  # which may last, and no bar shows it
            note(f"{run.id} is {WAITING_FOR_STORE}; `kinemap runs cancel {run.id}` ends it.")
        self._step = run.step

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    step = progress.TextColumn("{task.description}", markup=False)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), step
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
    bar.add_task("", total=1)
    bar.start()
    return bar
