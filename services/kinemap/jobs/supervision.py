"""Runs one attempt in a child process, and ends it when it must."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

import psutil

from kinemap.core.errors import KinemapError, LimitExceeded, Unavailable
from kinemap.core.settings import Settings
from kinemap.jobs.forkserver import ForkServer
from kinemap.jobs.order import Failure, Order, ProgressReport
from kinemap.store.objects import scratch
from kinemap.store.run import Outcome

CHECK_SECONDS = 0.2  # how soon a cancellation or a passed limit is noticed
STALLED_TIMEOUTS = 3  # the fork server may be silent for so many of a worker's timeouts


def supervise(
    forks: ForkServer, order: Order, settings: Settings, still_wanted: Callable[[ProgressReport], bool]
) -> Outcome | Failure | None:
    """Passes progress to `still_wanted`, and kills the child and returns None once that says no."""
    patience = STALLED_TIMEOUTS * settings.worker_timeout_seconds
    module = order.work.partition(":")[0]
    pipe, theirs = Pipe()
    with scratch(settings) as folder, pipe:
        try:
            with theirs:
                child = psutil.Process(forks.fork(module, theirs, patience))
        except (EOFError, psutil.NoSuchProcess):
            return Failure(Unavailable("the job's process could not start"))
        peak = [0]
        try:
            pipe.send((order, folder))
            ending = _follow(child, pipe, settings, still_wanted, peak)
            if isinstance(ending, Outcome):
                forks.preload([module])  # which a stall may have dropped
            return ending
        except (EOFError, OSError, psutil.NoSuchProcess):
            if ending := _unread_ending(pipe):
                return ending
        finally:
            with suppress(psutil.NoSuchProcess):
                child.kill()
            code = forks.reap(child.pid, patience)
    return _death(code, peak[0])


def _follow(
    child: psutil.Process,
    pipe: Connection,
    settings: Settings,
    still_wanted: Callable[[ProgressReport], bool],
    peak: list[int],
) -> Outcome | Failure | None:
    """Leaves in `peak` the most memory that the child was seen to hold."""
    checked, worked = time.monotonic(), 0.0
    step = ProgressReport(0.0, "starting")
    while True:
        had_pieces = step.has_pieces
        if pipe.poll(CHECK_SECONDS):
            message: ProgressReport | Outcome | Failure = pipe.recv()
            if not isinstance(message, ProgressReport):
                return message
            step = message
        if time.monotonic() - checked < CHECK_SECONDS and step.has_pieces == had_pieces:
            continue
        worked += 0 if step.outage else time.monotonic() - checked
        if not still_wanted(step):
            return None
        checked = time.monotonic()  # only now, as waiting for a frozen database is not the job's time either
        if worked > settings.job_seconds:
            return _past_limit(f"{settings.job_seconds:,g} seconds", "KINEMAP_JOB_SECONDS")
        peak[0] = max(peak[0], child.memory_info().rss)
        if peak[0] > settings.job_memory_mb << 20:
            return _past_limit(f"{settings.job_memory_mb:,} MB of memory", "KINEMAP_JOB_MEMORY_MB")


def _past_limit(limit: str, setting: str) -> Failure:
    return Failure(LimitExceeded(f"the job went past its limit of {limit}; give it less to do, or raise {setting}"))


def _unread_ending(pipe: Connection) -> Outcome | Failure | None:
    """What a child that has gone left in the pipe."""
    with suppress(EOFError, OSError):
        while pipe.poll():
            if isinstance(message := pipe.recv(), Outcome | Failure):
                return message
    return None


def _death(code: int | None, peak_bytes: int) -> Failure:
    if code in (None, -signal.SIGKILL):
        size = f" after it reached {peak_bytes >> 20:,} MB" if peak_bytes else ""
        return Failure(Unavailable(f"the job's process was killed{size}"), killed=True)
    how = f"signal {signal.Signals(-code).name}" if code and code < 0 else f"exit code {code}"
    return Failure(KinemapError(f"the job crashed with {how}"))
