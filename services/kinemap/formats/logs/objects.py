"""Events that are sets of named values: JSON objects, and the events of an XES file."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias
from xml.parsers import expat

from kinemap.core import limits
from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.formats.logs.events import Events, Findings
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.logs.table import Head, gather
from kinemap.formats.rows import SAMPLE_ROWS, Row
from kinemap.formats.text import BLOCK_BYTES, shown

Record: TypeAlias = tuple[int, dict[str, Any]]  # a line number, and values by key

KEY_RECORDS = 20_000  # the keys of this many events are the columns to choose from
KEYS = 2000  # more than this are ids used as keys, and not columns
TRACE_NAME = "case:concept:name"


def record_events(
    records: Iterator[Record], name: str, options: LogOptions, findings: Findings, unit: str = "line"
) -> Events:
    first = list(islice(records, KEY_RECORDS))
    header = list(dict.fromkeys(key for _, values in first for key in values))[:KEYS]
    if not header:
        raise InvalidInput(f"{name} holds no events")
    sample = [[_text(values.get(key)) for key in header] for _, values in first[:SAMPLE_ROWS]]
    choice = Head(header, 0, 0, sample, 0).choose(name, options, findings)
    chosen = [column for columns in choice.values() for column in columns]
    keys = [header[column] for column in chosen]
    place = f"{name}, {unit}"
    rows = (Row(line, [_cell(values, key, place, line) for key in keys]) for line, values in chain(first, records))
    events = gather(rows, {role: list(map(chosen.index, columns)) for role, columns in choice.items()}, name)
    return replace(events, unit=unit)


def _cell(values: dict[str, Any], key: str, place: str, line: int) -> str:
    value = values.get(key)
    if isinstance(value, list):
        raise InvalidInput(f"{place} {line}: {shown(key)} holds a list; give one event an object")
    return _text(value)


def _text(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else ""


def json_records(values: Iterator[tuple[int, Any]], name: str, unit: str = "line") -> Iterator[Record]:
    for line, value in values:
        if not isinstance(value, dict):
            raise InvalidInput(f"{name}, {unit} {line}: expected an object, as for the events before it")
        yield line, _flattened(value, name, 1) if dict in map(type, value.values()) else value


def _flattened(values: dict[str, Any], name: str, depth: int) -> dict[str, Any]:
    """`{"case": {"id": 1}}` has the key `case.id`."""
    limits.at_most(f"the nesting of objects in {name}", depth, limits.NESTING)
    flat = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat.update({f"{key}.{inner}": leaf for inner, leaf in _flattened(value, name, depth + 1).items()})
        else:
            flat[key] = value
    return flat


def xes_records(path: Path, name: str, findings: Findings) -> Iterator[Record]:
    """Each event's own attributes, and those of its trace with `case:` before their keys."""
    reader = _XesReader(name)
    try:
        with path.open("rb") as stream:
            while block := stream.read(BLOCK_BYTES):
                reader.parser.Parse(block)
                yield from reader.finished
                reader.finished.clear()
        reader.parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InvalidInput(f"{name} is not well-formed XML ({error}); export it again, in UTF-8") from None
    yield from reader.finished
    findings.skip("traces with no events", reader.empty_traces)
    findings.skip("events outside any trace", reader.stray_events)


class _XesReader:
    """Streams log > trace > event. Attributes nested in other attributes are metadata, and are passed over."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.finished: list[Record] = []
        self.empty_traces = self.stray_events = 0
        self._open: list[str] = []
        self._trace: dict[str, str] = {}
        self._events: list[Record] = []
        self._trace_names: set[str] = set()
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype

    def _refuse_doctype(self, *_declaration: object) -> None:
        raise InvalidInput(f"{self._place()}: XES has no DOCTYPE, and entities are not read; remove it")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        match self._open:
            case ["log", "trace", "event"]:
                self._events[-1][1][attributes.get("key", "")] = attributes.get("value", "")
            case ["log", "trace"] if tag == "event":
                self._events.append((self.parser.CurrentLineNumber, {}))
            case ["log", "trace"]:
                self._trace["case:" + attributes.get("key", "")] = attributes.get("value", "")
            case ["log"]:
                self.stray_events += tag == "event"
            case [] if tag != "log":
                raise InvalidInput(f"{self._place()}: an XES file starts with <log>, and this one with {shown(tag)}")
            case _ if len(self._open) >= limits.NESTING:
                raise LimitExceeded(f"{self._place()}: elements are nested past the limit of {limits.NESTING}")
        self._open.append(tag)

    def _end(self, _tag: str) -> None:
        if self._open.pop() != "trace" or len(self._open) != 1:
            return
        # A trace is a case whatever it is called, so a missing or repeated name must not merge two of them.
        title = self._trace.get(TRACE_NAME, "").strip()
        while not title or title in self._trace_names:
            title += f"#{len(self._trace_names) + 1}"
        self._trace_names.add(title)
        self._trace[TRACE_NAME] = title
        self.finished += [(line, values | self._trace) for line, values in self._events]
        self.empty_traces += not self._events
        self._trace, self._events = {}, []

    def _place(self) -> str:
        return f"{self.name}, line {self.parser.CurrentLineNumber}"
