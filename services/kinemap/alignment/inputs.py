"""What an alignment reads besides its logs: their files' columns, and what the user knows."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.files import BLANK, Column, File, Headers, Joining
from kinemap.alignment.recovery.types import Hints, hints_of
from kinemap.alignment.requests import LINKING, clock_offset_of
from kinemap.core.arrays import Ints
from kinemap.core.errors import InvalidInput, unknown
from kinemap.core.links import KnownLink
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel
from kinemap.core.source import NO_ROW, Part
from kinemap.core.space import Partition
from kinemap.formats.cells import heading
from kinemap.formats.logs.columns import level_named_by
from kinemap.formats.pairs import Known, read_known
from kinemap.formats.table.arrays import to_numpy
from kinemap.formats.text import shown
from kinemap.jobs.job import Job
from kinemap.merged.aligned import cells_of, side_of
from kinemap.merged.rows import Side
from kinemap.rpc.wire import unpack
from kinemap.store.products import SOURCE, SPACE
from kinemap.store.run import StoredRun
from kinemap.v1.alignment_pb2 import AlignRequest
from kinemap.v1.world_pb2 import ImportLogRequest, LogSummary

TWO_FILES = "give the law log as a second file"

Cells = Callable[[int, Sequence[str]], pa.Table]  # some columns of the state log, for 0, or of the law log


def known_of(request: AlignRequest, job: Job) -> tuple[list[Known], list[KnownLink]]:
    known: list[Known | KnownLink] = [*_rows_in(request), *links_in(request)]
    if request.HasField("known_file"):
        with job.open(request.known_file) as path:
            known += read_known(path, request.known_file.name)
    links = [link for link in known if isinstance(link, KnownLink)]
    if links and (request.one_table or request.method not in LINKING):
        raise InvalidInput("known links are for linking two files; leave them out")
    return [row for row in known if isinstance(row, Known)], links


def _rows_in(request: AlignRequest) -> list[Known]:
    return [
        Known(
            law=None if row.automatic else row.law,
            source=row.source if row.HasField("source") else None,
            target=None if row.nowhere_else else row.target,
            forbidden=row.forbidden,
            line=0,
        )
        for row in request.known
    ]


def links_in(request: AlignRequest) -> list[KnownLink]:
    return [KnownLink(link.state_case, link.law_case, not link.forbidden) for link in request.known_links]


def hints_in(request: AlignRequest) -> Hints:
    return hints_of(((row.law, row.source, row.target, row.forbidden) for row in _rows_in(request)), request.use_names)


def with_answers(request: AlignRequest, rows: Sequence[Known], links: Sequence[KnownLink]) -> AlignRequest:
    """A copy with no file, and with these links for its own. A row takes the place of its own answer about that row."""
    copy, answered = AlignRequest(), {(row.law, row.source, row.target) for row in rows}
    copy.CopyFrom(request)
    for field in "known", "known_links", "known_file":
        copy.ClearField(field)
    for row in [*(row for row in _rows_in(request) if (row.law, row.source, row.target) not in answered), *rows]:
        added = copy.known.add(law=row.law, source=row.source, target=row.target, forbidden=row.forbidden)
        added.automatic, added.nowhere_else = row.law is None, row.target is None
    for link in links:
        copy.known_links.add(state_case=link.state_case, law_case=link.law_case, forbidden=not link.is_certain)
    return copy


def vectors_for(log: Log, run: StoredRun, kind: str) -> Partition:
    """The run's partition of this kind, or its only one, which must have some of the log's tokens."""
    space = run.load(SPACE)
    if kind not in space and len(space) > 1:
        raise InvalidInput(f"{run.record.label} has no {kind} vectors; it has {', '.join(space)}")
    partition = space.get(kind) or next(iter(space.values()))
    if partition.rows.keys().isdisjoint(log.vocabulary):
        raise InvalidInput(
            f"{run.record.label} has a vector for no token of the {kind} log; name a space trained on it"
        )
    return partition


def joining_of_inputs(request: AlignRequest, job: Job, states: Log, laws: Log) -> Joining:
    runs = job.input(request.states), job.input(request.laws)
    sides = side_of(runs[0], states), side_of(runs[1], laws)
    return joining_of(request, sides, lambda side, names: cells_of(runs[side], names), _shared_rows(request, job))


def joining_of(request: AlignRequest, sides: Sequence[Side], cells: Cells, rows: tuple[Ints, Ints] | None) -> Joining:
    """`rows` are those of the events, if one table holds both logs."""
    if rows is not None:
        return Joining(rows=rows, laws=[File(sides[1].name)], other_cases=len(sides[1].source.other_cases))
    names = [{name for part in side.parts for name in (*_evidence(part), _id_column(part))} for side in sides]
    ignored = _ignored(request.ignored_columns, names)
    matched = [(_named(pair.state_column, names[0]), _named(pair.law_column, names[1])) for pair in request.matches]
    if both := [name for pair in matched for name, own in zip(pair, ignored, strict=True) if name in own]:
        raise InvalidInput(f"column {shown(both[0])} is both matched and ignored; keep one")
    ours, theirs = in_parallel(lambda at: _files(sides[at], partial(cells, at), ignored[at]), (0, 1))
    other_cases, headers = len(sides[1].source.other_cases), _headers(sides)
    return Joining(clock_offset_of(request), None, ours[0], theirs, matched, links_in(request), other_cases, headers)


def _headers(sides: Sequence[Side]) -> Headers:
    first, second = ({level_named_by("+".join(part.roles.get("event", ()))) for part in side.parts} for side in sides)
    if (first, second) == ({"law"}, {"state"}):
        return "swapped"
    return "as given" if first != second and (first == {"state"} or second == {"law"}) else "neither"


def _evidence(part: Part) -> list[str]:
    """The columns that have no role in the log, and a guessed case column. Without roles, none is known to be free."""
    taken = {name for names in part.roles.values() for name in names} - {*part.case_guesses}
    return [name for name in part.columns if name not in taken] if part.roles else []


def _id_column(part: Part) -> str:
    return "+".join(part.roles.get("case", ())) or "case"


def _named(wanted: str, names: Collection[str]) -> str:
    found = [name for name in sorted(names) if name == wanted] or [
        n for n in sorted(names) if heading(n) == heading(wanted)
    ]
    if not found:
        raise unknown("column to compare", wanted, sorted(names))
    return found[0]


def _ignored(wanted: Sequence[str], names: Sequence[set[str]]) -> list[set[str]]:
    ignored: list[set[str]] = [set(), set()]
    for given in wanted:
        level, _, rest = given.partition(":")
        sides = {"state": [0], "law": [1]}.get(level, [0, 1])
        name = _named(given if len(sides) == 2 else rest, {name for side in sides for name in names[side]})
        for side in sides:
            ignored[side] |= {other for other in names[side] if heading(other) == heading(name)}
    return ignored


def _files(side: Side, read: Callable[[Sequence[str]], pa.Table], ignored: set[str]) -> list[File]:
    own, columns = [[name for name in _evidence(part) if name not in ignored] for part in side.parts], {}
    if wanted := list(dict.fromkeys(name for names in own for name in names)):
        cells = read(wanted)
        columns = {name: _column(cells[name].chunk(0), side.source.event_row) for name in wanted}
    numbers = None
    if any(part.case_guesses or not part.has_ids for part in side.parts):  # only single actions are named by their rows
        numbers = side.numbers_of(side.source.event_row)
    return [
        File(
            part.name,
            part.first_case,
            part.has_ids,
            None if _id_column(part) in ignored else _id_column(part),
            {name: columns[name] for name in names},
            part.case_guesses if set(part.case_guesses) <= set(names) else (),
            numbers,
        )
        for part, names in zip(side.parts, own, strict=True)
    ]


def _column(cells: pa.Array, rows: Ints) -> Column:
    """A row of a file that lacks the column is null."""
    if pa.types.is_dictionary(cells.type):
        values, code = (
            cells.dictionary,
            np.where(to_numpy(cells.is_valid(), bool), to_numpy(cells.indices, np.int32), BLANK),
        )
    else:
        values, code = cells, np.arange(len(cells), dtype=np.int32)
    is_filled = to_numpy(pc.and_kleene(values.is_valid(), pc.binary_length(values).cast(pa.bool_())), bool)
    code = np.where(np.append(is_filled, False)[code], code, BLANK)
    return Column(values, np.where(rows == NO_ROW, BLANK, code[rows]))


def _shared_rows(request: AlignRequest, job: Job) -> tuple[Ints, Ints] | None:
    """The table's row of each event of the state log and of the law log. None unless they are from one table.

    One file may hold two tables, which are linked as two files are: two sheets, or JSON with its changes in an array
    inside each action.
    """
    if not request.one_table:
        return None
    runs = job.input(request.states), job.input(request.laws)
    if not all(run.record.has(SOURCE) for run in runs):
        raise InvalidInput(f"only a table with a column of states and a column of actions holds both logs; {TWO_FILES}")
    states, laws = (run.load(SOURCE) for run in runs)
    sheets = {heading(unpack(run.record.request, ImportLogRequest).sheet) for run in runs}
    if states.rows != laws.rows or len(sheets) > 1:
        return None
    state_column, law_column = (unpack(run.record.result, LogSummary).columns.get("event", "") for run in runs)
    if state_column == law_column and np.isin(states.event_row[states.event_row != NO_ROW], laws.event_row).any():
        raise InvalidInput(
            f"the table shows only one level, in column {shown(state_column)}, and needs a column of states and a"
            f" column of actions; name them with --event STATES --event ACTIONS, or {TWO_FILES}"
        )
    return states.event_row, laws.event_row
