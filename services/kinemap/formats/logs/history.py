"""A field history: a row for each change of any field, with the field's name, its old value and its new value."""

import re
from collections.abc import Sequence

import numpy as np

from kinemap.core.arrays import Bools
from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import heading
from kinemap.formats.logs.chains import chain_score
from kinemap.formats.logs.headings import Change, Headings, words
from kinemap.formats.logs.options import Reading
from kinemap.formats.table.column import Column
from kinemap.formats.table.rows import position
from kinemap.formats.text import listed, shown

FIELD = words("field fieldname fieldevent changedfield fieldchanged fieldid attribute property")
# In pairs. A value as it is shown comes before its code.
NEW = words("tostring newstring new newvalue tovalue valuenew newval value to after added current newstatus")
OLD = words("fromstring oldstring old oldvalue fromvalue valueold oldval previousvalue from before removed previous")
OLD += ("oldstatus", "originalvalue")
ENDINGS = words("field fieldname tostring fromstring newvalue oldvalue previousvalue")  # as in `item_to_string`
STATUS = words("status state newstate newstatus statename statusname stage stagename phase statut estado stato")
STATUS_COPIES = words("incidentstate problemstate customstatusid")  # ServiceNow and Zendesk log a change twice
KINDS = words("type eventtype kind")
EARLIER, LATER = "old|previous|prev|prior|from|before", "new|to|after|current"


def find_change(table: Headings, event: list[int], level: str) -> Change | None:
    """The columns of a field history, or None for a table of another kind."""
    leaves = _leaves(table)
    new = event[0] if event else position(leaves, NEW)
    if new is None or leaves[new] not in NEW or len(event) > 1 or (event and level == "law"):
        return None
    old = position(leaves, [OLD[NEW.index(leaves[new])], *OLD])
    if settled := table.settled("field"):
        return Change(settled[0], old, new)
    named = _by_name(leaves, FIELD)
    if not named and old is not None:
        named = [column for column in naming_fields(table) if leaves[column] not in NEW + OLD]
    if not named:
        return None
    # The field's name stands beside its values, and not in the record that they are of.
    field = min(
        named, key=lambda column: (_parent(table, column) != _parent(table, new), not _has_status(table, column))
    )
    is_named = "field" in leaves[field] and (old is not None or "new" in leaves[new]) and leaves[new] != "newstatus"
    return Change(field, old, new) if is_named or _has_status(table, field) or leaves[new] == "newvalue" else None


def field_by_values(table: Headings, change: Change) -> Change:
    """If the likeliest column names no status: the one under whose values the old and new values chain best."""
    if change.old is None or table.settled("field") or _has_status(table, change.field):
        return change
    leaves, values = _leaves(table), (table.cells(change.old), table.cells(change.new))
    others = [
        at for at in _by_name(leaves, (*FIELD, "name", "key")) if _parent(table, at) == _parent(table, change.new)
    ]

    def merit(column: int) -> tuple[int, bool]:
        groups = zip(table.cases(), table.cells(column), strict=True)
        return chain_score(zip(groups, *values, strict=True)), _has_status(table, column)

    others = [at for at in others if at not in table.roles["case"] and leaves[at] != "fieldid"]
    return change._replace(field=max([change.field, *others], key=merit))


def history_roles(table: Headings, change: Change, level: str) -> dict[str, list[int]]:
    """The states are the new values, and the actions are the fields."""
    field, old, new = [change.field], [] if change.old is None else [change.old], [change.new]
    if level != "law":
        return {"event": new, "field": field, "old": old}
    kinds = [at for at in _by_name(table.leaves, KINDS) if _parent(table, at) == _parent(table, change.field)]
    kind = [column for column in kinds if column != change.field][:1]
    return {"event": field, "field": field, "was": old, "now": new, "kind": kind, "type": table.named(["datatype"])[:1]}


def old_state(table: Headings, state: int) -> list[int]:
    """The column that is named as this one's earlier value: `before.status` for `after.status`."""
    stem = re.escape(re.sub(f"^(?:{LATER})|(?:{LATER})(?:value)?$", "", table.words[state]))
    earlier = re.compile(f"(?:{EARLIER}){stem}|{stem}(?:{EARLIER})(?:value)?")
    return [column for column, word in enumerate(table.words) if earlier.fullmatch(word) and column != state][:1]


def naming_fields(table: Headings) -> list[int]:
    """The columns of any name that hold the word `Status` or `State`, other than as a repeated header."""
    holding = ({cell.casefold() for cell in table.cells(at)} - {word} for at, word in enumerate(table.words))
    return [column for column, names in enumerate(holding) if names & {"status", "state"}]


def _leaves(table: Headings) -> list[str]:
    return [next(filter(leaf.endswith, ENDINGS), leaf) for leaf in table.leaves]


def _by_name(leaves: Sequence[str], names: Sequence[str]) -> list[int]:
    return [column for name in names for column, leaf in enumerate(leaves) if leaf == name]


def _parent(table: Headings, column: int) -> str:
    return table.titles[column].removesuffix(".display_value").removesuffix(".value").rpartition(".")[0]


def _has_status(table: Headings, column: int) -> bool:
    return bool(_status_fields(list(set(table.cells(column)))))


def _status_fields(fields: Sequence[str]) -> list[str]:
    names = {field: heading(field.removesuffix("__c")) for field in fields}  # Salesforce marks a custom field so
    sure = [field for word in (*STATUS, "statusid", "stateid") for field in names if names[field] == word][:1]
    return sure or [field for field in names if names[field].endswith(("status", "state", "stage"))]


def status_rows(names: dict[str, Column], keep: Bools, as_actions: bool, reading: Reading) -> Bools:
    field = names["field"]
    title, fields = reading.columns["field"], [value for value in field.take(keep).values if value]
    if (settled := reading.options.settled) and settled.fields:
        if not as_actions:
            return field.holds(*settled.fields)
        fields = [value for value in fields if value not in settled.fields]
    if len(found := _status_fields(fields) or fields * (len(fields) == 1 and not as_actions)) == 1:
        spellings = one_field(names, [name for name in fields if heading(name) == heading(found[0])], (), reading)
        status = shown(spellings[0])
        what = f"every field but {status} as an action" if as_actions else f"{status} as the state"
        reading.note(f"read a history of fields, with {what}; --where {shown(title + '=NAME')} names another")
        return field.where(lambda value: value in spellings or (as_actions and heading(value) in STATUS_COPIES))
    if as_actions:
        return np.zeros(len(keep), bool)
    problem = f"is a history of fields, and the status could be any of {listed(found or fields)}"
    raise InvalidInput(f"{reading.name} {problem}; give --where {shown(title + '=NAME')} with one of them")


def one_field(names: dict[str, Column], spellings: list[str], wanted: Sequence[str], reading: Reading) -> list[str]:
    """Of names such as `status` and `Status`, those that share values with the one that is wanted or changes most."""
    if len(spellings) < 2:
        return spellings
    rows = {name: names["field"].holds(name) for name in spellings}
    columns = [names[role] for role in (("was", "now") if "now" in names else ("old", "event")) if role in names]
    values = {name: {value for c in columns for value in c.take(rows[name]).values} - {""} for name in spellings}
    best = max(spellings, key=lambda name: (name in wanted, np.count_nonzero(rows[name])))
    if others := [name for name in spellings if name != best and values[name].isdisjoint(values[best])]:
        reading.note(f"{listed(others)} shares no value with {shown(best)}, so it was taken for another field")
    return [best, *(name for name in spellings if name not in (best, *others))]


def with_kinds(field: Column, kind: Column) -> Column:
    """An entry that changes no field, such as a comment, is an action named by its kind, unless changes share that."""
    unnamed = field.holds("")
    own = unnamed & ~np.isin(kind.codes, kind.codes[~unnamed])
    both = Column.of([*field.values, *kind.values])
    return Column(np.where(own, both.codes[len(field.values) :][kind.codes], field.codes), both.values)
