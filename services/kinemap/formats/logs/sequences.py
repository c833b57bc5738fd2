"""Logs that hold one sequence a line, as a JSON array or as separated tokens."""

import json
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.formats.logs.columns import time_kind
from kinemap.formats.logs.events import Column, Findings, numbering
from kinemap.formats.logs.options import SEPARATOR_NAMES
from kinemap.formats.logs.plain_arrays import plain_arrays
from kinemap.formats.records import DECODER, parse_json
from kinemap.formats.rows import SAMPLE_ROWS, SEPARATORS, split_rows
from kinemap.formats.text import line_blocks, listed, numbered_lines

BATCH_SEQUENCES = 500  # few enough to be freed before the garbage collector looks at them
COLUMN_EVIDENCE = 3  # fewer rows than this say nothing of their columns


def array_log(batches: Iterable[list[Any]], name: str, findings: Findings) -> Log:
    """From batches of lists of tokens, which are kept exactly."""
    return _log(*_numbered(batches, name), name, findings)


def json_lines_log(text: str, name: str, findings: Findings) -> Log:
    if plain := plain_arrays(text):
        limits.at_most(f"the number of events in {name}", len(plain[0].codes), limits.EVENTS)
        return _log(*plain, name, findings)
    return array_log(_json_line_batches(text, name), name, findings)


def _json_line_batches(text: str, name: str) -> Iterator[list[Any]]:
    """Parses a block of lines in one call, and line by line only if it has a blank line or a fault to name."""
    for first, lines in line_blocks(text):
        try:
            batch = DECODER.decode(f"[{','.join(lines)}]")
        except (json.JSONDecodeError, RecursionError):
            batch = []
        if len(batch) != len(lines):
            batch = [parse_json(line, name, at) if line.strip() else [] for at, line in enumerate(lines, first)]
        check_arrays(batch, f"{name}, line", first)
        yield batch


def check_arrays(batch: list[Any], place: str, first: int) -> None:
    if set(map(type, batch)) <= {list} and set(map(type, chain.from_iterable(batch))) <= {str}:
        return
    for number, sequence in enumerate(batch, first):
        if not isinstance(sequence, list) or not all(isinstance(token, str) for token in sequence):
            raise InvalidInput(f'{place} {number}: expected an array of strings, such as ["New", "Closed"]')


def without_comments(text: str, findings: Findings) -> str:
    """Only lines at the top are comments, because `#` can be a token."""
    comments = re.match(r"(?:#[^\n]*\n)+(?!#)", text)
    if comments is None or re.search(r"(?<![^\s,;|])#", text[comments.end() :]):
        return text
    findings.skip("comment lines", comments[0].count("\n"))
    return text[comments.end() :]


def line_separator(text: str) -> str:
    """The first usual separator that at least half of the lines with several words have; otherwise a space."""
    lines = [line.strip() for _, line in islice(numbered_lines(text), SAMPLE_ROWS)]
    several = [line for line in lines if re.search(f"[{SEPARATORS} ]", line)]
    common = (mark for mark in SEPARATORS if 2 * sum(mark in line for line in several) >= len(several))
    return next(common, " ") if several else " "


def refuse_table(text: str, separator: str, name: str) -> None:
    """Refuses rows that look like a table whose header is missing or unknown: they would make a senseless log."""
    rows = [row for row in islice(_split_lines(text, separator, name), SAMPLE_ROWS) if len(row) > 1]
    dated = 2 * sum(any(time_kind(cell) in ("date", "moment") for cell in row[:20]) for row in rows) > len(rows)
    if dated or _in_columns(rows, separator):
        raise InvalidInput(
            f"{name} looks like a table, but no header names its case and event; it starts {listed(rows[0])}. "
            "Give --case and --event, by name or by number from 1, or --format lines if each line is a sequence"
        )


def _in_columns(rows: list[list[str]], separator: str) -> bool:
    """In a table each column has values of its own, whereas a token turns up at many places of its sequences."""
    if len(rows) < COLUMN_EVIDENCE or len(set(map(len, rows))) > 1:
        return False
    columns = [set(column) for column in zip(*rows, strict=True)]
    apart = sum(map(len, columns)) == len(set().union(*columns))
    has_ids = any(len(column) > 1 and sum(bool(re.search(r"\d", cell)) for cell in column) > 1 for column in columns)
    return apart and (separator != " " or has_ids)


def line_log(text: str, separator: str, name: str, findings: Findings) -> Log:
    title = {mark: title for title, mark in SEPARATOR_NAMES.items()}.get(separator, repr(separator))
    findings.notes.append(f"each line was read as a sequence, with a {title} between tokens")
    sequences = _split_lines(text, separator, name)
    tokens, lengths = _numbered(iter(lambda: list(islice(sequences, BATCH_SEQUENCES)), []), name)
    return _log(tokens.cleaned(), lengths, name, findings)


def _split_lines(text: str, separator: str, name: str) -> Iterator[list[str]]:
    if '"' in text:
        return (row.cells for row in split_rows(text, name, separator))
    mark = None if separator == " " else separator
    return (line.split(mark) if line else [] for _, lines in line_blocks(text) for line in lines)


def _numbered(batches: Iterable[list[Any]], name: str) -> tuple[Column, Ints]:
    numbers = numbering()
    codes, lengths = [np.zeros(0, np.int32)], array("q")
    events = 0
    for batch in batches:
        codes.append(np.fromiter(map(numbers.__getitem__, chain.from_iterable(batch)), np.int32))
        lengths.extend(map(len, batch))
        events += len(codes[-1])
        limits.at_most(f"the number of events in {name}", events, limits.EVENTS)
        limits.at_most(f"the number of distinct tokens in {name}", len(numbers), limits.VOCABULARY)
    return Column(np.concatenate(codes), list(numbers)), np.asarray(lengths)


def _log(tokens: Column, lengths: Ints, name: str, findings: Findings) -> Log:
    ends = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    blank = np.flatnonzero(tokens.holds(""))
    if len(blank):
        tokens, ends = tokens.take(~tokens.holds("")), ends - np.searchsorted(blank, ends)
    offsets = ends[np.concatenate([[True], np.diff(ends) > 0])]
    findings.skip("blank tokens", len(blank))
    findings.skip("empty sequences", len(ends) - len(offsets))
    if not tokens.values:
        raise InvalidInput(f"{name} holds no events")
    return Log(tokens.codes, offsets, tokens.values)
