"""Random walks as integer arrays."""

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import in_parallel, kernel
from kinemap.world.settings import SimulationSettings
from kinemap.world.system import System

CHUNK_EVENTS = 1 << 18  # a chunk's buffers stay in cache, and its size depends on the settings alone


def walk(system: System, settings: SimulationSettings, seed: np.random.SeedSequence) -> tuple[Ints, Ints]:
    """The steps of all walks, end to end, and the number of steps in each. A walk's first step opens its case."""
    # Row 0 holds the opening steps, and row s + 1 the steps out of state s.
    first = np.searchsorted(system.source, np.arange(-1, len(system.states) + 1))
    bounds = _cumulative_shares(first, system.weight, np.concatenate([[0.0], system.stop]))
    chunk_walks = max(1, CHUNK_EVENTS // settings.max_length)
    sizes = [min(chunk_walks, settings.walks - done) for done in range(0, settings.walks, chunk_walks)]

    def walk_chunk(chunk: tuple[int, np.random.SeedSequence]) -> tuple[Ints, Ints]:
        size, chunk_seed = chunk
        rng = np.random.default_rng(chunk_seed)
        lengths = rng.integers(settings.min_length, settings.max_length + 1, size)
        steps = np.empty(lengths.sum(), np.int32)
        return steps[: _walk(first, bounds, system.target, rng, lengths, steps)], lengths

    steps, lengths = zip(*in_parallel(walk_chunk, zip(sizes, seed.spawn(len(sizes)), strict=True)), strict=True)
    return np.concatenate(steps), np.concatenate(lengths)


@kernel
def _cumulative_shares(first: Ints, weight: Floats, stop: Floats) -> Floats:
    """Running shares within each row. Summing a row at a time keeps a light row exact beside heavy ones."""
    bounds = np.empty(len(weight))
    for row in range(len(stop)):
        total = 0.0
        for step in range(first[row], first[row + 1]):
            total += weight[step]
            bounds[step] = total
        for step in range(first[row], first[row + 1]):
            bounds[step] /= total + stop[row]
    return bounds


@kernel
def _walk(first: Ints, bounds: Floats, target: Ints, rng: np.random.Generator, lengths: Ints, steps: Ints) -> int:
    """Fills `steps`, cuts `lengths` down to the steps taken, and returns their total."""
    done = 0
    for number in range(len(lengths)):
        row = taken = 0
        while taken < lengths[number]:
            low, high = first[row], first[row + 1]
            draw = rng.random()
            if low == high or draw >= bounds[high - 1]:
                break
            width = high - low
            while width > 1:  # a binary search with no branch on the draw, which could not be predicted
                half = width >> 1
                low += half * (draw >= bounds[low + half - 1])
                width -= half
            steps[done + taken] = low
            row = target[low] + 1
            taken += 1
        lengths[number] = taken
        done += taken
    return done
