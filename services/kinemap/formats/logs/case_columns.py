"""Which of a table's columns tells the case of each row."""

import math
import re
from collections import Counter

from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.chains import chain_score
from kinemap.formats.logs.headings import Headings, words
from kinemap.formats.table.column import Column

CASE = words("caseid caseconceptname case casename casenumber casekey traceid trace processinstanceid sequenceid")
THINGS = words("session ticket incident issue episode order request run walk journey instance")
PEOPLE = words("user customer patient")  # one of them often has many cases
CASE_LIKE = tuple(thing + ending for thing in THINGS + PEOPLE for ending in ("", "id", "key", "number", "no"))
AUTHOR = "^(?:user|customer|patient)|author|updater|actor|owner|by(?:id)?$|^update(?:id|number)$"
ID = re.compile(r"(?:\b|_)(?i:key|number|no)$|(?i:(?<!pa)(?<!val)id)$")
DECISIVE = math.log(100)  # a Bayes factor, on Jeffreys's scale
RECORD = words("documentkey parentid opportunityid leadid key number")  # in ServiceNow, Salesforce and Jira


def choose_case(table: Headings) -> InvalidInput | None:
    """Gives the role to the likeliest column, if any. Returns the refusal that is due if the case must be certain."""
    taken = [column for columns in table.roles.values() for column in columns]
    taken += [column for column, title in enumerate(table.titles) if title == ".order"]  # bupaR's row number
    if history := table.change:  # there, a person made the change, and an update is one save
        taken += [column for column, word in enumerate(table.words) if re.search(AUTHOR, word)]
    ids = [at for at, title in enumerate(table.titles) if ID.search(title) and at not in taken]
    sure, like, gap = table.named([*CASE, "documentkey"], taken), table.named(CASE_LIKE, taken), table.options.gap
    if len({re.sub("(?:id|key|number|no)$", "", table.words[at]) for at in like}) == 1 < len(like):
        like = like if _rivals(table, like[-1], like)[0] else like[-1:]  # Jira's `Issue id` and `Issue key`
    found = table.first(sure, "--case") or like
    records = table.named(RECORD, taken) + [at for at in ids if table.leaves[at] == "traceid"]
    ids = [at for at in ids if _groups_events(table, at) and table.leaves[at] != "fieldid"]
    if guessed := not found and not gap:
        found = [at for at in records if history or _repeats(table.cells(at))][:1] or _unnamed(table, ids)
    if not found:
        if gap:
            return None
        table.reading.note(
            "no column was recognised as the case, so `align` will find a case for each action by itself"
        )
        otherwise = ". If there is none, give --gap SECONDS to cut the log at pauses, or --case none for one sequence"
        return table.refusal("cannot tell which column holds the case", "--case", otherwise)
    ids = [at for at in ids if not (history and table.leaves[at] == "id")]  # of a change, or of several made at once
    rivals, within = _rivals(table, found[0], sure or ids)
    weak, candidates = table.words[found[0]].startswith(PEOPLE), found + rivals
    if len(found) > 1 or (weak and not gap):
        found = _likeliest(table, found if found[1:] else found + within, rivals)
    case = min(found, key=lambda at: (not _repeats(table.cells(at)), table.words[at].startswith(PEOPLE)))
    table.roles["case"], rivals = [case], [at for at in dict.fromkeys(candidates) if at != case]
    if rivals or weak or guessed:
        table.case_guesses = [case, *rivals]
        could_be = f", and could also be {table.listed(rivals)}" if rivals else ""
        table.reading.note(f"the case column {table.listed([case])} is a guess{could_be}; --case names another")
    return table.ambiguity(found, "--case") if len(found) > 1 else None


def _repeats(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return len(set(filled)) < len(filled) >= 0.9 * len(cells)


def _groups_events(table: Headings, column: int) -> bool:
    """An id under which the event never differs is that of an activity, with its start and its completion."""
    cells, events = table.cells(column), table.cells(table.change.new if table.change else table.roles["event"][0])
    return len(set(zip(cells, events, strict=True))) > len(set(cells))


def _unnamed(table: Headings, ids: list[int]) -> list[int]:
    """The ids that could be a case by what they do, with one for each way of grouping the rows."""
    ids = [at for at in ids if _repeats(table.cells(at))]
    if table.change:
        ids = [at for at in ids if table.words[at] != "id"] or [at for at in ids if _fit(table, at) > 0]
    else:
        ids = [at for at in ids if len(set(table.cells(at))) > 1 and _fit(table, at) > -DECISIVE]
    return list({Column.of(table.cells(at)).codes.tobytes(): at for at in reversed(ids)}.values())[::-1]


def _likeliest(table: Headings, named: list[int], others: list[int]) -> list[int]:
    """Those that the events do not speak against. `others` must beat all that are `named`."""
    fits = {at: _fit(table, at) for at in named + others if _repeats(table.cells(at))}
    if max(fits.values(), default=0) < DECISIVE:
        return named
    close = [at for at in fits if fits[at] > max(fits.values()) - DECISIVE]
    close = [at for at in close if at in named] or close
    # Whole cases in a row look like one long case, so of nested groups that fit alike the finest is the case.
    finest = max(close, key=lambda at: len(set(table.cells(at))))
    groups = len(set(zip(*map(table.cells, close), strict=True)))
    return [finest] if groups == len(set(table.cells(finest))) else close


def _fit(table: Headings, column: int) -> float:
    """The log Bayes factor for each event following from the one before it under this id, against no order at all."""
    cases = table.cells(column)
    if (change := table.change) and change.old is not None:
        groups = zip(cases, table.cells(change.field), strict=True)
        return DECISIVE * chain_score(zip(groups, table.cells(change.old), table.cells(change.new), strict=True))
    events = table.cells(change.field if change else table.roles["event"][0])
    counts, last, nats = Counter(events), dict[str, str](), 0.0
    steps, exits = Counter[tuple[str | None, str]](), Counter[str | None]()
    for case, event in zip(cases, events, strict=True):  # a Markov chain, with a Dirichlet prior at the events' shares
        before, share = last.get(case), counts[event] / len(events)
        nats += math.log((steps[before, event] + share) / (exits[before] + 1) / share)
        steps[before, event] += 1
        exits[before] += 1
        last[case] = event
    return nats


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
