"""Which columns of a table hold the case, the event and the time."""

import re

from kinemap.formats.cells import cleaned, heading
from kinemap.formats.logs.case_columns import CASE, CASE_LIKE, RECORD, choose_case
from kinemap.formats.logs.headings import Headings, is_name, words
from kinemap.formats.logs.history import (
    FIELD,
    NEW,
    OLD,
    field_by_values,
    find_change,
    history_roles,
    naming_fields,
    old_state,
)
from kinemap.formats.logs.lifecycle import LIFECYCLE, UNFINISHED
from kinemap.formats.logs.options import NO_COLUMN, LogOptions
from kinemap.formats.logs.time_columns import SURE_TIMES, choose_time, choose_zone, kind_of
from kinemap.formats.table.rows import Roles
from kinemap.formats.text import shown

LAW = words("activity conceptname activityname action actionname law eventname event eventtype operation task")
LAW += ("operationname", "spanname")
ONLY_LAW = words("action actionname law operation")  # an activity or an event may also be a state
STATE = words("state status newstate newstatus tostate tostatus statename statusname stage phase stagename tostage")
OLD_STATE = words("oldstate oldstatus fromstate fromstatus previousstate previousstatus fromstage")
LIKE_STATE = re.compile("(?:state|status)(?:newvalue)?$")
NO_STATE = re.compile(r"case:\S|\(case\)|trace_?state$", re.IGNORECASE)  # of a whole case, as pm4py and Disco mark it
ORDER = words("step seq sequence sequencenumber seqno seqnum sequenceno position order eventindex")
FRACTION = words("nanos nanosec nanosecond nanoseconds nsec")  # past the second, as in Protocol Buffers and ROS
USUAL = frozenset([*CASE, *CASE_LIKE, *RECORD, *LAW, *STATE, *SURE_TIMES, *FIELD, *NEW, *OLD, *LIFECYCLE, "name"])
REPORTED_ROLES = "case", "event", "time", "order", "lifecycle", "field", "old", "zone"


def header_roles(options: LogOptions) -> Roles:
    """The names of case, event and time, which tell a header from a title and from data."""
    roles = (options.case, CASE + CASE_LIKE + RECORD[:4]), (options.event, (*LAW, *STATE, "newvalue"))
    return [
        {*usual, *(heading(part) for part in [given, *given.split("+")] if is_name(part))}
        for given, usual in (*roles, (options.time, SURE_TIMES))
    ]


def column_rank(options: LogOptions, label: str) -> tuple[bool, int]:
    """Of too many columns, those that a flag names or that have a usual name are read, and then the least nested."""
    given = " ".join([options.case, options.event, options.time, *options.where, *options.keep])
    word = heading(label.rpartition(".")[2])
    return not (label in given or word in USUAL), label.count(".")


def choose_columns(table: Headings) -> None:
    """Gives each role the columns that the options name, and otherwise those with the usual names."""
    options, roles = table.options, table.roles
    roles |= {role: table.given(f"--{role}", getattr(options, role)) for role in ("case", "event", "time")}
    roles["lifecycle"] = _lifecycle(table, roles["event"])
    if options.event or options.level == "state" or not table.named(LAW):
        table.change = find_change(table, roles["event"], options.level)
    if table.change:
        roles |= history_roles(table, table.change, options.level)
        table.old_beside = "field"
    roles["event"] = roles["event"] or _event(table, options.level, roles["lifecycle"] + roles["case"])
    if options.level == "state" and not table.change and table.named(LAW, roles["event"]):
        # A row's action leads from its old state, so a case's first action does not open it.
        before = ["from"] if (word := table.words[roles["event"][0]]) == "to" else OLD_STATE * (word in STATE)
        roles["old"] = table.named(before)[:1]
        table.old_beside = "action" * bool(roles["old"])
    if options.level != "law" and not table.old_beside and len(roles["event"]) == 1:
        roles["old"] = old_state(table, roles["event"][0])
    doubt = None if options.case else choose_case(table)
    if table.change:
        table.change = field_by_values(table, table.change)
        roles |= history_roles(table, table.change, options.level)
    taken = [column for role in ("event", "case", "old", "was", "now") for column in roles.get(role, ())]
    if not options.time:
        level = options.level or ("state" if table.words[roles["event"][0]].endswith(STATE) else "law")
        roles["time"], roles["start"] = choose_time(table, taken, level)
    roles["zone"] = choose_zone(table)
    if doubt and not (options.level == "law" and roles["time"]):  # timed actions can be linked without their case
        raise doubt
    if options.time != NO_COLUMN:
        counts = table.named(FRACTION * bool(roles["time"]) + ORDER, taken + roles["time"])
        roles["order"] = [column for column in counts if kind_of(table, column) == "count"][:1]
    if options.gap and not roles["time"]:
        raise table.refusal("--gap needs a time column", "--time")
    for title, _, value in (condition.partition("=") for condition in options.where):
        columns = table.given("--where", title)
        of_fields = options.level == "law" and columns == roles["event"] and table.leaves[columns[0]] in FIELD
        role = "field" if of_fields or columns == roles.get("field") else f"where {columns}"
        roles[role] = columns
        table.where.setdefault(role, set()).add(cleaned(value).casefold())
    # The actions of a field history cannot all be one field, so there one field is the status.
    if roles.get("field") == roles["event"] and len(table.where.get("field", ())) == 1:
        table.status = table.where.pop("field")
    if "field" not in roles and not options.where and options.level != "law":
        for title in [table.titles[column] for column in naming_fields(table) if column not in taken][:1]:
            flag = f"--where {shown(title + '=Status')}"
            table.reading.note(f"column {shown(title)} seems to name fields; {flag} reads only the status's changes")
    table.roles = {role: columns for role, columns in roles.items() if columns}
    titles = {role: "+".join(table.titles[at] for at in columns) for role, columns in table.roles.items()}
    table.reading.columns = {role: titles[role] for role in REPORTED_ROLES if role in titles}
    sound = level_named_by(titles["event"]) or options.level
    if options.level not in ("", sound) and not options.event:
        problem = f"column {shown(titles['event'])} was read as {options.level}s, but sounds like {sound}s"
        table.reading.note(f"{problem}; `align` takes the states first, then the laws")


def level_named_by(title: str) -> str:
    """`state`, `law`, or "" if the header of an event column could be either's."""
    return "state" if (word := heading(title)) in STATE else "law" if word in ONLY_LAW else ""


def _lifecycle(table: Headings, event: list[int]) -> list[int]:
    columns = table.settled("lifecycle") or table.named(LIFECYCLE, event)
    if table.named(LAW) or (event and not table.words[event[0]].endswith(STATE)):  # some call it `status`
        others = table.named(["status", "transition", "type", "eventtype"], event or table.named(LAW)[:1])
        steps = {column: set(map(heading, table.cells(column))) - {""} for column in others}
        columns += [c for c, found in steps.items() if {"start", "complete"} <= found <= {"complete", *UNFINISHED}]
    return columns[:1]


def _event(table: Headings, level: str, taken: list[int]) -> list[int]:
    laws, states = table.named(LAW, taken), table.named(STATE, taken)
    spans = "spanid" in table.leaves or ("traceid" in table.leaves and not states)
    if spans and not laws and "name" in table.words:
        return table.named(["name"])[:1]
    if table.named(OLD_STATE):  # then a plain `Status` is the case's present one
        states.sort(key=lambda column: not table.words[column].startswith(("new", "to")))
    like_states = [at for at, word in enumerate(table.words) if LIKE_STATE.search(word) and at not in taken]
    like_states = [at for at in like_states if not NO_STATE.match(table.titles[at])]
    like_states = [at for at in like_states if not any(old_state(table, new) == [at] for new in like_states)]
    if level == "state" and laws and not states + like_states and "from" in table.words:
        states = [column for column in table.named(["to"], taken) if kind_of(table, column) == "text"]
    if laws and not (level == "state" and like_states + states):
        return table.first(laws, "--event")
    if states or like_states:
        return table.first(states, "--event") or table.only(like_states, "--event")
    otherwise = ". If the file has no header, give numbers; if it holds one sequence a line, give --format lines"
    raise table.refusal("cannot tell which column holds the event", "--event", otherwise)
