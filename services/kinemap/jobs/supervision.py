"""Runs one attempt in a child process, and ends it when it must."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import psutil

from kinemap.core.errors import KinemapError, LimitExceeded, Unavailable
from kinemap.core.settings import Settings
from kinemap.jobs.child import Failure, Order, Step, compute
from kinemap.store.objects import scratch
from kinemap.store.run import Outcome

CHECK_SECONDS = 0.2  # how soon a cancellation or a passed limit is noticed
FORKSERVER_GONE = 255  # the exit code that multiprocessing reports then

# Forking the worker itself would copy its threads' locks, and spawning would import everything again for each job.
_context = multiprocessing.get_context("forkserver")


def start_forkserver(preload: Sequence[str]) -> None:
    _context.set_forkserver_preload([compute.__module__, *preload])
    forkserver.ensure_running()


def supervise(order: Order, still_wanted: Callable[[Step], bool]) -> Outcome | Failure | None:
    """Passes progress to `still_wanted`, and kills the child and returns None once that says no."""
    receiver, sender = _context.Pipe(duplex=False)
    with scratch(order.settings) as folder, receiver:
        process = _context.Process(target=compute, args=(order, folder, sender), daemon=True)
        child = None
        try:
            with sender:
                process.start()
            child = psutil.Process(process.pid)
            return _follow(child, receiver, order.settings, still_wanted)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            return _last_word(process, receiver)
        finally:
            if child:
                with suppress(psutil.NoSuchProcess):
                    child.kill()


def _follow(
    child: psutil.Process, pipe: Connection, settings: Settings, still_wanted: Callable[[Step], bool]
) -> Outcome | Failure | None:
    began = checked = time.monotonic()
    step = Step(0.0, "starting")
    while True:
        if pipe.poll(CHECK_SECONDS):
            message: Step | Outcome | Failure = pipe.recv()
            if not isinstance(message, Step):
                return message
            step = message
        if time.monotonic() - checked < CHECK_SECONDS:
            continue
        checked = time.monotonic()
        if not still_wanted(step):
            return None
        if checked - began > settings.job_seconds:
            return _past_limit(f"{settings.job_seconds:,g} seconds", "KINEMAP_JOB_SECONDS")
        if child.memory_info().rss > settings.job_memory_mb << 20:
            return _past_limit(f"{settings.job_memory_mb:,} MB of memory", "KINEMAP_JOB_MEMORY_MB")


def _past_limit(limit: str, setting: str) -> Failure:
    return Failure(LimitExceeded(f"the job went past its limit of {limit}; give it less to do, or raise {setting}"))


def _last_word(process: BaseProcess, pipe: Connection) -> Outcome | Failure:
    """What a child that has gone left in the pipe, or else how it died."""
    with suppress(EOFError, OSError):
        while pipe.poll():
            if isinstance(message := pipe.recv(), Outcome | Failure):
                return message
    if process.pid:
        process.join(timeout=5)
    if process.exitcode in (None, -signal.SIGKILL, FORKSERVER_GONE):
        return Failure(Unavailable("the job's process was killed, perhaps for want of memory"))
    code = process.exitcode or 0
    how = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
    return Failure(KinemapError(f"the job crashed with {how}"))
