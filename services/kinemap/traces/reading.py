"""From a stored alignment to its Traces. Arrow is imported late, so that reading can start without it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from kinemap.core.arrays import Ints
from kinemap.core.errors import WrongState, unknown
from kinemap.core.groups import in_use
from kinemap.formats.cells import respelled
from kinemap.merged.aligned import LEVELS, AlignedLogs
from kinemap.merged.reading import MEASURES, Cases, MergedLog
from kinemap.store.store import Store
from kinemap.traces.traces import NONE, Column, Traces


class TraceReader:
    def __init__(self, store: Store, reference: str) -> None:
        self._store, self.run = store, store.resolve(reference)
        self.run.record.require_alignment()

    @cached_property
    def headings(self) -> list[str]:
        """Of the source columns, as `state:NAME` or `law:NAME`."""
        return MergedLog(self._logs).headings

    def read(self, columns: Iterable[str] = ()) -> Traces:
        """With these source columns, named as in their files or by their headings."""
        names, size = tuple(sorted(set(columns))), [0]

        def load() -> Traces:
            traces = self._load(names)
            size[0] = len(traces.time) * (100 + 4 * len(names))  # with what its properties will keep
            return traces

        return self._store.cache.get((self.run.record.id, Traces, names), lambda: size[0], load)

    @cached_property
    def _logs(self) -> AlignedLogs:
        return AlignedLogs(self.run, self._store.resolve)

    def _load(self, names: Sequence[str]) -> Traces:
        sources = {name: _headings_of(name, self.headings) for name in names}
        logs, fields, columns = self._logs, [*MEASURES, "law", "source", "target", "log"], {}
        del self._logs  # so that they are freed on return
        cases = MergedLog(logs).cases([*fields, "state_row", "law_row"] if names else fields)
        if names:
            from kinemap.traces.columns import read_columns

            columns = read_columns(logs, cases, sources)
        return traces_of(cases, logs.states.log.vocabulary, logs.laws.log.vocabulary, columns)


def _headings_of(name: str, headings: Sequence[str]) -> list[str]:
    """Those that a name may mean: one, or one of each log."""
    spellings = {name, *(f"{level}:{name}" for level in LEVELS)}
    if found := [heading for heading in headings if {heading, respelled(heading)} & spellings]:
        return found
    raise unknown("column", name, [heading.partition(":")[2] for heading in headings])


def traces_of(cases: Cases, states: Sequence[str], laws: Sequence[str], columns: Mapping[str, Column]) -> Traces:
    ids, offsets, fields, caseless = cases
    if not len(ids):
        raise WrongState("the merged log has no case")
    (laws, law), source, target = in_use(laws, fields["law"]), fields["source"], fields["target"]

    # A history of old and new values has no row for a case's first state. Give it one, of unknown time and cause.
    first, is_known = offsets[:-1].copy(), np.append(target != NONE, True)
    late, resumes = ~is_known[first], np.flatnonzero(is_known[1:] > is_known[:-1]) + 1
    first[late] = resumes[np.searchsorted(resumes, first[late])]
    first = first[first < offsets[1:]]
    implied = first[source[first] != NONE]

    def filled(values: np.ndarray, entry: float | Ints) -> np.ndarray:
        return np.insert(values, implied, entry) if len(implied) else values

    time, lag, confidence, link_confidence = (filled(fields[name], np.nan) for name in MEASURES)
    return Traces(
        ids=ids,
        offsets=offsets + np.searchsorted(implied, offsets),
        states=states,
        laws=laws,
        time=time,
        law=filled(law, NONE),
        source=filled(source, NONE),
        target=filled(target, source[implied]),
        lag=lag,
        confidence=confidence,
        link_confidence=link_confidence,
        log=filled(fields["log"], NONE),
        caseless=caseless,
        columns={name: column._replace(codes=filled(column.codes, NONE)) for name, column in columns.items()},
    )
