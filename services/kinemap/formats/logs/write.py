"""Writing a log."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from kinemap.core.log import Log, case_ids
from kinemap.formats.table.write import timestamps, write_batches, write_json_lines
from kinemap.formats.text import extension


def write_log(path: Path, log: Log) -> None:
    """`.jsonl` holds each sequence's tokens exactly; `.csv` and `.parquet` hold one event a row."""
    if extension(path.name) == ".jsonl":
        write_json_lines(path, log)
        return
    cases = case_ids(log)
    columns = {
        "case": pa.DictionaryArray.from_arrays(np.repeat(np.arange(len(log), dtype=np.int32), log.lengths), cases),
        "event": pa.DictionaryArray.from_arrays(log.tokens, log.vocabulary),
    }
    if log.times is not None:
        times = timestamps(log.times)
        columns["time"] = times if (log.times % 1 > 0).any() else times.cast(pa.timestamp("s", "UTC"))
    table = pa.table(columns)
    write_batches(path, table.schema, [table])
