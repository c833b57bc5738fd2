"""Which columns of a table hold the case, the event and the time."""

import re

from kinemap.formats.cells import cleaned, heading
from kinemap.formats.logs.headings import Headings, is_name, words
from kinemap.formats.logs.history import FIELD, history_roles, naming_fields
from kinemap.formats.logs.options import NO_COLUMN, LogOptions
from kinemap.formats.logs.time_columns import SURE_TIMES, choose_time, kind_of
from kinemap.formats.table.rows import Roles
from kinemap.formats.text import shown

CASE = words("caseid caseconceptname case casename casenumber casekey traceid trace processinstanceid sequenceid")
THINGS = words("session ticket incident issue episode order request run walk journey instance")
PEOPLE = words("user customer patient")  # one of them often has many cases
CASE_LIKE = tuple(thing + ending for thing in THINGS + PEOPLE for ending in ("", "id", "key", "number", "no"))
AUTHOR = "^(?:user|customer|patient)|author|updater|actor|owner|by(?:id)?$|^update(?:id|number)$"
ID = re.compile(r"(?:\b|_)(?i:id|key|number)$|[a-z]I[dD]$|^[A-Z]+ID$")
RECORD = words("documentkey parentid opportunityid leadid key number")  # in ServiceNow, Salesforce and Jira
LAW = words("activity conceptname activityname action actionname law eventname event eventtype operation task")
LAW += ("operationname", "spanname")
ONLY_LAW = words("action actionname law operation")  # an activity or an event may also be a state
STATE = words("state status newstate newstatus tostate tostatus statename statusname stage phase stagename tostage")
OLD_STATE = words("oldstate oldstatus fromstate fromstatus previousstate previousstatus fromstage")
NO_STATE = re.compile(r"case:\S|\(case\)|trace_?state$", re.IGNORECASE)  # of a whole case, as pm4py and Disco mark it
ORDER = words("step seq sequence sequencenumber seqno seqnum sequenceno position order eventindex")
FRACTION = words("nanos nanosec nanosecond nanoseconds nsec")  # past the second, as in Protocol Buffers and ROS
LIFECYCLE = words("lifecycletransition lifecycle lifecycleid registrationtype")
# The steps of an activity in the XES standard, other than `complete`.
UNFINISHED = words("schedule assign reassign start suspend resume withdraw autoskip manualskip ateabort piabort")
REPORTED_ROLES = "case", "event", "time", "order", "lifecycle", "field", "old"


def header_roles(options: LogOptions) -> Roles:
    """The names of case, event and time, which tell a header from a title and from data."""
    roles = (options.case, CASE + CASE_LIKE + RECORD[:4]), (options.event, (*LAW, *STATE, "newvalue"))
    return [
        {*usual, *(heading(part) for part in [given, *given.split("+")] if is_name(part))}
        for given, usual in (*roles, (options.time, SURE_TIMES))
    ]


def choose_columns(table: Headings) -> None:
    """Gives each role the columns that the options name, and otherwise those with the usual names."""
    options, roles = table.options, table.roles
    roles |= {role: table.given(f"--{role}", getattr(options, role)) for role in ("case", "event", "time")}
    roles["lifecycle"] = _lifecycle(table, roles["event"])
    if options.event or options.level == "state" or not table.named(LAW):
        roles |= history_roles(table, roles["event"], options.level)
    roles["event"] = roles["event"] or _event(table, options.level, roles["lifecycle"] + roles["case"])
    if options.level == "state" and "field" not in roles and table.named(LAW, roles["event"]):
        # A row's action leads from its old state, so a case's first action does not open it.
        before = ["from"] if (word := table.words[roles["event"][0]]) == "to" else OLD_STATE * (word in STATE)
        roles["old"] = table.named(before)[:1]
    if not options.case:
        roles["case"] = _case(table, options.gap)
    taken = roles["event"] + roles["case"] + roles.get("old", [])
    if not options.time:
        level = options.level or ("state" if table.words[roles["event"][0]].endswith(STATE) else "law")
        roles["time"], roles["start"] = choose_time(table, taken, level)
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
    sound = "state" if (word := heading(titles["event"])) in STATE else "law" if word in ONLY_LAW else options.level
    if options.level not in ("", sound) and not options.event:
        problem = f"column {shown(titles['event'])} was read as {options.level}s, but sounds like {sound}s"
        table.reading.note(f"{problem}; `align` takes the states first, then the laws")


def _lifecycle(table: Headings, event: list[int]) -> list[int]:
    columns = table.named(LIFECYCLE, event)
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
    like_states = [at for at, word in enumerate(table.words) if word.endswith(("state", "status")) and at not in taken]
    like_states = [at for at in like_states if not NO_STATE.match(table.titles[at])]
    if level == "state" and laws and not states + like_states and "from" in table.words:
        states = [column for column in table.named(["to"], taken) if kind_of(table, column) == "text"]
    if laws and not (level == "state" and like_states + states):
        return table.first(laws, "--event")
    if states or like_states:
        return table.first(states, "--event") or table.only(like_states, "--event")
    otherwise = ". If the file has no header, give numbers; if it holds one sequence a line, give --format lines"
    raise table.refusal("cannot tell which column holds the event", "--event", otherwise)


def _case(table: Headings, gap: float) -> list[int]:
    taken = [column for columns in table.roles.values() for column in columns]
    taken += [column for column, title in enumerate(table.titles) if title == ".order"]  # bupaR's row number
    if history := "field" in table.roles:  # there, a person made the change, and an update is one save
        taken += [column for column, word in enumerate(table.words) if re.search(AUTHOR, word)]
    ids = [at for at, title in enumerate(table.titles) if ID.search(title) and at not in taken]
    sure, like = table.named([*CASE, "documentkey"], taken), table.named(CASE_LIKE, taken)
    if len({re.sub("(?:id|key|number|no)$", "", table.words[at]) for at in like}) == 1 < len(like):
        like = like if _rivals(table, like[-1], like)[0] else like[-1:]  # Jira's `Issue id` and `Issue key`
    case = table.first(sure, "--case") or table.only(like, "--case")
    guessed = not case and not gap
    if guessed:
        records = table.named(RECORD, taken) + [at for at in ids if table.leaves[at] == "traceid"]
        others = [at for at in ids if history and table.words[at] not in ("id", "fieldid")]
        case = [at for at in records if history or _repeats(table.cells(at))][:1]
        case = case or table.only([at for at in others if _repeats(table.cells(at))], "--case")
    if not case and not gap:
        otherwise = ". If there is none, give --gap SECONDS to cut the log at pauses, or --case none for one sequence"
        raise table.refusal("cannot tell which column holds the case", "--case", otherwise)
    if not case:
        return []
    # An id under which the event never differs is that of an activity, with its start and its completion.
    events = table.cells(table.roles["event"][0])
    ids = [at for at in ids if len(set(zip(table.cells(at), events, strict=True))) > len(set(table.cells(at)))]
    ids = [at for at in ids if not (history and table.leaves[at] == "id")]  # of a change, or of several made at once
    rivals, within = _rivals(table, case[0], sure or ids)
    weak = table.words[case[0]].startswith(PEOPLE)
    if weak and not gap:
        table.only(case + within, "--case")
    if rivals or weak or guessed:
        could_be = f", and could also be {table.listed(rivals)}" if rivals else ""
        table.reading.note(f"the case column {table.listed(case)} is a guess{could_be}; --case names another")
    return case


def _repeats(cells: list[str]) -> bool:
    return len(set(cells)) < len(cells) and "" not in cells


def _rivals(table: Headings, case: int, ids: list[int]) -> tuple[list[int], list[int]]:
    """The ids that group the rows in another way, and those of them that only split the case's groups."""
    own, rivals, within = table.cells(case), [], []
    for column in ids:
        cells = table.cells(column)
        groups, pairs = len(set(cells)), len(set(zip(own, cells, strict=True)))
        if _repeats(cells) and groups > 1 and not groups == pairs == len(set(own)):
            rivals.append(column)
            within += [column] * (groups == pairs)
    return rivals, within
