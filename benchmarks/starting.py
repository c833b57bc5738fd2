"""Short commands on the examples, beside the import that any script for the same work would begin with."""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from benchmarks.harness import KINEMAP, Measured, Row, stopwatch

EXAMPLES = Path(__file__).parents[1] / "examples"
TURNS = 7
MOST_IMPORTS_OF_PANDAS = 5
MOST_LATER_RUNS = 5  # that the first may take as long as


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    for size, files in (
        ("the linked example", ["statuses.csv", "audit.csv"]),
        ("the example with no shared case", ["states.csv", "actions.csv"]),
    ):
        yield beside_pandas("`kinemap align`", size, ["align", *files], scratch, 1 / MOST_IMPORTS_OF_PANDAS)
    yield beside_pandas("`kinemap import log`", "4,000 rows", ["import", "log", "states.csv"], scratch, None)
    yield first_beside_second(scratch)


def beside_pandas(work: str, size: str, arguments: Sequence[str], scratch: Path, target: float | None) -> Row:
    """The two take turns, so that both meet the same noise. The first turn compiles kernels, and does not count."""
    seconds = partial(_seconds, {"KINEMAP_HOME": str(scratch / "starting-home")})
    turns = [(seconds(KINEMAP, *arguments), seconds(sys.executable, "-c", "import pandas")) for _ in range(TURNS + 1)]
    own, pandas = (Measured(statistics.median(column)) for column in zip(*turns[1:], strict=True))
    return Row(work, size, own, '`python -c "import pandas"`', pandas, target)


def first_beside_second(scratch: Path) -> Row:
    """Each turn has an empty cache of kernels, as after installing."""
    turns = []
    for turn in range(TURNS):
        folders = {name: str(scratch / f"{name}-{turn}") for name in ("KINEMAP_HOME", "NUMBA_CACHE_DIR")}
        turns.append([_seconds(folders, KINEMAP, "align", "statuses.csv", "audit.csv") for _ in range(2)])
    first, second = (Measured(statistics.median(column)) for column in zip(*turns, strict=True))
    return Row("The first `kinemap align`", "the linked example", first, "the second", second, 1 / MOST_LATER_RUNS)


def _seconds(variables: Mapping[str, str], *command: str) -> float:
    with stopwatch() as taken:
        subprocess.run(command, cwd=EXAMPLES, env={**os.environ, **variables}, check=True, capture_output=True)
    return taken[0]
