"""The work behind an alignment in windows. It only hands out pieces, and adds up what they store."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import count

import numpy as np

from kinemap.alignment.inputs import known_of, with_answers
from kinemap.alignment.linking.files import JOINER
from kinemap.alignment.windows import routes
from kinemap.alignment.windows.fitting import FITTED, Fitted, fit
from kinemap.alignment.windows.gathered import Window
from kinemap.alignment.windows.periods import Clock, Periods, Timeline
from kinemap.alignment.windows.publishing import publish_windows
from kinemap.alignment.windows.settling import compare, settle
from kinemap.alignment.windows.storing import store
from kinemap.core import limits
from kinemap.core.arrays import Floats
from kinemap.core.durations import HOUR
from kinemap.core.errors import InvalidInput
from kinemap.core.progress import Progress, portion
from kinemap.core.source import distinct_names
from kinemap.jobs.job import Files, Job
from kinemap.merged.segments.buckets import BUCKETS, WHOLE
from kinemap.merged.segments.layout import Layout, extended
from kinemap.merged.segments.tables import CELL
from kinemap.rpc.combined import logs_in
from kinemap.rpc.wire import run_message
from kinemap.v1.alignment_pb2 import AlignRequest, AlignResult

BRIEF = 1 / 8  # of a stretch or a window: an offset that may be ignored, and the overlap where columns are compared
NO_SAMPLE = f"no sample of the logs shows a shared case, which windows need; try --clock-offset, or {WHOLE}"


def align_in_windows(request: AlignRequest, job: Job) -> AlignResult:
    rows, links = known_of(request, job)
    if links:
        later = "give them afterwards to `kinemap update NAME --known FILE`"
        raise InvalidInput(f"windows take known rows, but no known links; {later}, or {WHOLE}")
    return _Windows(with_answers(request, rows, ()), job).result()


class _Windows:
    def __init__(self, settings: AlignRequest, job: Job) -> None:
        self.settings, self.job, self.events, self._samples = settings, job, settings.window_events, count(1)
        self.runs = [settings.states, *logs_in(run_message(job.input(settings.laws).record))]
        self.logs = logs = [job.input(run).load(BUCKETS) for run in self.runs]
        limits.at_most("the number of events", sum(sum(log.rows) for log in logs), limits.WINDOWED_EVENTS)
        if untimed := [log.file.name for log in logs if np.isnan(log.first).all()]:
            raise InvalidInput(f"{untimed[0]} has no times, which windows need; {WHOLE}")
        names = logs[0].file.name, *distinct_names([log.file.name for log in logs[1:]])
        files = [log.file._replace(name=name) for log, name in zip(logs, names, strict=True)]
        self.layout = Layout(files, logs[0].vocabulary, reduce(extended, (log.vocabulary for log in logs[1:])))

    def result(self) -> AlignResult:
        job, (files, fitted) = self.job, self._fitted()
        if untimed := [log.name for log in fitted.layout.logs if log.basis and not log.clock_times]:
            raise InvalidInput(f"the times of {untimed[0]} do not fit the state log's, as windows need; {WHOLE}")
        timeline, buckets = Timeline(self.logs, fitted.clocks), list(self._buckets(fitted.clocks))
        bounds = timeline.bounds(self.events)
        parts = len(bounds) + 1

        def windows(batches: Sequence[Files]) -> list[Window]:
            shared = fitted.layout, self.settings, files, timeline.actions_span
            return [Window(number, own, *shared) for number, own in enumerate(batches)]

        names = [name for one in fitted.layout.comparisons for name in (one.state_column, one.law_column)]
        compared = {CELL + part for name in names for part in (name, *name.split(JOINER))}
        margin = _margin(fitted, bounds)
        spanning = [(bucket, bounds, margin, compared) for bucket in buckets]
        batches = job.shuffle("cutting windows", routes.to_windows, spanning, parts, self._step(0.15, 0.25))
        pairs = job.spread("comparing cases", compare, windows(batches), self._step(0.25, 0.5))
        (settled,) = job.spread("settling cases", settle, [(pairs, len(buckets))], self._step(0.5, 0.52))
        homing = [(one, bounds, {(name := routes.moves(one.number).file): settled[name]}) for one in buckets]
        batches = job.shuffle("bringing partners together", routes.to_homes, homing, parts, self._step(0.52, 0.62))
        stored = job.spread("linking", store, windows(batches), self._step(0.62, 0.98))
        is_common = (np.r_[-np.inf, bounds] >= timeline.common[0]) & (np.r_[bounds, np.inf] <= timeline.common[1])
        return publish_windows(job, self.settings, files, stored, is_common, margin)

    def _fitted(self) -> tuple[Files, Fitted]:
        """A sample must hold the same period of each log, which depends on the offset that it is to find."""
        given = self.settings.clock_offset
        clocks = [Clock(), *(Clock(ahead=[given]) for _ in self.logs[1:])]
        spread = Timeline(self.logs, clocks).sample(self.events)
        if found := self._fit(spread, clocks):
            offset = max(np.abs(np.subtract(clock.ahead, given)).max() for clock in found[1].clocks[1:])
            if offset <= BRIEF * (spread.ends - spread.starts).min():
                return found
        found = found or self._fit(Timeline(self.logs, clocks).sample(self.events, 1), clocks)
        if not found:
            raise InvalidInput(NO_SAMPLE)
        return self._fit(Timeline(self.logs, found[1].clocks).sample(self.events), found[1].clocks) or found

    def _fit(self, periods: Periods, clocks: Sequence[Clock]) -> tuple[Files, Fitted] | None:
        job, name, progress = self.job, f"sample {next(self._samples)}", self._step(0.05, 0.05)
        ignored = {CELL + name for name in self.settings.ignored_columns}
        items = [(bucket, periods, ignored) for bucket in self._buckets(clocks)]
        (batches,) = job.shuffle(f"drawing {name}", routes.to_sample, items, 1, progress)
        (files,) = job.spread(f"fitting {name}", fit, [Window(0, batches, self.layout, self.settings)], progress)
        return (files, job.stored(files).load(FITTED)) if files else None

    def _buckets(self, clocks: Sequence[Clock]) -> Iterator[routes.Bucket]:
        numbers = count()
        for log, (run, own, clock) in enumerate(zip(self.runs, self.logs, clocks, strict=True)):
            yield from (routes.Bucket(run, file, log, next(numbers), clock) for file in range(len(own.rows)))

    def _step(self, start: float, end: float) -> Progress:
        return portion(self.job.progress, start, end)


def _margin(fitted: Fitted, bounds: Floats) -> float:
    """The lags, and the hour by which the sample's clock may be out. Columns can link cases that lie further apart."""
    by_columns = len(bounds) > 1 and any(one.state_column for one in fitted.layout.comparisons)
    return max(fitted.reach + HOUR, BRIEF * float(np.median(np.diff(bounds))) if by_columns else 0)
