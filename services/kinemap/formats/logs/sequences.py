"""Logs that hold one sequence a line, as a JSON array or as separated tokens."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.json

from kinemap.core import limits
from kinemap.core.errors import InvalidInput, NoEvents
from kinemap.core.log import Log
from kinemap.formats.cells import cleaned, respelled
from kinemap.formats.logs.dates import time_kind
from kinemap.formats.logs.options import SEPARATOR_NAMES, Reading
from kinemap.formats.table.arrays import text_array, to_arrow, to_numpy
from kinemap.formats.table.batches import SAMPLE_ROWS
from kinemap.formats.table.column import Column
from kinemap.formats.table.delimited import likely_separators
from kinemap.formats.text import BLOCK_BYTES, LINE, Text, json_values, shown

BATCH_SEQUENCES = 500  # few enough to be freed before the garbage collector looks at them
COLUMN_EVIDENCE = 3  # fewer rows than this say nothing of their columns
LEVEL = "(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL)"
# How programs stamp a message: with a time of day, the seconds since boot or since 1970, or a level.
MESSAGE = re.compile(
    rf"\d:\d\d:\d\d|^\[ *\d+\.\d+\]|^1\d{{9}}\S* \W*[A-Za-z]|\b{LEVEL} *(?:[]:]|- )|(?:^|[\d\]]\W+){LEVEL} +.?[a-z]"
)
ARRAYS = pyarrow.json.ParseOptions(pa.schema([("t", pa.list_(pa.string()))]), unexpected_field_behavior="error")

Sequences: TypeAlias = "list[list[str]] | pa.ListArray"


def sequence_log(batches: Iterable[Sequences], reading: Reading, exact: bool = True) -> Log:
    """From batches of lists of tokens. `exact` ones are only respelled, unless the file has both forms of an accent."""
    numbers, events = defaultdict[str, int](count().__next__), 0
    codes, lengths = [np.zeros(0, np.int32)], [np.zeros(1, np.int32)]
    for batch in batches:
        if isinstance(batch, list):
            codes.append(np.fromiter(map(numbers.__getitem__, chain.from_iterable(batch)), np.int32))
            lengths.append(np.fromiter(map(len, batch), np.int32))
        else:
            coded = batch.flatten().dictionary_encode()
            own = np.fromiter(map(numbers.__getitem__, coded.dictionary.to_pylist()), np.int32)
            codes.append(own[to_numpy(coded.indices, np.int32)])
            lengths.append(np.diff(to_numpy(batch.offsets, np.int32)))
        limits.at_most(f"the number of events in {reading.name}", events := events + len(codes[-1]), limits.EVENTS)
        limits.at_most(f"the number of distinct tokens in {reading.name}", len(numbers), limits.VOCABULARY)
    tokens = Column(np.concatenate(codes), list(numbers))
    tokens = tokens.cleaned(
        (lambda t: t if respelled(t, False) in numbers and t != respelled(t, False) else respelled(t))
        if exact
        else cleaned
    )
    ends = np.concatenate(lengths).cumsum(dtype=np.int64)
    if len(blank := np.flatnonzero(tokens.holds(""))):
        tokens, ends = tokens.take(~tokens.holds("")), ends - np.searchsorted(blank, ends)
    offsets = ends[np.diff(ends, prepend=-1) > 0]
    reading.skip("blank tokens", len(blank))
    reading.skip("empty sequences", len(ends) - len(offsets))
    if not tokens.values:
        raise NoEvents(f"{reading.name} holds no events")
    if len(offsets) - 1 == len(tokens.codes) > 1:
        reading.note("every sequence has one token, which leaves nothing to learn; check --separator")
    return Log(tokens.codes, offsets, tokens.values)


def joined_sequences(logs: Iterable[Log], reading: Reading) -> Log:
    """One after another. Equal sequences are common, and have no id to tell a copy by, so all count."""
    tokens = ((log.offsets, text_array(log.vocabulary).take(to_arrow(log.tokens))) for log in logs)
    return sequence_log(
        (pa.ListArray.from_arrays(to_arrow(at.astype(np.int32)), texts) for at, texts in tokens), reading
    )


def json_lines(text: Text) -> Iterator[Sequences]:
    """Arrow reads a block of arrays of strings. One with a number, a blank line or a fault is read line by line."""
    first = 1
    for block in text.blocks():
        block, batch = block.removesuffix("\n"), None
        with suppress(pa.ArrowInvalid, UnicodeError):
            objects = ('{"t":' + block.replace("\n", '}\n{"t":') + "}").encode()
            reading = pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(objects) + 1, 2**31 - 1))
            arrays = pyarrow.json.read_json(pa.BufferReader(objects), reading, ARRAYS)["t"].combine_chunks()
            arrays.validate(full=True)
            batch = arrays if len(arrays) == block.count("\n") + 1 else None
        if batch is None or batch.null_count or batch.values.null_count:
            lines = enumerate(block.split("\n"), first)
            values = (json_values(line if line.strip() else "[]", text.name, at) for at, line in lines)
            batch = list(arrays_of_strings(chain.from_iterable(values), f"{text.name}, line"))
        yield batch
        first += block.count("\n") + 1


def arrays_of_strings(values: Iterable[tuple[int, Any]], place: str) -> Iterator[list[str]]:
    for number, sequence in values:
        if not isinstance(sequence, list) or not set(map(type, sequence)) <= {str}:
            raise InvalidInput(f'{place} {number}: expected an array of strings, such as ["New", "Closed"]')
        yield sequence


def line_log(file: Text, reading: Reading) -> Log:
    text, options = file.read(), reading.options
    # Only lines at the top are comments, because `#` can be a token.
    if (comments := re.match(r"(?:#[^\n]*\n)+(?!#)", text)) and not re.search(
        r"(?<![^\s,;|])#", text[comments.end() :]
    ):
        reading.skip("comment lines", comments[0].count("\n"))
        text = text[comments.end() :]
    separator = options.separator_character or likely_separators(text[:BLOCK_BYTES], spaces=True, ragged=True)[0]
    if not options.format:
        _refuse_other_files(text, separator, file.name)
    title = {mark: title for title, mark in SEPARATOR_NAMES.items()}.get(separator, repr(separator))
    reading.note(f"each line was read as a sequence, with a {title} between tokens")
    sequences = _split_lines(text, separator, file.name)
    return sequence_log(iter(lambda: list(islice(sequences, BATCH_SEQUENCES)), []), reading, exact=False)


def _refuse_other_files(text: str, separator: str, name: str) -> None:
    """A program's messages, or a table whose header is missing or unknown, would make a senseless log."""
    lines = [line for line in text[:BLOCK_BYTES].split("\n")[:SAMPLE_ROWS] if line.strip()]
    stamped = [line for line in lines if MESSAGE.search(line[:100])]
    messages = 5 * len(stamped) > len(lines)  # stack traces can be most of the lines
    rows = [] if messages else [row for row in islice(_split_lines(text, separator, name), SAMPLE_ROWS) if row[1:]]
    dated = 2 * sum(any(time_kind(cell) in ("date", "moment") for cell in row[:20]) for row in rows) > len(rows)
    if messages or dated or _in_columns(rows, separator):
        raise InvalidInput(
            f"{name} looks like a table, but no header names its case and event, or like an application's raw log, "
            f"whose words are not events; it starts {shown((stamped or lines)[0])}. kinemap needs a row for each "
            "event, with its case, name and time: extract those to a CSV file. If they are in columns already, give "
            "--case and --event, by name or by number from 1; if each line is a sequence, give --format lines"
        )


def _in_columns(rows: list[list[str]], separator: str) -> bool:
    """In a table each column has values of its own, whereas a token turns up at many places of its sequences."""
    if len(rows) < COLUMN_EVIDENCE or len(set(map(len, rows))) > 1:
        return False
    columns = [set(column) for column in zip(*rows, strict=True)]
    apart = sum(map(len, columns)) == len(set().union(*columns))
    has_ids = any(len(column) > 1 and sum(bool(re.search(r"\d", cell)) for cell in column) > 1 for column in columns)
    return apart and (separator != " " or has_ids)


def _split_lines(text: str, separator: str, name: str) -> Iterator[list[str]]:
    lines = (line[0] for line in LINE.finditer(text, 0, len(text) - text.endswith("\n")))
    if '"' not in text:
        yield from (line.split(None if separator == " " else separator) if line else [] for line in lines)
        return
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise InvalidInput(f"{name}, line {reader.line_num}: a quoted token is not closed ({error})") from None
