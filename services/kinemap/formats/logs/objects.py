"""A log in JSON: arrays of tokens, or objects that are nested in any way."""

import re
from collections import Counter
from functools import partial
from itertools import chain, islice
from typing import Any

from kinemap.core.errors import InvalidInput, NoEvents
from kinemap.core.log import Log
from kinemap.formats.cells import heading
from kinemap.formats.logs.columns import STATE, choose_columns, column_rank, header_roles
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.keyed import keyed_path, unkeyed
from kinemap.formats.logs.ocel import ocel_table
from kinemap.formats.logs.options import CONVERT, Reading
from kinemap.formats.logs.pages import checked_pages
from kinemap.formats.logs.sequences import arrays_of_strings, json_lines, sequence_log
from kinemap.formats.table.batches import SAMPLE_ROWS, Table
from kinemap.formats.table.nested import Objects, Route, nested_table, routes
from kinemap.formats.table.rows import roles_named
from kinemap.formats.text import Text, json_values, listed

LONGEST_PATH = 120
TRIED_ROUTES = 30
TRIED_ROWS = 200


def json_content(text: Text, reading: Reading) -> Log | Table:
    """Each of the two extensions is often given to the other format, so the content decides."""
    named, reading.format, case = reading.format, "jsonl", reading.options.case
    if not re.match(r"\s*(?:\{|\[\s*[\[{])", text.start):
        return sequence_log(json_lines(text), reading)
    first = list(islice(values := checked_pages(json_values(text.read(), text.name), reading), SAMPLE_ROWS))
    document, reading.format = first[0][1], "json"
    if isinstance(document, list):
        return _items([item for _, page in chain(first, values) for item in _listed(page)], reading)
    if "ocel:events" in document:
        raise InvalidInput(f"{text.name} is OCEL 1.0 JSON, {CONVERT}")
    if {"objectTypes", "objects", "events"} <= document.keys():
        return ocel_table(document, reading)
    is_event = roles_named(list(document), header_roles(reading.options)) > 1
    if not is_event and (path := keyed_path([page for _, page in first])) is not None:
        records = ((line, record) for line, page in chain(first, values) for record in unkeyed(page, path))
        return _object_table(records, reading, "line")
    arrays = [value for value in document.values() if isinstance(value, list) and value]
    if len(first) == 1 and not (is_event or arrays) and [] in document.values() and _is_flat(document):
        raise NoEvents(f"{text.name} holds no events")  # as in {"result": []}
    if len(first) == len(arrays) == 1 and named != "jsonl":
        # In {"events": [...], "count": 2} the rest is an envelope, unless it names the case.
        names = [heading(case)] if case else [*header_roles(reading.options)[0], "key"]
        own, item = [key for key, value in document.items() if isinstance(value, str)], arrays[0][0]
        if not isinstance(item, dict) or roles_named(own, [names]) <= roles_named(list(item), [names]):
            return _items(arrays[0], reading)
    reading.format = "jsonl" if first[1:] else named or "json"
    return _object_table(chain(first, values), reading, "line")


def _is_flat(document: dict[str, Any]) -> bool:
    return not any(isinstance(value, dict) for value in document.values())


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _items(items: list[Any], reading: Reading) -> Log | Table:
    """Sequences, or events, which may be grouped in arrays of their own."""
    if not isinstance(next(chain.from_iterable(map(_listed, items)), None), dict):
        return sequence_log([list(arrays_of_strings(enumerate(items, 1), f"{reading.name}, item"))], reading)
    return _object_table(((at, event) for at, item in enumerate(items, 1) for event in _listed(item)), reading, "item")


def _object_table(objects: Objects, reading: Reading, unit: str) -> Table:
    """The rows are the items of the array that best fits the options, or the objects themselves."""
    first = list(islice(objects := iter(objects), SAMPLE_ROWS))
    trials = _Trials(first, routes(first, reading.name), reading, unit)
    if not trials.is_sound():  # the first records may just have no history
        first += objects
        if (sizes := routes(first, reading.name, None)).keys() != trials.sizes.keys():
            trials = _Trials(first, sizes, reading, unit)
    rank = partial(column_rank, reading.options)
    return nested_table(chain(first, objects), trials.best(), reading.name, unit, rank)


class _Trials:
    """The first rows of each likely route, and what speaks against it."""

    def __init__(self, objects: Objects, sizes: Counter[Route], reading: Reading, unit: str) -> None:
        self.sizes, self._reading, name, options = sizes, reading, reading.name, reading.options
        self._faults: dict[Route, tuple[bool, ...]] = {}
        self._labels: dict[Route, set[str]] = {}  # of the innermost items
        self._refusals: list[str] = []
        self._paths: dict[str, None] = {}
        given = " ".join([options.case, options.event, options.time, *options.where])
        # The sprints in an issue's custom field have a state and a date, but are not its history.
        ways = [way for way in sizes if "customfield_" in given or "customfield_" not in "".join(way)]
        likely = sorted(ways, key=lambda way: (bool(way) and way[-1].rpartition(".")[2] not in given, -sizes[way]))
        for route in sorted(likely[:TRIED_ROUTES], key=len):
            rows = TRIED_ROWS if route else SAMPLE_ROWS
            trial = nested_table(objects, route, name, unit, partial(column_rank, options), rows)
            table = Headings(trial, Reading(name, options))
            self._paths |= dict.fromkeys(table.titles)
            try:
                self._faults[route] = _faults(table, route)
                self._labels[route] = {w for w, at in zip(table.words, table.depths, strict=True) if at == len(route)}
            except InvalidInput as refusal:
                self._refusals.append(str(refusal).partition(". Its columns")[0])

    def is_sound(self) -> bool:
        return any(not any(faults[:4]) for faults in self._faults.values())

    def best(self) -> Route:
        if not self._faults and (len(self._refusals) > 1 or self._lacks_changelog()):
            raise self._refusal()
        best = min(self._faults, key=self._faults.__getitem__, default=())
        others = {way: labels for way, labels in self._labels.items() if way and way != best}
        if alike := [way[-1] for way, labels in others.items() if labels == self._labels[best]]:
            self._reading.note(f"{listed(alike)} holds such events too, and was not read; --event gives a path")
        return best

    def _lacks_changelog(self) -> bool:
        """Jira's issues, as it sends them unless their history is asked for."""
        paths = " ".join(self._paths)
        return "fields.status.name" in paths and "histories" not in paths

    def _refusal(self) -> InvalidInput:
        # Where the event was found, the refusal is about what is still missing.
        problem = min(reversed(self._refusals), key=lambda text: ("holds the event" in text, "no column" in text))
        if self._lacks_changelog():
            cause = "Its issues have their present status and no history; in Jira, ask with expand=changelog"
            return InvalidInput(f"{problem}. {cause}")
        paths = sorted(self._paths, key=lambda path: column_rank(self._reading.options, path)[0])
        fix = "Give --case, --event and --time paths that lie one inside the other"
        return InvalidInput(f"{problem}. {fix}: {listed(paths, LONGEST_PATH)}")


def _faults(table: Headings, route: Route) -> tuple[bool, ...]:
    """What speaks against these rows being the events, the gravest first."""
    choose_columns(table)
    event, cases, history = table.roles["event"][0], table.cases(), "field" in table.roles
    inherited = bool(route) and not table.titles[event].startswith(route[-1] + ".")
    caseless = "case" not in table.roles
    if route and route[-1].endswith("spans"):  # a trace may well have one span, and the span many events
        return caseless, inherited, False
    unchanging = len(set(zip(cases, table.cells(event), strict=True))) == len(set(cases))
    outermost = not route and (table.options.level != "state" or table.words[event].endswith(STATE))
    return caseless, inherited, len(set(cases)) == len(cases), unchanging and not history, not (outermost or history)
