"""Measures each piece of work in a fresh process, so that its peak memory is its own."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from kinemap.jobs.forkserver import ONE_BLAS_THREAD

KINEMAP = str(Path(sys.executable).with_name("kinemap"))
COLUMNS = "Work", "Size", "kinemap", "Beside", "The peer", "Ratio", "Target"
SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Measured:
    seconds: float
    quality: str = ""
    megabytes: float | None = None

    def __str__(self) -> str:
        duration = f"{self.seconds * 1000:.3g} ms" if self.seconds < 1 else f"{self.seconds:.3g} s"
        return ", ".join(filter(None, [duration, self.megabytes and f"{self.megabytes:,.0f} MB", self.quality]))


@dataclass(frozen=True)
class Row:
    """The ratio is the peer's time over ours, so more is better. `target` is the least that it should be."""

    work: str
    size: str
    ours: Measured
    beside: str = ""
    peer: Measured | None = None
    target: float | None = None

    @property
    def cells(self) -> list[str]:
        if self.peer is None:
            return [self.work, self.size, str(self.ours), "", "", "", ""]
        ratio = self.peer.seconds / self.ours.seconds
        target = "" if self.target is None else f"{self.target:.2g}×" + ("" if ratio >= self.target else " **missed**")
        return [self.work, self.size, str(self.ours), self.beside, str(self.peer), f"{ratio:.3g}×", target]

    def __str__(self) -> str:
        return table_line(self.cells)


def table_line(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


@contextmanager
def stopwatch() -> Iterator[list[float]]:
    """A list that holds the seconds once the block has ended."""
    seconds: list[float] = []
    began = time.perf_counter()
    yield seconds
    seconds.append(time.perf_counter() - began)


def middle(runs: Sequence[Measured]) -> Measured:
    """The run that took the median time."""
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def ours(work: Callable[..., Measured], *arguments: Any) -> Measured:
    """As a job runs: with BLAS on one thread."""
    with patch.dict(os.environ, ONE_BLAS_THREAD):
        return peer(work, *arguments)


def peer(work: Callable[..., Measured], *arguments: Any) -> Measured:
    """With every core that the library cares to use."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def command(arguments: Sequence[object], variables: Mapping[str, str] | None = None) -> Measured:
    """A whole command. Its memory is the largest sum over its processes, with shared pages counted once."""
    peak = 0
    with stopwatch() as seconds:
        process = psutil.Popen(
            list(map(str, arguments)), env=os.environ | dict(variables or {}), stdout=subprocess.DEVNULL
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(map(_own_bytes, [process, *process.children(recursive=True)])))
            with suppress(psutil.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
    if process.returncode:
        raise RuntimeError(f"{arguments} exited with {process.returncode}")
    return Measured(seconds[0], megabytes=peak / 1e6)


def peak_bytes() -> int:
    if sys.platform == "linux":  # there, ru_maxrss starts from the peak of the parent process
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _with_peak(work: Callable[..., Measured], *arguments: Any) -> Measured:
    return replace(work(*arguments), megabytes=peak_bytes() / 1e6)


def _own_bytes(process: psutil.Process) -> int:
    return int(process.memory_full_info().pss if sys.platform == "linux" else process.memory_info().rss)
