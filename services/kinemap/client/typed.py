"""The types of the frames that the client returns."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinemap.client.runs import RunLike
from kinemap.core.errors import InvalidInput, WrongState

if TYPE_CHECKING:
    from pandas import DataFrame

SOURCE_COLUMNS = "state:", "law:"
# No leading zero, and no more digits than the type holds: such a cell is an id.
WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?|[eE][+-][0-9]{1,2})?")


def imported_pandas() -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise WrongState("data frames need pandas; install kinemap with the extra `frames`, or pandas itself") from None
    return pandas


def exported_frame(export: Callable[[RunLike, Path], object], run: RunLike) -> "DataFrame":
    """The columns that were kept from a log's table are stored as text, and get their types back here."""
    pandas = imported_pandas()
    with tempfile.TemporaryDirectory() as folder:
        export(run, path := Path(folder, "rows.parquet"))
        frame: DataFrame = pandas.read_parquet(path)
    for column in (column for column in frame.columns if column.startswith(SOURCE_COLUMNS)):
        codes, cells = pandas.factorize(frame[column].mask(frame[column] == ""))
        if len(cells) and (values := _values(cells.tolist())) is not None:
            frame[column] = values.take(codes, allow_fill=True)
    return frame


def frame_of(rows: Sequence[Any], columns: Sequence[str], fields: Mapping[str, Any]) -> "DataFrame":
    """A column has the type of its protobuf field, even if it has no values to tell that by."""
    frame: DataFrame = imported_pandas().DataFrame(rows, columns=columns)
    for column, field in ((column, fields[column]) for column in columns if column in fields):
        if field.message_type and field.message_type.name == "Timestamp":
            frame[column] = imported_pandas().to_datetime(frame[column], utc=True).dt.as_unit("us")
        elif field.cpp_type in (field.CPPTYPE_DOUBLE, field.CPPTYPE_FLOAT):
            frame[column] = frame[column].astype("float64")
        elif field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_INT64, field.CPPTYPE_UINT32, field.CPPTYPE_UINT64):
            frame[column] = frame[column].astype("Int64" if frame[column].isna().any() else "int64")
    return frame


def _values(cells: list[str]) -> Any:
    """Distinct texts as a pandas array of numbers or times, or None if they are not all of one such type."""
    import numpy as np

    from kinemap.formats.logs.dates import time_kind
    from kinemap.formats.logs.time_columns import DATED
    from kinemap.formats.logs.times import Times
    from kinemap.formats.table.arrays import text_array
    from kinemap.formats.table.write import timestamps

    pandas = imported_pandas()
    if all(map(WHOLE.fullmatch, cells)):
        return pandas.array(list(map(int, cells)), "Int64")
    if all(map(DECIMAL.fullmatch, cells)):
        numbers = list(map(float, cells))
        return pandas.Series(numbers).array if len(set(numbers)) == len(cells) else None  # 1.1 and 1.10 are versions
    if time_kind(cells[0]) in DATED:
        with suppress(InvalidInput):  # some cell is no time, or day and month could be either way round
            return timestamps(Times([text_array(cells)], "", str, np.ones(len(cells), bool)).seconds).to_pandas().array
    return None
