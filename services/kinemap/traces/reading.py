"""From a stored alignment to its Traces."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Ints
from kinemap.core.errors import InvalidInput, WrongState, unknown
from kinemap.core.groups import in_use
from kinemap.formats.cells import respelled
from kinemap.merged.aligned import LEVELS, AlignedLogs
from kinemap.merged.coding import coded, on_one_vocabulary
from kinemap.merged.reading import MEASURES, Cases, MergedLog
from kinemap.merged.rows import picked
from kinemap.store.store import Store
from kinemap.traces.traces import NONE, Column, Traces


class TraceReader:
    def __init__(self, store: Store, reference: str) -> None:
        self._store, self.run = store, store.resolve(reference)
        self.run.record.require_alignment()

    @cached_property
    def headings(self) -> list[str]:
        """Of the source columns, as `state:NAME` or `law:NAME`."""
        return [name for name in MergedLog(self._logs).schema.names if ":" in name]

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
        logs, sources = self._logs, {name: self._headings_of(name) for name in names}
        del self._logs  # so that they are freed on return
        rows = ["state_row", "law_row"] if names else []
        cases = MergedLog(logs).cases([*MEASURES, "law", "source", "target", "log", *rows])
        headings, cells = sorted({heading for some in sources.values() for heading in some}), {}
        for side, level in enumerate(LEVELS):
            own = [heading.partition(":")[2] for heading in headings if heading.startswith(f"{level}:")]
            for name, column in zip(own, logs.cells(side, own).columns if own else (), strict=True):
                texts, codes = coded(column)
                used, codes = in_use(texts.to_pylist(), picked(codes, cases.fields[f"{level}_row"], NONE))
                cells[f"{level}:{name}"] = pa.array(used, texts.type), codes
        columns = {name: _column(name, {each: cells[each] for each in some}) for name, some in sources.items()}
        return traces_of(cases, logs.states.log.vocabulary, logs.laws.log.vocabulary, columns)

    def _headings_of(self, name: str) -> list[str]:
        spellings = {name, *(f"{level}:{name}" for level in LEVELS)}
        if found := [heading for heading in self.headings if {heading, respelled(heading)} & spellings]:
            return found
        raise unknown("column", name, [heading.partition(":")[2] for heading in self.headings])


def traces_of(cases: Cases, states: Sequence[str], laws: Sequence[str], columns: Mapping[str, Column]) -> Traces:
    ids, offsets, fields, caseless = cases
    if not len(ids):
        raise WrongState("the merged log has no case")
    (laws, law), source, target = in_use(laws, fields["law"]), fields["source"], fields["target"]

    # A history of old and new values has no row for a case's first state. Give it one, of unknown time and cause.
    known = np.flatnonzero(target != NONE)
    owner = np.asarray(np.searchsorted(known, offsets[:-1]))
    first = known[owner[np.diff(owner, append=len(known)) > 0]]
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


def _column(name: str, sides: Mapping[str, tuple[pa.Array, Ints]]) -> Column:
    """A name that both logs have means one column if they never disagree, as when they are one table."""
    values, codes = on_one_vocabulary(list(sides.values()))
    first, last = codes[0], codes[-1]
    if ((first != last) & (first != NONE) & (last != NONE)).any():
        raise InvalidInput(f"the two logs differ in their column {name!r}; write state:{name} or law:{name}")
    return Column(np.maximum(first, last), values, is_of_actions=next(iter(sides)).startswith("law:"))
