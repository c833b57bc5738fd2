"""The main job's stages at tenfold sizes, with 100 walks a state in each log."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks import pairs
from benchmarks.aligning import matching
from benchmarks.harness import Measured, ours, table_line
from benchmarks.training import with_kinemap

SIZES = 1000, 10_000, 100_000
MOST_MEMORY = 12


def rows(data: Path, scratch: Path) -> Iterator[str]:
    yield table_line(["Work", "States", "kinemap", "Time, times the row above", "Memory, likewise"])
    yield table_line(["---"] * 5)
    for work, measure, most_time in ("Training both spaces", training, 15), ("Matching", matching, 13):
        runs = [ours(measure, pairs.simulated(scratch, states)) for states in SIZES]
        yield table_line([work, f"{SIZES[0]:,}", runs[0], "", ""])
        for states, (small, large) in zip(SIZES[1:], pairwise(runs), strict=True):
            time = _growth(large.seconds / small.seconds, most_time)
            memory = _growth((large.megabytes or 0) / (small.megabytes or 1), MOST_MEMORY)
            yield table_line([work, f"{states:,}", large, time, memory])


def training(pair: pairs.Pair) -> Measured:
    return Measured(with_kinemap(pair.states)[1] + with_kinemap(pair.laws)[1])


def _growth(factor: float, most: float) -> str:
    return f"{factor:.1f}" + ("" if factor <= most else " **missed**")
