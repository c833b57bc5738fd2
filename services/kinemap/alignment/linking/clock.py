"""How far an action log's clock is ahead: an offset that may drift, and steps for summer time."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import HOUR

SEASONS = np.array([0, -HOUR, HOUR], float)
BLOCKS = 64  # of time, within which a clock is taken to run evenly
LEAST_BLOCK = 16  # anchors
LEAST_GAIN = 0.05  # of the anchors, which a freer clock must bring into line; 2σ leaves out as many
LEAST_DRIFT = 1.0  # seconds; clocks that keep closer than this are one clock
MOST_DRIFT = 0.01  # a quarter of an hour a day; no clock is that far out
STEP_ODDS = 1000  # against a step anywhere in the log


@dataclass(frozen=True, eq=False)
class Clock:
    """By the action log's time: linear between knots, plus steps."""

    knots: Floats
    at_knots: Floats
    steps: Floats = field(default_factory=lambda: np.empty(0))  # their times
    levels: Floats = field(default_factory=lambda: np.zeros(1))  # before the first step, and after each

    @classmethod
    def steady(cls, ahead: float, span: tuple[float, float]) -> Self:
        return cls(np.array(span), np.full(2, float(ahead)))

    @property
    def is_steady(self) -> bool:
        return not np.ptp(self.at_knots)

    def drifted(self, times: Floats) -> Floats:
        """How far it is ahead, steps aside."""
        return np.asarray(np.interp(times, self.knots, self.at_knots))

    def on_state_clock(self, times: Floats) -> Floats:
        if self.is_steady and not len(self.steps):
            return times - float(self.at_knots[0] + self.levels[0])
        moved: Floats = times - self.drifted(times) - self.levels[np.searchsorted(self.steps, times)]
        return moved

    def is_near_step(self, times: Floats) -> Bools:
        """A clock that is put back shows an hour twice, so such a time has two `readings`."""
        if not len(self.steps):
            return np.zeros(len(times), bool)
        return np.searchsorted(self.steps, times - HOUR) < np.searchsorted(self.steps, times + HOUR)

    def readings(self, times: Floats) -> Floats:
        """2 × times near a step: on the state log's clock as `on_state_clock` has them, and from its other side."""
        own = np.searchsorted(self.steps, times)
        other = np.where(np.searchsorted(self.steps, times - HOUR) < own, own - 1, own + 1)
        found: Floats = times - self.drifted(times) - self.levels[[own, other]]
        return found

    def moved(self, seconds: float) -> Self:
        return replace(self, at_knots=self.at_knots + seconds)

    def carried_to(self, start: float, end: float) -> Self:
        """Beyond its knots at its mean rate, until it covers this span."""
        knots, ahead = self.knots, self.at_knots
        if self.is_steady:
            return replace(self, knots=np.append(knots[:-1], np.fmax(knots[-1], end)))
        rate = (ahead[-1] - ahead[0]) / max(knots[-1] - knots[0], 1)
        if start < knots[0]:
            knots, ahead = np.r_[start, knots], np.r_[ahead[0] + rate * (start - knots[0]), ahead]
        if end > knots[-1]:
            knots, ahead = np.r_[knots, end], np.r_[ahead, ahead[-1] + rate * (end - knots[-1])]
        return replace(self, knots=knots, at_knots=ahead)

    def folded(self) -> Self:
        """Without the steps of an hour that a wandering drift has taken up."""
        jumps = np.r_[0, np.cumsum(np.round(np.diff(self.at_knots) / HOUR))] * (len(self.knots) > 2)
        return replace(self, at_knots=self.at_knots - HOUR * (jumps - np.round(np.median(jumps))))

    def as_knots(self) -> tuple[Floats, Floats]:
        """Times and how far it is ahead then, with two knots for a step."""
        times = np.concatenate([self.knots, self.steps, self.steps])
        level = np.concatenate(
            [self.levels[np.searchsorted(self.steps, self.knots)], self.levels[:-1], self.levels[1:]]
        )
        order = np.argsort(times, kind="stable")
        return times[order], (self.drifted(times) + level)[order]

    def with_seasons(self, times: Floats, fit: Floats, levels: Floats = SEASONS) -> Self:
        """Replaces the steps. `fit` has the log-likelihood of the action at each sorted time, under each level."""
        season = _likeliest_seasons(fit, np.log(STEP_ODDS * len(times)))
        last = np.flatnonzero(np.diff(season))
        return replace(self, steps=(times[last] + times[last + 1]) / 2, levels=levels[season[np.append(last, -1)]])

    def refitted(self, times: Floats, lags: Floats, tick: float) -> Self:
        """The simplest clock that leaves these lags at 0: steady, drifting evenly, or wandering."""
        ends, ahead = self.knots[[0, -1]], self.drifted(times) - lags
        centre, scatter = centre_and_spread(ahead, tick)
        steady = replace(self, knots=ends, at_knots=np.full(2, centre))
        blocks = np.array_split(np.argsort(times, kind="stable"), min(max(len(times) // LEAST_BLOCK, 1), BLOCKS))
        when = np.array([times[block[len(block) // 2]] for block in blocks])
        if len(blocks) < 3 or np.any(np.diff(when) <= 0):
            return steady
        slope = _drift(when, np.array([np.median(ahead[block]) for block in blocks]), scatter)
        if abs(slope) > MOST_DRIFT:
            return steady
        off_line = ahead - slope * (times - ends[0])
        level, spread = np.transpose([centre_and_spread(off_line[block], tick) for block in blocks])
        knots = np.unique(np.r_[ends, when])
        line = replace(self, knots=ends, at_knots=np.median(level) + slope * (ends - ends[0]))
        curve = replace(self, knots=knots, at_knots=np.interp(knots, when, level) + slope * (knots - ends[0]))

        near, best, most = max(2 * float(np.median(spread)), tick, LEAST_DRIFT), steady, -np.inf
        for clock in steady, line, curve:
            share = np.mean(np.abs(ahead - clock.drifted(times)) <= near)
            if share > most + LEAST_GAIN + len(clock.knots) / len(times):
                best, most = clock, float(share)
        return best


def _drift(times: Floats, ahead: Floats, scatter: float) -> float:
    """The Theil-Sen slope, or 0 if the first and last thirds differ by no more than the anchors' standard deviation.

    A line that flat would bring under `LEAST_GAIN` of the anchors into line.
    """
    third = len(ahead) // 3
    if abs(np.median(ahead[-third:]) - np.median(ahead[:third])) <= max(scatter, LEAST_DRIFT):
        return 0.0
    from scipy.stats import theilslopes  # slow to import, and few clocks drift

    return float(theilslopes(ahead, times).slope)


def densest_half(values: Floats) -> tuple[float, float]:
    """The middle and the length of the shortest range that holds half of the values."""
    ordered = np.sort(values)
    half = len(ordered) // 2
    lengths = ordered[half:] - ordered[: len(ordered) - half]
    start = int(lengths.argmin())
    return float(ordered[start + half // 2]), float(lengths[start])


def centre_and_spread(values: Floats, tick: float) -> tuple[float, float]:
    """The mean and the standard deviation of the values near the densest half. A mean sees between the ticks."""
    middle, length = densest_half(values)
    near = values[np.abs(values - middle) <= 3 * length + 1.5 * tick]
    return float(near.mean()), float(near.std())


def _likeliest_seasons(fit: Floats, cost: float) -> Ints:
    """Viterbi's path, where each step costs `cost`. The first season wins ties."""
    lead = np.cumsum(fit[:, 1:] - fit[:, :1], axis=0)
    if (lead - np.minimum.accumulate(lead.clip(max=0))).max() < cost:  # no stretch is worth a step
        return np.zeros(len(fit), np.int64)
    scores, came_from = [0.0] * fit.shape[1], []
    for row in fit.tolist():
        leader = scores.index(best := max(scores))
        came_from.append([season if score >= best - cost else leader for season, score in enumerate(scores)])
        scores = [max(score, best - cost) + own for score, own in zip(scores, row, strict=True)]
    path = [scores.index(max(scores))]
    for origins in came_from[:0:-1]:
        path.append(origins[path[-1]])
    return np.array(path[::-1])
