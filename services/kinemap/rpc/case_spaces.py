"""Finds the run that holds a log's space of cases, and starts it if there is none."""

import hashlib
import itertools
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from kinemap.core.alignment import ALIGNMENTS
from kinemap.core.errors import Cancelled, InvalidInput, NotFound, WrongState, error_for
from kinemap.rpc.service import Backend
from kinemap.rpc.wire import seconds_of, unpack
from kinemap.store.links import HISTORY
from kinemap.store.products import LOG
from kinemap.store.run import CASE_SPACE, UNFINISHED, RunRecord, State, StoredRun
from kinemap.v1 import cases_pb2 as pb

NO_TIMES = "this log has no times, so leave out --at (at)"
FINAL_REFUSALS = InvalidInput.status, NotFound.status, WrongState.status  # which another attempt would only repeat
POLL_SECONDS = 0.02, 0.5
MOST_REMEMBERED = 1024


class CaseSpaces:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, backend.store
        self._trained: dict[tuple[object, ...], str] = {}

    def find(self, source: pb.CaseSource) -> RunRecord:
        """The run may be unfinished or failed. Once an unfinished one succeeds, ask again: it may end too late."""
        record = self._store.resolve(source.run).record
        at = seconds_of(source.at) if source.HasField("at") else None
        if record.kind == CASE_SPACE:
            if source.without or (at is not None and at < self._store.loaded(record.id, _now)):
                raise InvalidInput("to leave out columns or to go back in time, name the alignment or the log")
            return record
        if record.kind not in ALIGNMENTS and not record.has(LOG):
            raise WrongState(f"{record.label} is a run of kind {record.kind}; name an alignment or a log")
        if at is None or at >= self._store.loaded(record.inputs.get("states", record.id), _last_time):
            whole = self._run(record, source, None)
            if at is None or whole.state != State.SUCCEEDED or at >= self._store.loaded(whole.id, _now):
                return whole
        return self._run(record, source, at)

    def trained(self, source: pb.CaseSource, is_wanted: Callable[[], bool]) -> str:
        """The id of the space, after waiting for it if need be."""
        while (run := self.find(source)).state != State.SUCCEEDED:
            pause, longest = POLL_SECONDS
            while run.state in UNFINISHED:
                if not is_wanted():
                    raise Cancelled(f"the call ended while {run.id} was training; ask again")
                time.sleep(pause := min(pause * 1.05, longest))
                run = self._store.find(run.id)
            if run.error_status:
                raise error_for(run.error_status, run.error_message or "")
        return run.id

    def _run(self, record: RunRecord, source: pb.CaseSource, until: float | None) -> RunRecord:
        without = sorted(set(source.without))
        if (key := (record.id, until, *without)) in self._trained:
            with suppress(NotFound):  # it was deleted
                return self._store.resolve(self._trained[key]).record
        request = pb.TrainCaseSpaceRequest(without=without, until=None if until is None else source.at)
        setattr(request, "alignment" if record.kind in ALIGNMENTS else "log", record.id)
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        for attempt in itertools.count():
            # The request id makes callers on any server share one run.
            request.options.request_id = f"{CASE_SPACE}-{digest}-{attempt}"
            run = self._backend.submitter.submit(request)
            if not run.error_status or run.error_status in FINAL_REFUSALS:
                break
        if run.state in UNFINISHED:
            self._backend.submitter.worker.ensure_started()  # which resumes a run whose command has gone
        elif run.state == State.SUCCEEDED:
            if len(self._trained) >= MOST_REMEMBERED:
                self._trained.clear()
            self._trained[key] = run.id
        return run


def _last_time(run: StoredRun) -> float:
    """Of a log, or of the state log of an alignment that holds its own."""
    times = np.array(run.load(HISTORY)["ends"][:1], float) if run.record.has(HISTORY) else run.load(LOG).times
    if times is None or np.isnan(times).all():
        raise InvalidInput(NO_TIMES)
    return float(np.nanmax(times))


def _now(run: StoredRun) -> float:
    summary = unpack(run.record.result, pb.CaseSpaceSummary)
    if summary.by_steps:
        raise InvalidInput(NO_TIMES)
    return seconds_of(summary.now)
