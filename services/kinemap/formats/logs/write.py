"""Writing a log."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinemap.core.arrays import Floats
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.formats.tables import write_csv, write_json_lines
from kinemap.formats.text import extension

BATCH_EVENTS = 1 << 16


def write_log(path: Path, log: Log) -> None:
    """`.jsonl` holds each sequence's tokens exactly; `.csv` holds one event a row, with its case and time."""
    match extension(path.name):
        case ".jsonl":
            write_json_lines(path, log)
        case ".csv":
            write_csv(path, ["case", "event"] if log.times is None else ["case", "event", "time"], _rows(log))
        case _:
            raise InvalidInput(f"cannot tell the format from the name {path.name!r}; end it in .csv or .jsonl")


def _rows(log: Log) -> Iterator[tuple[str, ...]]:
    cases = log.cases or [str(number + 1) for number in range(len(log))]
    owners = np.repeat(np.arange(len(log), dtype=np.int32), log.lengths)
    for start in range(0, len(log.tokens), BATCH_EVENTS):
        batch = slice(start, start + BATCH_EVENTS)
        columns = [[cases[i] for i in owners[batch].tolist()], [log.vocabulary[i] for i in log.tokens[batch].tolist()]]
        if log.times is not None:
            columns.append(_iso(log.times[batch]))
        yield from zip(*columns, strict=True)


def _iso(seconds: Floats) -> list[str]:
    known = ~np.isnan(seconds)
    moments = np.round(np.where(known, seconds, 0) * 1e6).astype(np.int64).astype("M8[us]")
    texts = np.where(known, np.datetime_as_string(moments, timezone="UTC"), "").tolist()
    return [text.replace(".000000Z", "Z") for text in texts]
