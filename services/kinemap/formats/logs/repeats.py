"""Rows that a file holds twice because its pages or exports overlap, told from events that happened twice."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.bigrams import GOLDEN
from kinemap.formats.logs.case_columns import AUTHOR, ID
from kinemap.formats.logs.headings import Headings
from kinemap.formats.table.arrays import taken, text_array, to_numpy
from kinemap.formats.table.column import Column
from kinemap.formats.table.overlap import there_already

OF_A_ROW = "(?:^|event|row|record|log|audit|history|change|entry|sys|ocele)(?:id|uuid|guid)$"
FEWEST_IDS = 20  # under any other name. Fewer may all differ by chance


def own_columns(table: Headings) -> list[int]:
    """Those of the event itself. In JSON, the page and the record around it may differ from one export to the next."""
    depth = min(table.depths[column] for role in ("event", "time") for column in table.roles.get(role, ()))
    return [column for column, own in enumerate(table.depths) if own >= depth]


def has_row_ids(table: Headings) -> bool:
    """Whether some id never stands on two rows that differ or, in a history, on two updates."""
    own, used = own_columns(table), {column for columns in table.roles.values() for column in columns}
    ids = [
        at for at in own if at not in used and ID.search(table.titles[at]) and not re.search(AUTHOR, table.words[at])
    ]
    rest = table.roles["time"] if table.change and "time" in table.roles else own
    rows = list(zip(table.cases(), *map(table.cells, rest), strict=True)) if ids else []
    events = table.cells(table.roles["event"][0])
    for column in ids:
        pairs = {(cell, row) for cell, row, event in zip(table.cells(column), rows, events, strict=True) if event}
        values, cases = {cell for cell, _ in pairs}, {row[0] for _, row in pairs}
        is_code = len(values) == len(set(events) - {""})  # one for each kind of event, as Windows numbers them
        fewest = 2 if re.search(OF_A_ROW, table.leaves[column]) else FEWEST_IDS
        if "" not in values and len(pairs) == len(values) >= max(fewest, len(cases) + 1) and not is_code:
            return True
    return False


def hashes(columns: list[pa.Array]) -> Ints:
    """One for each row's cells."""
    rows = pc.binary_join_element_wise(*columns, text_array(["\x1f"])[0]).dictionary_encode()
    return taken(np.fromiter(map(hash, rows.dictionary.to_pylist()), np.int64), to_numpy(rows.indices, np.int32))


def mixed(*parts: Ints | Floats | None) -> Ints:
    """A 64-bit hash of each row of these columns of numbers."""
    given = [part for part in parts if part is not None]
    keys = np.zeros(len(given[0]), np.uint64)
    for part in given:
        keys ^= part.view(np.uint64) if part.itemsize == 8 else part.astype(np.uint64)
        keys *= GOLDEN
        keys ^= keys >> np.uint64(32)
    return keys


def is_in_order(seconds: Floats, cases: Ints | None) -> bool:
    """By time, or by case and time, in either direction. Such a file holds no block twice."""
    falls, rises = seconds[1:] < seconds[:-1], seconds[1:] > seconds[:-1]
    if not (falls.any() and rises.any()):
        return True
    if cases is None or (cases[1:] < cases[:-1]).any():
        return False
    inner = cases[1:] == cases[:-1]
    return not ((falls & inner).any() and (rises & inner).any())


def seen_before(keys: Ints) -> Bools:
    seen = np.zeros(len(keys), bool)
    ordered = np.sort(keys)  # far quicker than finding positions, and most files repeat nothing
    if (ordered[1:] == ordered[:-1]).any():
        seen[:] = True
        seen[np.unique(keys, return_index=True)[1]] = False
    return seen


def displaced(keys: Ints, seconds: Floats) -> Bools:
    """The copies that stand apart from their originals, with rows of another time between.

    Two real events of one time stand together. So a row counts as often as any one stretch of equal times holds it.
    """
    stretch = np.cumsum(np.diff(seconds.view(np.int64), prepend=0) != 0)
    return there_already(keys, stretch)


def with_timed(copies: Bools, seconds: Floats) -> Bools:
    """Equal rows with no time may be of any two moments, so they are copies only in a run with a timed copy."""
    runs = np.cumsum(~copies)
    return copies & np.isin(runs, runs[copies & ~np.isnan(seconds)])


def are_blocks(copies: Bools, keys: Ints, seconds: Floats, cases: Ints | None) -> bool:
    """Whether most copies follow each other as their originals do, and take the file back in time."""
    links = seen_before(mixed(keys[:-1], keys[1:])) & copies[:-1] & copies[1:]
    if 2 * np.count_nonzero(np.append(links, False) | np.append(False, links)) < np.count_nonzero(copies):
        return False
    # Sources whose clocks differ also take turns in one pattern, but then no case goes back, and the rest is unsorted.
    rest = seconds[~copies], None if cases is None else cases[~copies]
    return is_in_order(*rest) or _disorder(seconds, cases) > _disorder(*rest)


def _disorder(seconds: Floats, cases: Ints | None) -> int:
    """The steps within cases that run against the usual direction."""
    cases = np.zeros(len(seconds), int) if cases is None else cases
    order = np.argsort(cases, kind="stable")
    steps = np.diff(seconds[order])[np.diff(cases[order]) == 0]
    return int(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))


def cannot_recur(updates: Ints, old: Column, new: Column) -> Bools:
    """The changes that nothing in their update undoes, so that they cannot have been made twice in it."""
    both = Column.of([*new.values, *old.values])
    was, now = mixed(updates, both.codes[len(new.values) :][old.codes]), mixed(updates, new.codes)
    return ~old.holds("") & ~new.holds("") & ~(np.isin(was, now) & np.isin(now, was))
