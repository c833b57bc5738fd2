"""The process that computes an attempt or a piece. It touches no SQL, and reports to its worker through a pipe."""

import itertools
import math
import os
import pickle
import pkgutil
import resource
import sys
import tempfile
import threading
import time
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from google.protobuf import any_pb2, descriptor_pool, message_factory

from kinemap.core.alignment import Verdict
from kinemap.core.errors import Outage
from kinemap.core.parallel import keep_kernels_in
from kinemap.core.progress import on_compiling
from kinemap.jobs.order import Failure, Order, ProgressReport, failure_of
from kinemap.jobs.patience import PatientObjects
from kinemap.jobs.pieces import Pieces
from kinemap.jobs.requests import check_values
from kinemap.store.run import Outcome

LIBRARIES = "kinemap", "numpy", "scipy", "numba", "gensim", "networkx", "faiss", "pyarrow", "z3"
REPORT_SECONDS = 0.05


def main(pipe: Connection) -> None:
    """Takes an order and an empty folder, which the worker removes however this process ends."""
    os.dup2(1, 2)  # standard error goes nowhere too, and not to the log: libraries' warnings quote the data
    order, scratch = pipe.recv()
    keep_kernels_in(order.location.scratch.parent)
    threading.Thread(target=_exit_with_worker, args=[pipe], daemon=True).start()
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    reporter = _Reporter(pipe)
    on_compiling.append(reporter.compiling)
    try:
        reporter.send(_work(order, scratch, reporter))
    except BaseException as error:  # a panic in a Rust library is no Exception
        reporter.send(failure_of(error, "the job"))


def _work(order: Order, scratch: Path, reporter: "_Reporter") -> Outcome:
    began = time.monotonic()
    objects = PatientObjects(replace(order.location, scratch=scratch), reporter.waiting)
    pieces = Pieces(order, objects, reporter.spreading)
    work = pkgutil.resolve_name(order.work)
    if order.piece:
        return Outcome(b"", pieces.compute(order.piece.name, work, pickle.loads(order.piece.item), reporter.progress))
    packed = any_pb2.Any.FromString(order.run.request)
    request_type = message_factory.GetMessageClass(descriptor_pool.Default().FindMessageTypeByName(packed.TypeName()))
    job = pieces.new_job(reporter.progress)
    check_values(request := request_type.FromString(packed.value))  # a later release may have accepted it
    packed.Pack(work(request, job), deterministic=True)

    # Each attempt has keys of its own, so one that wakes late cannot overwrite what was published.
    artifacts = pieces.store(job, f"runs/{order.run.id}/{order.run.attempt}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    metrics = job.metrics | {"seconds": time.monotonic() - began, "peak_memory_bytes": peak}
    if pieces.count:
        metrics["pieces"] = pieces.count
    return Outcome(
        result=packed.SerializeToString(),
        artifacts=artifacts,
        verdict=job.verdict and _finite(job.verdict),
        metrics={name: float(value) for name, value in metrics.items() if math.isfinite(value)},
        versions={name: _version(name) for name in LIBRARIES if name in sys.modules},
    )


class _Reporter:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()  # jobs report from several threads
        self._last = -math.inf, ""
        self._share, self._compiled = 0.0, itertools.count(1)
        self._has_pieces = False

    def send(self, message: ProgressReport | Outcome | Failure) -> None:
        with self._lock:
            self._pipe.send(message)

    def progress(self, share: float, step: str) -> None:
        when, text = self._last
        if step != text or time.monotonic() - when > REPORT_SECONDS:
            self._last = time.monotonic(), step
            self._share = min(max(0.0, float(share)), 1.0)
            self.send(ProgressReport(self._share, step, has_pieces=self._has_pieces))

    def waiting(self, outage: Outage | None) -> None:
        self.send(ProgressReport(self._share, self._last[1], str(outage or ""), self._has_pieces))

    def spreading(self) -> None:
        self._has_pieces = True
        self.waiting(None)

    def compiling(self) -> None:
        self.progress(self._share, f"compiling part {next(self._compiled)}, which only a first run needs")


def _finite(verdict: Verdict) -> Verdict:
    """Plain, finite floats, as JSON requires."""

    def plain(number: float | None) -> float | None:
        return float(number) if number is not None and math.isfinite(number) else None

    scores = [score for score in verdict.evidence if math.isfinite(score.value)]
    scores = [replace(s, value=float(s.value), control=plain(s.control), needed=plain(s.needed)) for s in scores]
    return replace(verdict, evidence=scores)


def _version(library: str) -> str:
    module = sys.modules[library]
    return str(module.get_version_string() if library == "z3" else module.__version__)


def _exit_with_worker(pipe: Connection) -> None:
    pipe.poll(None)  # nothing more is sent, so this returns when the other end closes
    os._exit(1)
