"""From a stored alignment to its Traces."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput, WrongState, unknown
from kinemap.core.parallel import read_ahead
from kinemap.formats.cells import respelled
from kinemap.formats.table.write import TEXT
from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.coding import CaseStarts, CellCodes, Codes, on_one_vocabulary, seconds
from kinemap.merged.reading import MergedLog
from kinemap.store.store import Store
from kinemap.traces.traces import NONE, Column, Traces

NUMBERS = "lag", "confidence", "link_confidence"
NAMES = "law", "from", "to", "log"
LEVELS = "state", "law"


class TraceReader:
    def __init__(self, store: Store, reference: str) -> None:
        self._store, self.run = store, store.resolve(reference)
        self.run.record.require_alignment()

    @cached_property
    def headings(self) -> list[str]:
        """Of the source columns, as `state:NAME` or `law:NAME`."""
        return [name for name in self._merged.schema.names if ":" in name]

    def read(self, columns: Iterable[str] = ()) -> Traces:
        """With these source columns, named as in their files or by their headings."""
        names, size = tuple(sorted(set(columns))), [0]

        def load() -> Traces:
            traces = self._load(names)
            size[0] = len(traces.time) * (100 + 4 * len(names))  # with what its properties will keep
            return traces

        return self._store.cache.get((self.run.record.id, Traces, names), lambda: size[0], load)

    @cached_property
    def _merged(self) -> MergedLog:
        return MergedLog(AlignedLogs(self.run, self._store.resolve))

    def _load(self, names: Sequence[str]) -> Traces:
        sources = {name: self._headings_of(name) for name in names}
        headings = sorted({heading for some in sources.values() for heading in some})
        batches = self._merged.coded_batches(["case", "time", *NAMES, *NUMBERS, *headings])
        del self._merged  # so that its logs are freed with the last batch
        return traces_of(read_ahead(batches), sources)

    def _headings_of(self, name: str) -> list[str]:
        spellings = {name, *(f"{level}:{name}" for level in LEVELS)}
        if found := [heading for heading in self.headings if {heading, respelled(heading)} & spellings]:
            return found
        raise unknown("column", name, [heading.partition(":")[2] for heading in self.headings])


def traces_of(batches: Iterable[pa.Table], sources: dict[str, list[str]]) -> Traces:
    """`sources` has the one or two headings of each source column."""
    cases, names, caseless = CaseStarts(), {name: Codes() for name in NAMES}, Counter[str]()
    cells = {heading: CellCodes() for headings in sources.values() for heading in headings}
    numbers: dict[str, list[Floats]] = {name: [] for name in ("time", *NUMBERS)}
    for rows in batches:
        if rows["case"].null_count:
            lost = rows["log"].filter(pc.and_(rows["case"].is_null(), rows["law"].is_valid()))
            caseless.update({each["values"]: each["counts"] for each in lost.cast(TEXT).value_counts().to_pylist()})
            rows = rows.filter(rows["case"].is_valid())
        cases.add(rows["case"])
        for name, codes in (names | cells).items():
            codes.add(rows[name])
        for name, parts in numbers.items():
            parts.append(seconds(rows[name]) if name == "time" else rows[name].to_numpy())
    ids, offsets = cases.finish()
    if not len(ids):
        raise WrongState("the merged log has no case")
    (laws, law), (logs, log) = names["law"].finish(), names["log"].finish()
    states, (source, target) = on_one_vocabulary([names["from"].finish(), names["to"].finish()])

    # A history of old and new values has no row for a case's first state. Give it one, of unknown time and cause.
    known = np.flatnonzero(target != NONE)
    owner = np.asarray(np.searchsorted(known, offsets[:-1]))
    first = known[owner[np.diff(owner, append=len(known)) > 0]]
    implied = first[source[first] != NONE]

    def filled(values: np.ndarray, entry: float | Ints) -> np.ndarray:
        return np.insert(values, implied, entry) if len(implied) else values

    time, lag, confidence, link_confidence = (filled(np.concatenate(parts), np.nan) for parts in numbers.values())
    coded = {heading: codes.finish() for heading, codes in cells.items()}
    columns = {name: _column(name, {each: coded[each] for each in headings}) for name, headings in sources.items()}
    return Traces(
        ids=ids,
        offsets=offsets + np.searchsorted(implied, offsets),
        states=states.to_pylist(),
        laws=laws.to_pylist(),
        time=time,
        law=filled(law, NONE),
        source=filled(source, NONE),
        target=filled(target, source[implied]),
        lag=lag,
        confidence=confidence,
        link_confidence=link_confidence,
        log=filled(log, NONE),
        caseless=np.array([caseless[name] for name in dict.fromkeys([*logs.to_pylist(), *caseless])], int),
        columns={name: column._replace(codes=filled(column.codes, NONE)) for name, column in columns.items()},
    )


def _column(name: str, sides: Mapping[str, tuple[pa.Array, Ints]]) -> Column:
    """A name that both logs have means one column if they never disagree, as when they are one table."""
    values, codes = on_one_vocabulary(list(sides.values()))
    first, last = codes[0], codes[-1]
    if ((first != last) & (first != NONE) & (last != NONE)).any():
        raise InvalidInput(f"the two logs differ in their column {name!r}; write state:{name} or law:{name}")
    return Column(np.maximum(first, last), values, is_of_actions=next(iter(sides)).startswith("law:"))
