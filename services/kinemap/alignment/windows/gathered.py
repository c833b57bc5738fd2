"""The rows that a window was sent, as logs to link."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kinemap.alignment.inputs import joining_of
from kinemap.alignment.linking import stored
from kinemap.alignment.linking.files import Joining
from kinemap.alignment.linking.model import Earlier
from kinemap.alignment.windows.routes import PLACE
from kinemap.core.arrays import Ints
from kinemap.core.links import Links
from kinemap.formats.table.arrays import to_arrow
from kinemap.jobs.job import Files, Job
from kinemap.merged.segments.flattening import no_links
from kinemap.merged.segments.layout import Layout
from kinemap.merged.segments.resolving import sides_of
from kinemap.merged.segments.tables import STATE_LOG, values
from kinemap.store.links import LINK_MODELS
from kinemap.v1.alignment_pb2 import AlignRequest


class Window(NamedTuple):
    number: int
    batches: Files
    layout: Layout
    settings: AlignRequest
    fitted: Files | None = None
    actions_span: tuple[float, float] | None = None  # of the whole logs


class Gathered:
    def __init__(self, rows: pa.Table, window: Window, job: Job) -> None:
        self._window, self._job = window, job
        order = np.argsort(values(rows, PLACE))
        states = np.count_nonzero(values(rows, "log") == STATE_LOG)
        self._tables = [rows.take(to_arrow(own)) for own in np.split(order, [states])]
        self._found = sides_of(self._tables, window.layout)
        self.states, self.laws = (one.side for one in self._found)

    @cached_property
    def cells(self) -> list[pa.Table]:
        return [one.cells(table, one.side.source.columns) for one, table in zip(self._found, self._tables, strict=True)]

    @property
    def joining(self) -> Joining:
        sides = self.states, self.laws
        return joining_of(self._window.settings, sides, lambda side, names: self.cells[side].select(names), None)

    @property
    def has_both(self) -> bool:
        return bool(len(self.states.log) and len(self.laws.log))

    def by_event(self, side: int, column: str) -> Ints:
        return np.asarray(values(self._tables[side], column)[self._found[side].events])

    def forget_rows(self) -> None:
        """Frees them, once the cells have been taken."""
        assert self.cells
        self._tables = []
        pa.default_memory_pool().release_unused()  # or NumPy could not reuse it

    def earlier(self) -> Earlier | None:
        """The sample's models, for the action logs that are here. None if there is nothing for them to link."""
        assert self._window.fitted
        models = stored.rebuilt(self._job.stored(self._window.fitted).load(LINK_MODELS))
        sizes = np.diff([part.first_case for part in self.laws.parts], append=len(self.laws.log)).tolist()
        present = [model if size else None for model, size in zip(models, sizes * 2, strict=True)]
        # Nowhere is the clock known for sure, as a step to summer time may lie between two stretches of the sample.
        earlier = Earlier((), present, [-np.inf] * len(sizes), self._window.actions_span)
        return earlier if self.has_both and any(present) else None

    def unlinked(self) -> Links:
        """As for a period that only one level covers."""
        layout, links = self._window.layout, no_links(self.states, self.laws)
        logs = [log._replace(first_event=own.first_event) for log, own in zip(layout.logs, links.logs, strict=True)]
        return replace(links, logs=logs, comparisons=layout.comparisons, weights=np.empty((0, len(layout.comparisons))))


def gathered(window: Window, job: Job) -> Gathered | None:
    rows = job.gathered(window.batches)
    return None if rows is None else Gathered(rows, window, job)
