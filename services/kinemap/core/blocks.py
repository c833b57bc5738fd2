"""Work on long arrays, a block at a time.

A NumPy expression over a whole array makes temporaries as long as the array. Past a few million items, each leaves the
processor's cache and takes fresh pages from the kernel, so an item costs twice what it does in a short array.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kinemap.core.arrays import Ints
from kinemap.core.parallel import in_parallel

BLOCK = 1 << 16  # items: several temporaries fit in a core's own cache, and the calls' overhead is still small

Result = TypeVar("Result")


def by_blocks(work: Callable[..., NDArray[Any]], *columns: NDArray[Any]) -> NDArray[Any]:
    """`work(*columns)`, for work that gives one result for each position, from that position alone."""
    if len(columns[0]) <= BLOCK:
        return work(*columns)
    first = work(*(column[:BLOCK] for column in columns))
    whole = np.empty((len(columns[0]), *first.shape[1:]), first.dtype)
    whole[:BLOCK] = first

    def fill(start: int) -> None:
        whole[start : start + BLOCK] = work(*(column[start : start + BLOCK] for column in columns))

    in_parallel(fill, range(BLOCK, len(whole), BLOCK))
    return whole


def over_groups(work: Callable[[int, int], Result], offsets: Ints, items: int = BLOCK) -> list[Result]:
    """`work(first, beyond)` for runs of whole groups that hold about `items` items. Group i starts at `offsets[i]`."""
    groups = len(offsets) - 1
    if offsets[-1] <= items:
        return [work(0, groups)]
    cuts = np.unique([0, *np.searchsorted(offsets, np.arange(items, offsets[-1], items)), groups]).tolist()
    return in_parallel(lambda run: work(*run), pairwise(cuts))
