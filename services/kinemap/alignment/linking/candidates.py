"""Blocking: each comparison names runs of cases that a unit may belong to, and the cases with most votes are scored."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import offsets_of
from kinemap.core.parallel import kernel

MOST_CANDIDATES = {False: 128, True: 32}  # for one unit; a single action cannot tell more than a few apart
FEWEST_CANDIDATES = 3  # so that a sure link has rivals to be measured against
MOST_VOTES = 8192  # that one unit reads; they bound the time that a unit takes
FAR_BEHIND = 20.0  # nats of votes below the best, beyond which only FEWEST_CANDIDATES are kept


class Blocks(NamedTuple):
    """Unit `unit[i]` votes for the cases from `start[i]` to `stop[i]` of its comparison's postings."""

    unit: Ints
    start: Ints
    stop: Ints
    share: Floats  # the probability that its case is among them


class _Tally(NamedTuple):
    """Scratch arrays as long as the log. Blocks are numbered on, as clearing them takes longer than a live link."""

    votes: Floats  # by case
    last_of_case: Ints  # the last block that named it, counted from 1
    last_of_entry: Ints  # and that read each posting
    met: Ints  # the cases that one unit votes for
    blocks: int  # so far


class Index:
    """The postings of several comparisons, end to end."""

    def __init__(self, postings: Sequence[Ints], cases: int, single: bool) -> None:
        self._most = MOST_CANDIDATES[single]
        self._cases, self._starts = cases, offsets_of(np.array([len(part) for part in postings]))
        self._postings = np.concatenate([np.empty(0, np.int32), *postings], dtype=np.int32)
        self._spare: list[_Tally] = []

    def candidates(self, blocks: Sequence[Blocks], units: int) -> tuple[Ints, Ints]:
        """Pairs of a unit and a case, in order of unit. A block's vote is the log of how much it narrows the search."""
        if not blocks:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        unit = np.concatenate([part.unit for part in blocks])
        start = np.concatenate([part.start + base for part, base in zip(blocks, self._starts, strict=False)])
        size = np.concatenate([part.stop - part.start for part in blocks])
        vote = np.log1p(np.concatenate([part.share for part in blocks]) * self._cases / size.clip(1))
        used = np.flatnonzero((size > 0) & (size <= MOST_VOTES))
        key = unit[used] * (MOST_VOTES + 1) + size[used]
        order = used[np.sort(key * len(used) + np.arange(len(used))) % max(len(used), 1)]  # quicker than `argsort`
        offsets, start, size = offsets_of(np.bincount(unit[used], minlength=units)), start[order], size[order]
        found = np.empty((2, units * self._most), np.int32)
        decisive, tally = np.log(self._cases) + FAR_BEHIND, self._tally(len(start))
        count = _top_cases(offsets, start, size, vote[order], self._postings, decisive, self._most, tally, found)
        self._spare.append(tally._replace(blocks=tally.blocks + len(start)))
        return found[0, :count].astype(np.int64), found[1, :count].astype(np.int64)

    def _tally(self, blocks: int) -> _Tally:
        """One that no other thread is using, with room for so many more blocks."""
        with suppress(IndexError):
            if (tally := self._spare.pop()).blocks + blocks < np.iinfo(np.int32).max:
                return tally
        by_case, by_entry = np.zeros(self._cases, np.int32), np.zeros(len(self._postings), np.int32)
        return _Tally(np.zeros(self._cases), by_case, by_entry, np.empty(MOST_VOTES, np.int64), 0)


@kernel
def _top_cases(
    offsets: Ints, start: Ints, size: Ints, vote: Floats, postings: Ints, decisive: float, room: int,
    tally: _Tally, found: Ints,
) -> int:  # fmt: skip
    """Top-k by accumulated votes. It reads a unit's smallest blocks first, and stops at a `decisive` lead."""
    votes, last_of_case, last_of_entry, met, blocks = tally
    count = 0
    for unit in range(len(offsets) - 1):
        cases, read, leader, best, second, earlier = 0, 0, -1, 0.0, 0.0, blocks + offsets[unit]
        for block in range(offsets[unit], offsets[unit + 1]):
            read += size[block]
            if read > MOST_VOTES or (best - second > decisive and cases > 1):
                break
            for entry in range(start[block], start[block] + size[block]):
                case = postings[entry]
                if last_of_case[case] <= earlier:
                    met[cases], votes[case], cases = case, 0.0, cases + 1
                is_new = last_of_case[case] <= blocks + block and last_of_entry[entry] <= earlier  # each votes once
                last_of_case[case] = last_of_entry[entry] = blocks + block + 1
                if is_new:
                    votes[case] += vote[block]
                    if votes[case] > best:
                        second, leader, best = (second if case == leader else best), case, votes[case]
                    else:
                        second = max(second, votes[case])
        kept = 0
        for turn in range(cases):  # insertion sort, from another place for each unit, so that twins all get listed
            case = met[(turn + unit * room) % cases]
            most = room if votes[case] > best - FAR_BEHIND else FEWEST_CANDIDATES
            if kept < most or votes[case] > votes[found[1, count + most - 1]]:
                place = count + min(kept, room - 1)
                while place > count and votes[case] > votes[found[1, place - 1]]:
                    found[1, place], place = found[1, place - 1], place - 1
                found[1, place], kept = case, min(kept + 1, room)
        for rank in range(kept):
            if rank < FEWEST_CANDIDATES or votes[found[1, count]] > best - FAR_BEHIND:
                found[0, count], count = unit, count + 1
    return count
