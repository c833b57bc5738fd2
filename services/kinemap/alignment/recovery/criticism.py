"""Model criticism for any dictionary: the law log, decoded into transitions, must resemble the state log.

Each result is a share of steps, with sampling noise taken out, so it does not grow with the size of the logs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinemap.alignment.recovery.transitions import TransitionCounts, count_transitions, gaps_of, tick_of
from kinemap.alignment.recovery.verdict import (
    KNOWN_PAIRS,
    KOLMOGOROV_MEAN,
    LEAST_DIFFERENCE,
    MOST_RATES,
    MOST_UNEXPLAINED,
    PERIOD_FACTOR,
    RISK,
    SAME_SYSTEM,
    Check,
    Doubt,
)
from kinemap.core.alignment import NO_STATE, Evidence
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log
from kinemap.core.variants import perplexity

SAMPLE_EVENTS = 200_000  # a share is then known to 0.002
VARIANT_EVENTS = 12  # cases are compared in pieces this long, so that one endless trace counts as many cases
LEAST_VARIANTS = 1 - np.log(RISK)  # each variant after the first counts as one nat against a chance fit
LEAST_TIMED_VARIANTS = 2.0  # if the times fit, and tell transitions apart
MOST_TIMES = 1 / 3  # stated: the share of mistimed changes beyond which they are evidence for `unrelated`


@dataclass(frozen=True, eq=False)
class DecodedSteps:
    """The steps that a law log takes, in order, less those that the state log would not show."""

    case: Ints
    source: Ints  # NO_STATE for an opening, and for an event that fits nowhere
    target: Ints
    time: Floats  # NaN for a silent change


def criticise(states: Log, laws: Log, decoded: DecodedSteps, rng: np.random.Generator) -> list[Check]:
    """Both logs must be shuffled."""
    states, laws = head(states), head(laws)
    tick = tick_of(states, laws)
    times = times_departure(states, decoded, tick, rng) if tick else None
    are_informative = times is not None and times[0] <= MOST_UNEXPLAINED <= times[1] - times[0]
    timed = [_times_check(*times)] if times else []
    return [
        *timed,
        rates_check(rates_departure(states, decoded)),
        variety_check(laws, are_times_informative=are_informative),
    ]


def departure(evidence: Sequence[Evidence]) -> float:
    """The share of steps on which the logs disagree, in rate or in time."""
    return sum(item.value for item in evidence if item.name in ("rates", "times"))


def rates_check(share: float) -> Check:
    meaning = "The share of steps that would have to move for both logs to take each transition equally often."
    evidence = Evidence("rates", meaning, share, None, "Rates that differ", "lower", MOST_RATES)
    failure = Doubt(f"the logs take their transitions at different rates, in {share:.0%} of steps", [SAME_SYSTEM])
    return Check(
        "departure", evidence, f"the logs' rates differ in {share:.0%} of steps", failure, refutes=LEAST_DIFFERENCE
    )


def variety_check(log: Log, *, are_times_informative: bool = False) -> Check:
    """A log of one variant fits almost any chain, however many cases it has, so a fit needs several to count."""
    found, needed = effective_variants(log), LEAST_TIMED_VARIANTS if are_times_informative else float(LEAST_VARIANTS)
    meaning = "How many different courses the cases take, counting the rare ones for less."
    evidence = Evidence("courses", meaning, found, None, "Variety of cases", "higher", needed)
    reason = f"the cases take only about {found:.1f} different courses, which almost any system would fit"
    return Check("support", evidence, "", Doubt(reason, ["Add cases that go other ways.", KNOWN_PAIRS]))


def _times_check(share: float, control: float) -> Check:
    meaning = (
        "The share of changes that come over twice as soon, or as late, as the state log has them. "
        "The control gives the same waits to other transitions."
    )
    evidence = Evidence("times", meaning, share, control, "Times that differ", "lower", MOST_UNEXPLAINED)
    said = f"{share:.0%} of changes come far sooner or later than the state log has them"
    return Check("departure", evidence, said, Doubt(said, [SAME_SYSTEM, KNOWN_PAIRS]), refutes=MOST_TIMES)


def head(log: Log, events: int = SAMPLE_EVENTS) -> Log:
    """The first cases of a shuffled log, or the start of its first."""
    if len(log.tokens) <= events:
        return log
    offsets = np.append(log.offsets[log.offsets < events], events)
    times, gaps = None if log.times is None else log.times[:events], log.gaps
    return Log(log.tokens[:events], offsets, log.vocabulary, None, times, None if gaps is None else gaps[gaps < events])


def effective_variants(laws: Log) -> float:
    """The effective number of trace variants, with long cases cut into pieces."""
    log = head(laws, SAMPLE_EVENTS // 4)
    position = np.arange(len(log.tokens)) - np.repeat(log.offsets[:-1], log.lengths)
    return perplexity(log.tokens, np.append(np.flatnonzero(position % VARIANT_EVENTS == 0), len(position)))


def rates_departure(states: Log, decoded: DecodedSteps) -> float:
    """The total variation between the two logs' steps. A case's end is a step too."""
    size, before, moves = len(states.vocabulary) + 1, states.followed(), decoded.source != NO_STATE
    ends = states.tokens[states.offsets[1:][states.lengths > 1] - 1].astype(np.int64)
    shown = np.append(states.tokens[before].astype(np.int64) * size + states.tokens[before + 1], ends * size + size - 1)
    source, target = decoded.source[moves].astype(np.int64), decoded.target[moves].astype(np.int64)
    read = np.append(source * size + target, target[np.diff(decoded.case[moves], append=-1) != 0] * size + size - 1)
    keys, place = np.unique(np.append(shown, read), return_inverse=True)
    return variation(*(np.bincount(part, minlength=len(keys)) for part in np.split(place, [len(shown)])))


def variation(ours: Floats | Ints, theirs: Floats | Ints) -> float:
    """The total variation between two samples of counts, less its mean under the null of one distribution."""
    sizes = max(ours.sum(), 1), max(theirs.sum(), 1)
    noise = np.sqrt(2 / np.pi * (ours + theirs) / sum(sizes) * (1 / sizes[0] + 1 / sizes[1]))  # a half-normal's mean
    return float(max(np.abs(ours / sizes[0] - theirs / sizes[1]).sum() - noise.sum(), 0) / 2)


def variation_noise(ours: float, theirs: float) -> float:
    """Two standard errors of the variation between two samples of these sizes: a sum of half-normal terms, halved."""
    return float(np.sqrt((1 - 2 / np.pi) * (1 / max(ours, 1) + 1 / max(theirs, 1))))


def times_departure(
    states: Log, decoded: DecodedSteps, tick: float, rng: np.random.Generator
) -> tuple[float, float] | None:
    """The share of timed changes that come over PERIOD_FACTOR times sooner or later than in the state log.

    A predictive check: each wait between logged changes is compared with dwell times resampled from the state log,
    summed over silent changes. The second result is a permutation control. None if there is no wait to compare.
    """
    seen, size = count_transitions(states), len(states.vocabulary)
    keys, wanted = seen.source * size + seen.target, decoded.source.astype(np.int64) * size + decoded.target
    if not len(keys):
        return None
    step = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    follows = (
        (keys[step] == wanted)
        & (decoded.source == np.roll(decoded.target, 1))
        & (np.diff(decoded.case, prepend=-1) == 0)
    )
    simulated = np.where(follows, _dwell_draws(states, seen, step, rng), np.nan)
    timed = np.flatnonzero(~np.isnan(decoded.time))
    if len(timed) < 2:
        return None
    simulated = np.add.reduceat(simulated[: timed[-1] + 1], timed[:-1] + 1)
    known = np.flatnonzero(~np.isnan(simulated))
    if not len(known):
        return None
    step = step[timed[1:]][known]
    real, simulated = (
        np.log(np.maximum(spans[known], 0) + tick) for spans in (np.diff(decoded.time[timed]), simulated)
    )
    share, control = (_ks_distance(step, waits, simulated, seen.count) for waits in (real, rng.permutation(real)))
    return share, control


def _dwell_draws(states: Log, seen: TransitionCounts, step: Ints, rng: np.random.Generator) -> Floats:
    dwells = gaps_of(states)[states.followed() + 1][np.argsort(seen.taken, kind="stable")]
    draws: Floats = dwells[(seen.count.cumsum() - seen.count)[step] + rng.integers(seen.count[step])]
    return draws


def _ks_distance(group: Ints, real: Floats, simulated: Floats, sources: Ints) -> float:
    """The mean Kolmogorov–Smirnov distance by group, between log-waits that may be shifted by log(PERIOD_FACTOR)."""
    order, total = np.argsort(group, kind="stable"), 0.0
    for first, end in pairwise([*np.flatnonzero(np.diff(group[order], prepend=-1)).tolist(), len(order)]):
        ours, theirs = np.sort(real[order[first:end]]), np.sort(simulated[order[first:end]])
        ranks = np.arange(1, len(ours) + 1)
        ahead = max(
            (ranks - np.searchsorted(b, a + np.log(PERIOD_FACTOR), "right")).max()
            for a, b in ((ours, theirs), (theirs, ours))
        )
        noise = KOLMOGOROV_MEAN * np.sqrt(2 / len(ours) + 1 / sources[group[order[first]]])
        total += max(ahead - noise * len(ours), 0)
    return total / len(group)
