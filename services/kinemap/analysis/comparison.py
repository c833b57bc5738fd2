"""Tests what differs between two samples of cases."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import stats

from kinemap.analysis.samples import Sample
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import numbered
from kinemap.core.ordering import stable_order
from kinemap.core.parallel import in_parallel
from kinemap.core.survival import INSTANT
from kinemap.traces.traces import NONE

FALSE_DISCOVERIES = 0.05
FEWEST_CASES = 5  # on each side of a test of ranks, which with fewer cannot reach 0.01
CLOCK_SECONDS = 1.0  # most logs are no finer, so their clocks cannot be aligned more closely
UNKNOWN = -2  # in place of a law

Test: TypeAlias = tuple[float, float, int, float, float]  # the last fields of a Difference


class Difference(NamedTuple):
    measure: Literal["share", "dwell", "lag"]
    source: int
    target: int  # NONE for the share of stays that have not ended
    law: int  # NONE for an automatic change; UNKNOWN if it is about the transition, whatever its cause
    before: float
    after: float
    cases: int
    stake: float
    p_value: float


class Changes(NamedTuple):
    """Of both samples, by case. States and laws are numbered alike."""

    case: Ints
    source: Ints
    target: Ints
    law: Ints
    dwell: Floats
    lag: Floats


class Comparison:
    def __init__(self, before: Sample, after: Sample) -> None:
        self._samples = before, after
        logs = [sample.cohort.traces for sample in self._samples]
        self.states = sorted({state for log in logs for state in log.states})
        self.laws = sorted({law for log in logs for law in log.laws})
        self.cases = [int(np.count_nonzero(sample.cohort.has)) for sample in self._samples]
        self._first_after = len(logs[0])  # the later sample's cases are numbered from here
        sides = self._changes_of(before, 0), self._changes_of(after, self._first_after)
        self._changes = changes = Changes._make(map(np.concatenate, zip(*sides, strict=True)))
        self._steps, self._step = numbered((changes.source + 1) * len(self.states) + changes.target)
        self._causes, self._cause = numbered(self._step * (len(self.laws) + 2) + changes.law - UNKNOWN)
        opens = (np.diff(changes.case, prepend=NONE) != 0) & (changes.source == NONE)
        compares_openings = not any(sample.cohort.has_lost_openings for sample in self._samples)
        self._has_origin = (changes.source != NONE) | opens & compares_openings
        self._all_time = max(float(np.nansum(changes.dwell)), np.finfo(float).tiny)

    def differences(self) -> tuple[list[Difference], int]:
        """Those that pass Benjamini and Hochberg's procedure, with the most at stake first; and the number of tests."""
        families = self._dwells(), self._lags(), self._transitions(), self._causes_of_changes(), self._stalls()
        tests: list[Difference] = [test for family in in_parallel(list, families) for test in family]
        adjusted = stats.false_discovery_control([test.p_value for test in tests]) if tests else []
        found = [test._replace(p_value=p) for test, p in zip(tests, adjusted, strict=True) if p <= FALSE_DISCOVERIES]
        found = [test for test in found if abs(test.after - test.before) > CLOCK_SECONDS * (test.measure == "lag")]
        moved = {test.source for test in found if test.measure == "dwell"}
        found = [test for test in found if test.target != NONE or test.source not in moved]  # that says the same
        return sorted(found, key=lambda test: -test.stake), len(tests)

    def sole_cause(self, source: int, target: int) -> int:
        """The one law that makes this transition, or UNKNOWN."""
        laws = [law for *step, law in map(self._of_cause, range(len(self._causes))) if step == [source, target]]
        laws = [law for law in laws if law != UNKNOWN]
        return laws[0] if len(laws) == 1 else UNKNOWN

    def _changes_of(self, sample: Sample, first_case: int) -> Changes:
        traces, rows = sample.cohort.traces, sample.changes
        state, law = _renumbering(traces.states, self.states), _renumbering(traces.laws, self.laws)
        source = state[traces.source[rows]]
        return Changes(
            case=traces.case[rows] + first_case,
            source=source,
            target=state[traces.target[rows]],
            law=np.where(traces.confidence[rows] > 0.5, law[traces.law[rows]], UNKNOWN),
            dwell=np.where(source == NONE, np.nan, np.diff(traces.time[rows], prepend=np.nan)).clip(0),
            lag=traces.lag[rows],
        )

    def _of_step(self, step: int) -> tuple[int, int, int]:
        source, target = divmod(int(self._steps[step]), len(self.states))
        return source - 1, target, UNKNOWN

    def _of_cause(self, cause: int) -> tuple[int, int, int]:
        step, law = divmod(int(self._causes[cause]), len(self.laws) + 2)
        return *self._of_step(step)[:2], law + UNKNOWN

    def _transitions(self) -> Iterator[Difference]:
        """Each way out's share of the exits from its state."""
        for step, test in self._shares(self._changes.source + 1, self._step, self._has_origin):
            yield Difference._make(("share", *self._of_step(step), *test))

    def _causes_of_changes(self) -> Iterator[Difference]:
        """Each cause's share of its transition."""
        for cause, test in self._shares(self._step, self._cause, self._has_origin & (self._changes.law != UNKNOWN)):
            yield Difference._make(("share", *self._of_cause(cause), *test))

    def _stalls(self) -> Iterator[Difference]:
        """The share of a state's stays that have not ended; or each way out's, if none has ended in one sample."""
        case, state, size = self._changes.case, self._changes.target, len(self.states)
        is_last, is_after = np.diff(case, append=NONE) != 0, case >= self._first_after
        has_exits = np.bincount((2 * state + is_after)[~is_last], minlength=2 * size).reshape(size, 2).min(axis=1) > 0
        following = np.where(is_last, NONE, np.where(has_exits[state], state, np.roll(state, -1)))
        for outcome, test in self._shares(state, state * (size + 1) + following + 1, np.ones(len(state), bool)):
            source, target = outcome // (size + 1), outcome % (size + 1) - 1
            if target != source and (target == NONE) == has_exits[source]:
                yield Difference("share", source, target, UNKNOWN, *test)

    def _shares(self, group: Ints, outcome: Ints, kept: Bools) -> Iterator[tuple[int, Test]]:
        """Fisher's test, on counts that are divided by Rao and Scott's design effect, as a case's events are alike."""
        for _, rows in _groups(group, kept):
            case, found = self._changes.case[rows], outcome[rows]
            split = int(np.searchsorted(case, self._first_after))
            outcomes, which = numbered(found - found.min())
            if not 0 < split < len(rows) or len(outcomes) < 2:
                continue
            member = np.cumsum(np.diff(case, prepend=NONE) != 0) - 1
            sizes, totals = np.bincount(member), np.array([split, len(rows) - split])
            squares = float(sizes @ sizes)
            for number, own in _groups(which, np.ones(len(rows), bool)):
                firsts = np.flatnonzero(np.diff(member[own], prepend=NONE))
                hits, size, share = np.diff(firsts, append=len(own)), sizes[member[own[firsts]]], len(own) / len(rows)
                spread = hits @ hits - 2 * share * (hits @ size) + share**2 * squares
                effect = max(spread / (len(rows) * share * (1 - share)), 1)
                counts = np.diff([0, np.searchsorted(own, split), len(own)])
                before, after = counts / totals
                p_value = stats.fisher_exact(np.round([counts / effect, (totals - counts) / effect]).astype(int)).pvalue
                stake = abs(after - before) * len(sizes) / sum(self.cases)
                yield int(outcomes[number] + found.min()), (before, after, len(firsts), stake, p_value)

    def _dwells(self) -> Iterator[Difference]:
        """With the censored medians of the whole sides, unless they hide over half the change that the test saw."""
        for step, (earlier, later), counts in self._by_case(self._step, self._changes.dwell):
            test = self._ranks("dwell", self._of_step(step), earlier, later, counts)
            if test.p_value <= FALSE_DISCOVERIES:
                names = self.states[test.source], self.states[test.target]
                before, after = (sample.medians.get(names, np.nan) for sample in self._samples)
                tested = _relative_change(test.before, test.after)
                if _relative_change(before, after) * tested >= tested**2 / 2:
                    test = test._replace(before=before, after=after)
            yield test

    def _lags(self) -> Iterator[Difference]:
        """Each alignment has its own estimate of the clocks, so a shift that most lags share is taken out."""
        pairs = list(self._by_case(self._cause, self._changes.lag))
        is_one_log = self._samples[0].cohort.traces is self._samples[1].cohort.traces
        shift = 0 if is_one_log or not pairs else np.median([np.median(b) - np.median(a) for _, (a, b), _ in pairs])
        for cause, (before, after), counts in pairs:
            yield self._ranks("lag", self._of_cause(cause), before, (after - shift).round(6), counts)

    def _by_case(self, group: Ints, values: Floats) -> Iterator[tuple[int, Sequence[Floats], Ints]]:
        """For each group with enough cases: each case's mean value, and the number of values, in the two samples."""
        for number, rows in _groups(group, ~np.isnan(values)):
            case = self._changes.case[rows]
            firsts = np.flatnonzero(np.diff(case, prepend=NONE))
            means = np.add.reduceat(values[rows], firsts) / np.diff(firsts, append=len(rows))
            sides = np.split(means.round(6), [np.searchsorted(case[firsts], self._first_after)])
            if min(map(len, sides)) >= FEWEST_CASES:
                yield number, sides, np.bincount(case >= self._first_after)

    def _ranks(
        self, measure: Literal["dwell", "lag"], key: tuple[int, int, int], before: Floats, after: Floats, counts: Ints
    ) -> Difference:
        """Mann and Whitney's test, which is far quicker on sorted values."""
        before, after, cases = np.sort(before), np.sort(after), len(before) + len(after)
        p_value = float(np.nan_to_num(stats.mannwhitneyu(before, after).pvalue, nan=1))
        # The time that the slower side spent beyond the other's mean, which is part of the time in this step.
        change = after.mean() - before.mean()
        stake = abs(change) * counts[int(change > 0)] / self._all_time
        return Difference(measure, *key, float(np.median(before)), float(np.median(after)), cases, stake, p_value)


def _relative_change(before: float, after: float) -> float:
    return (after - before) / max(after + before, INSTANT)


def _groups(group: Ints, kept: Bools) -> Iterator[tuple[int, Ints]]:
    """Each group with the positions of its kept members, in order."""
    rows = np.flatnonzero(kept)
    own = group[rows]
    sizes = np.bincount(own)
    parts = np.split(rows[stable_order(own)], np.cumsum(sizes[sizes > 0]))
    return zip(np.flatnonzero(sizes).tolist(), parts, strict=False)


def _renumbering(own: Sequence[str], shared: Sequence[str]) -> Ints:
    """With a last place for NONE."""
    numbers = {name: number for number, name in enumerate(shared)}
    return np.array([*(numbers[name] for name in own), NONE])
