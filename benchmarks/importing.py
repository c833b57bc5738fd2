"""Importing a large CSV log, beside pandas reading, sorting and grouping it.

    python -m benchmarks.importing [--events 1000000 10000000] [--layout by-time]

Each reader runs in a process of its own, and its figures include starting Python and importing its libraries. Both
end with the same arrays (token numbers by case and time, and where each case starts), which a checksum confirms.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIZES = (1_000_000, 10_000_000)
LAYOUTS = ("by-time", "by-case", "shuffled")
EVENTS_A_CASE = 10
ACTIVITIES = 1000
YEAR_2024, YEAR, HOUR = 1_704_067_200, 365 * 86_400, 3600
BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    checksum: int


def write_csv(path: Path, events: int, layout: str = "by-time", seed: int = 0) -> None:
    """Cases of about ten events, hours apart, that start at any time of a year. `by-time` interleaves them."""
    rng = np.random.default_rng(seed)
    cases = np.sort(rng.integers(events // EVENTS_A_CASE, size=events))
    elapsed = np.cumsum(rng.integers(10 * HOUR, size=events))
    starts = YEAR_2024 + rng.integers(YEAR, size=events // EVENTS_A_CASE)
    seconds = starts[cases] + elapsed - elapsed[np.searchsorted(cases, cases)]
    activities = rng.integers(ACTIVITIES, size=events)
    keys = {"by-time": seconds, "by-case": cases, "shuffled": rng.random(events)}
    order = np.argsort(keys[layout], kind="stable")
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


def with_kinemap(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    from kinemap.formats.logs.read import read_log

    log, _ = read_log(path, path.name)
    return log.tokens, log.offsets


def with_pandas(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """Sorts on numbers and not on strings, and makes no list for each case: pandas as an expert would use it."""
    import pandas as pd

    frame = pd.read_csv(path, parse_dates=["timestamp"], date_format="ISO8601")
    frame["case"], frame["activity"] = pd.factorize(frame["case"])[0], pd.factorize(frame["activity"])[0]
    frame = frame.sort_values(["case", "timestamp"], kind="stable")
    lengths = frame.groupby("case").size().to_numpy()
    return frame["activity"].to_numpy(), np.concatenate([[0], np.cumsum(lengths)])


READERS = {"kinemap": with_kinemap, "pandas": with_pandas}


def measure(reader: str, path: Path) -> Measurement:
    """Runs one of READERS in a new process."""
    started = time.perf_counter()
    command = [sys.executable, "-P", __file__, "--read", reader, str(path)]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return Measurement(wall_seconds=time.perf_counter() - started, **figures)


def compare(events: int, layout: str = "by-time") -> dict[str, Measurement]:
    """Each reader's figures on one generated file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        write_csv(path, events, layout)
        measurements = {reader: measure(reader, path) for reader in READERS}
    if len({measurement.checksum for measurement in measurements.values()}) > 1:
        raise RuntimeError("the readers disagree about the log")
    return measurements


def _read_and_report(reader: str, path: Path) -> None:
    tokens, offsets = READERS[reader](path)
    figures = {"cpu_seconds": time.process_time(), "peak_megabytes": _peak_bytes() / 1e6}
    checksum = zlib.crc32(offsets.astype(np.int64).tobytes(), zlib.crc32(tokens.astype(np.int32).tobytes()))
    print(json.dumps(figures | {"checksum": checksum}))


def _peak_bytes() -> int:
    if sys.platform == "linux":  # there, ru_maxrss starts from the peak of the parent process
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, nargs="+", default=SIZES)
    parser.add_argument("--layout", choices=LAYOUTS, default=LAYOUTS[0], help="the order of the file's rows")
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.read:
        _read_and_report(options.read[0], Path(options.read[1]))
        return
    print("| Events | Reader | Wall s | CPU s | Peak MB |\n|---:|---|---:|---:|---:|")
    for events in options.events:
        for reader, run in compare(events, options.layout).items():
            print(
                f"| {events:,} | {reader} | {run.wall_seconds:.1f} | {run.cpu_seconds:.1f} | {run.peak_megabytes:.0f} |"
            )


if __name__ == "__main__":
    main()
