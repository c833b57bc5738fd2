"""A field history: a row for each change of any field, with the field's name, its old value and its new value."""

from collections.abc import Sequence

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import heading
from kinemap.formats.logs.headings import Headings, words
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
LONGEST_TIE = 100


def history_roles(table: Headings, event: list[int], level: str) -> dict[str, list[int]]:
    """The states are the new values, and the actions are the fields. Empty for a table of another kind."""
    leaves = [next(filter(leaf.endswith, ENDINGS), leaf) for leaf in table.leaves]
    field, new = position(leaves, FIELD), event[0] if event else position(leaves, NEW)
    if new is None or leaves[new] not in NEW or len(event) > 1 or (event and level == "law"):
        return {}
    old = position(leaves, [OLD[NEW.index(leaves[new])], *OLD])
    if field is None and old is not None:
        field = next((column for column in naming_fields(table) if leaves[column] not in NEW + OLD), None)
    if field is None:
        return {}
    named = "field" in leaves[field] and (old is not None or "new" in leaves[new]) and leaves[new] != "newstatus"
    if not (named or _status_fields(table.cells(field)) or leaves[new] == "newvalue"):
        return {}
    if level == "law":
        return {"event": [field], "field": [field], "type": table.named(["datatype"])[:1]}
    return {"event": [new], "field": [field], "old": [] if old is None else [old]}


def naming_fields(table: Headings) -> list[int]:
    """The columns of any name that hold the word `Status` or `State`, other than as a repeated header."""
    holding = ({cell.casefold() for cell in table.cells(at)} - {word} for at, word in enumerate(table.words))
    return [column for column, names in enumerate(holding) if names & {"status", "state"}]


def _status_fields(fields: Sequence[str]) -> list[str]:
    names = {field: heading(field.removesuffix("__c")) for field in fields}  # Salesforce marks a custom field so
    sure = [field for word in STATUS for field in names if names[field] == word][:1]
    return sure or [field for field in names if names[field].endswith(("status", "state", "stage"))]


def status_rows(field: Column, keep: Bools, as_actions: bool, reading: Reading) -> Bools:
    title, fields = reading.columns["field"], [value for value in field.take(keep).values if value]
    if len(found := _status_fields(fields) or fields * (len(fields) == 1 and not as_actions)) == 1:
        what = f"every field but {shown(found[0])} as an action" if as_actions else f"{shown(found[0])} as the state"
        reading.note(f"read a history of fields, with {what}; --where {shown(title + '=NAME')} names another")
        names = heading(found[0]), *STATUS_COPIES * as_actions
        return field.where(lambda value: heading(value) in names)
    if as_actions:
        return np.zeros(len(keep), bool)
    problem = f"is a history of fields, and the status could be any of {listed(found or fields)}"
    raise InvalidInput(f"{reading.name} {problem}; give --where {shown(title + '=NAME')} with one of them")


def chained(was: Ints, now: Ints, moments: Floats, offsets: Ints) -> Ints:
    """An order of the changes of a case at one time, in which each starts from the value that the one before left."""
    opens = np.isin(order := np.arange(len(now)), offsets)
    ties = np.append(np.flatnonzero(opens | (moments != np.roll(moments, 1))), len(now))
    broken = np.unique(np.searchsorted(ties, np.flatnonzero(~opens & (was != np.roll(now, 1))), "right") - 1)
    for start, end in zip(ties[broken].tolist(), ties[broken + 1].tolist(), strict=True):
        if 1 < end - start <= LONGEST_TIE:
            left, chain = list(range(start, end)), list[int]()
            value = min(was[left], key=lambda code: np.sum(now[left] == code) - np.sum(was[left] == code))
            value = value if opens[start] else now[order[start - 1]]
            # A change that can be followed comes first, so that a detour is not left over.
            while steps := sorted((at for at in left if was[at] == value), key=lambda at: now[at] not in was[left]):
                chain.append(left.pop(left.index(steps[0])))
                value = now[steps[0]]
            if not left:
                order[start:end] = chain
    return order
