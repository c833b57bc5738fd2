"""Which columns of a table hold the case, the event and the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import cleaned, heading
from kinemap.formats.logs.layouts import NUMBER_SHAPE, layout_of, plain, shape_of
from kinemap.formats.logs.options import NO_COLUMN, LogOptions
from kinemap.formats.logs.times import NO_TIME
from kinemap.formats.text import listed, shown

# By role, the positions of the columns that are joined to make it. An `order` is a count, where there is no `time`.
Choice: TypeAlias = dict[str, list[int]]


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Headings as `heading` spells them, the surest first.
CASE = _words("caseid caseconceptname case casename casenumber casekey traceid trace processinstanceid sequenceid")
THINGS = _words("session ticket incident issue episode order request run walk journey instance user customer patient")
CASE_LIKE = tuple(thing + ending for thing in THINGS for ending in ("", "id", "key", "number", "no"))
LAW = _words("activity conceptname activityname action actionname law eventname event eventtype operation task")
STATE = _words("state status newstate newstatus tostate tostatus statename statusname stage phase")
END = _words("completetimestamp completetime endtimestamp endtime enddate completedat end complete")
START = _words("starttimestamp starttime startdate startedat start")
MOMENT = _words("timetimestamp timestamp datetime eventtimestamp eventtime time ts date eventdate changedat updatedat")
MOMENT += ("sysupdatedat",)
CREATION = ("createdat", "created")
TIME_OF_DAY = _words("time timeofday clock hour")
ORDER = _words("step seq sequence sequencenumber position order eventindex")
LIFECYCLE = ("lifecycletransition", "lifecycle")
# The steps of an activity in the XES standard, other than `complete`.
UNFINISHED = _words("schedule assign reassign start suspend resume withdraw autoskip manualskip ateabort piabort")


def recognised_roles(cells: Sequence[str], options: LogOptions) -> int:
    """How many of case, event and time a row names, which tells a header from a title and from data."""
    headings = set(map(heading, cells))
    roles = (
        (options.case, CASE + CASE_LIKE),
        (options.event, LAW + STATE),
        (options.time, END + START + MOMENT + CREATION),
    )
    return sum(
        not headings.isdisjoint([*usual, *(heading(part) for part in [given, *given.split("+")] if _is_name(part))])
        for given, usual in roles
    )


def choose_columns(header: list[str], sample: list[list[str]], name: str, options: LogOptions) -> Choice:
    """The columns that the options give, and otherwise those with the usual names."""
    table = _Table(header, list(map(heading, header)), sample, name)
    choice = {role: table.given(f"--{role}", getattr(options, role)) for role in ("case", "event", "time")}
    lifecycle = _lifecycle(table, choice["event"])
    choice["event"] = choice["event"] or _event(table, options.level, lifecycle + choice["case"])
    if not options.time:
        choice["time"] = _time(table, choice["event"], choice["case"])
    if not options.case:
        choice["case"] = _case(table, choice["event"] + choice["time"], options.gap)
    if not options.time and not choice["time"]:
        counts = [column for column in table.named(ORDER) if table.kinds(column) == {"number"}]
        choice["order"] = [column for column in counts if column not in choice["case"] + choice["event"]][:1]
    if options.gap and not choice["time"]:
        raise table.refusal("--gap needs a time column", "--time")
    return {role: columns for role, columns in (choice | {"lifecycle": lifecycle}).items() if columns}


def column_names(choice: Choice, header: Sequence[str]) -> dict[str, str]:
    return {role: "+".join(cleaned(header[i]) or str(i + 1) for i in columns) for role, columns in choice.items()}


def level_of(title: str) -> str:
    """`state` or `law` if a column's name is a usual one for only that level."""
    word = heading(title)
    return "state" if word in STATE else "law" if word in ("action", "actionname", "law", "operation") else ""


def time_kind(cell: str) -> str:
    """`moment`, `date`, `clock`, `number`, `text`, or nothing for a blank."""
    shape = shape_of(plain(cell))
    if shape in NO_TIME:
        return ""
    if NUMBER_SHAPE.fullmatch(shape):
        return "number"
    layout = layout_of(shape)
    if layout is None:
        return "text"
    return "clock" if not layout.has_date else "moment" if layout.has_clock else "date"


@dataclass(frozen=True)
class _Table:
    header: list[str]
    headings: list[str]
    sample: list[list[str]]
    name: str

    def cells(self, column: int) -> list[str]:
        return [row[column].strip() if column < len(row) else "" for row in self.sample]

    def kinds(self, column: int) -> set[str]:
        return set(map(time_kind, set(self.cells(column)))) - {""}

    def is_dated(self, column: int) -> bool:
        """Most of its cells are dates. The rest may be a repeated header, or faults to be named later."""
        kinds = [kind for kind in map(time_kind, self.cells(column)) if kind]
        return 2 * sum(kind in ("moment", "date") for kind in kinds) > len(kinds)

    def named(self, usual: Sequence[str]) -> list[int]:
        present = [title for title in usual if title in self.headings]
        return [column for title in present for column, other in enumerate(self.headings) if other == title]

    def first(self, columns: list[int], flag: str) -> list[int]:
        """The first of these columns, unless another of the same name holds something else."""
        twins = [column for column in columns if self.headings[column] == self.headings[columns[0]]]
        if any(self.cells(twin) != self.cells(twins[0]) for twin in twins):
            choices = " or ".join(f"{flag} {twin + 1}" for twin in twins)
            raise InvalidInput(f"{self.name} has several columns named {shown(self.header[twins[0]])}; give {choices}")
        return twins[:1]

    def only(self, columns: list[int], flag: str) -> list[int]:
        if len(columns) > 1:
            titles = listed([self.header[column] for column in columns])
            raise InvalidInput(f"{self.name}: the {flag[2:]} could be any of {titles}; give {flag} and one of them")
        return columns

    def given(self, flag: str, wanted: str) -> list[int]:
        if not wanted or (wanted == NO_COLUMN and flag != "--event"):
            return []
        if is_position(wanted) and 1 <= int(wanted) <= len(self.header):
            return [int(wanted) - 1]
        exact = [column for column, title in enumerate(self.header) if cleaned(title) == cleaned(wanted)]
        if exact or ("+" not in wanted and _is_name(wanted) and self.named([heading(wanted)])):
            return self.first(exact or self.named([heading(wanted)]), flag)
        if "+" in wanted and all(parts := wanted.split("+")):
            return [column for part in parts for column in self.given(flag, part)]
        raise self.refusal(f"there is no column {shown(wanted)}", flag)

    def refusal(self, problem: str, flag: str, otherwise: str = "") -> InvalidInput:
        columns = listed(list(map(cleaned, self.header)))
        fix = f"give {flag} and a column's name or number{otherwise}"
        return InvalidInput(f"{self.name}: {problem}. Its columns are {columns}; {fix}")


def is_position(wanted: str) -> bool:
    return wanted.isdecimal() and len(wanted) < 7


def _is_name(wanted: str) -> bool:
    return bool(heading(wanted)) and wanted != NO_COLUMN and not heading(wanted).isdecimal()


def _lifecycle(table: _Table, event: list[int]) -> list[int]:
    columns = table.named(LIFECYCLE)
    if table.named(LAW):  # some exporters call it `status`
        steps = {column: set(map(heading, table.cells(column))) - {""} for column in table.named(["status"])}
        columns += [c for c, words in steps.items() if {"start", "complete"} <= words <= {"complete", *UNFINISHED}]
    return [column for column in columns if column not in event][:1]


def _event(table: _Table, level: str, taken: list[int]) -> list[int]:
    free = [column for column in range(len(table.header)) if column not in taken]
    laws, states = ([column for column in table.named(usual) if column in free] for usual in (LAW, STATE))
    like_states = [column for column in free if table.headings[column].endswith(("state", "status"))]
    if laws and not (level == "state" and like_states + states):
        return table.first(laws, "--event")
    if states:
        return table.first(states, "--event")
    if like_states:
        return table.only(like_states, "--event")
    otherwise = ". If the file has no header, give numbers; if it holds one sequence a line, give --format lines"
    raise table.refusal("cannot tell which column holds the event", "--event", otherwise)


def _case(table: _Table, taken: list[int], gap: float) -> list[int]:
    if sure := [column for column in table.named(CASE) if column not in taken]:
        return table.first(sure, "--case")
    likely = table.only([column for column in table.named(CASE_LIKE) if column not in taken], "--case")
    if not likely and not gap:
        otherwise = ". If there is none, give --gap SECONDS to cut the log at pauses, or --case none for one sequence"
        raise table.refusal("cannot tell which column holds the case", "--case", otherwise)
    return likely


def _time(table: _Table, event: list[int], case: list[int]) -> list[int]:
    # A state is entered when its row starts, and a law has had its effect when its row ends.
    of_states = table.headings[event[0]].endswith(STATE)
    usual = (START + MOMENT + END if of_states else END + MOMENT + START) + CREATION
    free = [column for column in range(len(table.header)) if column not in event + case]
    named = [column for column in table.named(usual) if column in free]
    numeric = [column for column in named if table.kinds(column) == {"number"}]
    time = table.first([column for column in named if table.is_dated(column)] or numeric, "--time")
    if not time:
        unread = [column for column in named if table.kinds(column) - {"clock"}]
        time = unread[:1] or table.only([column for column in free if table.is_dated(column)], "--time") or named[:1]
    if time and table.kinds(time[0]) == {"date"}:
        title = table.headings[time[0]].replace("date", "time")
        clocks = [column for column in table.named([title, *TIME_OF_DAY]) if table.kinds(column) == {"clock"}]
        return time + clocks[:1]
    return time
