"""Importing a large CSV log, beside pandas reading, sorting and grouping it; and a frame beside its Parquet file.

Both end with the same arrays (token numbers by case and time, and where each case starts), as a checksum confirms.
"""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import Measured, Row, middle, ours, peer, stopwatch
from kinemap.core.arrays import Ints

EVENTS_A_CASE = 10
ACTIVITIES = 1000
YEAR_2024, YEAR, HOUR = 1_704_067_200, 365 * 86_400, 3600
BATCH_ROWS = 1 << 16
RUNS = 5


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    for events, target in (1_000_000, None), (10_000_000, 1.5):
        write_csv(path := scratch / "events.csv", events)
        turns = [(ours(with_kinemap, path), peer(with_pandas, path)) for _ in range(RUNS)]
        own, theirs = map(middle, zip(*turns, strict=True))
        if own.quality != theirs.quality:
            raise RuntimeError("the readers disagree about the log")
        yield Row(
            "Import", f"{events:,} events", replace(own, quality=""), "pandas", replace(theirs, quality=""), target
        )
        own, theirs = frame_and_file(path, scratch)
        yield Row("`import_log` of a frame", f"{events:,} events", own, "its Parquet file", theirs, 1)


def frame_and_file(path: Path, scratch: Path) -> tuple[Measured, Measured]:
    """Whole calls of one client, taking turns, after one that starts its worker. The file is written beforehand."""
    import pandas as pd

    from kinemap import Client

    frame = pd.read_csv(path, parse_dates=["timestamp"], date_format="ISO8601")
    frame.to_parquet(file := scratch / "events.parquet")
    with Client(scratch / "importing") as client:

        def imported(source: Path | pd.DataFrame) -> Measured:
            with stopwatch() as seconds:
                run = client.import_log(source)
            log = client.log(run)
            client.delete(run)
            return Measured(seconds[0], checksum(log.tokens, log.offsets))

        imported(frame[:1000])
        own, theirs = map(middle, zip(*[(imported(frame), imported(file)) for _ in range(RUNS)], strict=True))
    if own.quality != theirs.quality:
        raise RuntimeError("the frame and its file give different logs")
    return replace(own, quality=""), replace(theirs, quality="")


def write_csv(path: Path, events: int) -> None:
    """Cases of about ten events, hours apart, that start at any time of a year. Rows are in order of time."""
    rng = np.random.default_rng(0)
    cases = np.sort(rng.integers(events // EVENTS_A_CASE, size=events))
    elapsed = np.cumsum(rng.integers(10 * HOUR, size=events))
    starts = YEAR_2024 + rng.integers(YEAR, size=events // EVENTS_A_CASE)
    seconds = starts[cases] + elapsed - elapsed[np.searchsorted(cases, cases)]
    activities = rng.integers(ACTIVITIES, size=events)
    order = np.argsort(seconds, kind="stable")
    with path.open("w") as stream:
        stream.write("case,activity,timestamp\n")
        for start in range(0, events, BATCH_ROWS):
            rows = order[start : start + BATCH_ROWS]
            columns = (
                cases[rows].tolist(),
                activities[rows].tolist(),
                seconds[rows].astype("M8[s]").astype(str).tolist(),
            )
            stream.writelines(f"case-{c},activity {a},{t}\n" for c, a, t in zip(*columns, strict=True))


def with_kinemap(path: Path) -> Measured:
    from kinemap.formats.logs.read import read_log

    with stopwatch() as seconds:
        log, _ = read_log(path, path.name)
    return Measured(seconds[0], checksum(log.tokens, log.offsets))


def with_pandas(path: Path) -> Measured:
    """Sorts on numbers and not on strings, and makes no list for each case: pandas as an expert would use it."""
    import pandas as pd

    with stopwatch() as seconds:
        frame = pd.read_csv(path, parse_dates=["timestamp"], date_format="ISO8601")
        frame["case"], frame["activity"] = pd.factorize(frame["case"])[0], pd.factorize(frame["activity"])[0]
        frame = frame.sort_values(["case", "timestamp"], kind="stable")
        lengths = frame.groupby("case").size().to_numpy()
    return Measured(seconds[0], checksum(frame["activity"].to_numpy(), np.concatenate([[0], np.cumsum(lengths)])))


def checksum(tokens: Ints, offsets: Ints) -> str:
    return str(zlib.crc32(offsets.astype(np.int64).tobytes(), zlib.crc32(tokens.astype(np.int32).tobytes())))
