"""A null that the controls lack: the state log linked with its own other cases.

Different cases can share a timestamp, as when closing one opens the next, or a person who handles them at one sitting.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from kinemap.alignment.linking.calibrate import EXACT_ODDS, FEWEST, ODDS
from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.overlap import Values
from kinemap.alignment.linking.comparisons.times import NO_ANCHOR
from kinemap.alignment.linking.comparisons.tokens import SharedTokens
from kinemap.alignment.linking.counts import STANDS_OUT, totals
from kinemap.alignment.linking.em import Estimate
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import BLANK
from kinemap.alignment.linking.learning import Given, Learner
from kinemap.alignment.linking.offsets import Peak, lags_between, peaks
from kinemap.alignment.linking.scoring import DECISIVE, STRONG, Answers, Sides
from kinemap.alignment.linking.starts import first_weights, led_by_columns
from kinemap.core.arrays import Floats, Ints
from kinemap.core.durations import HOUR

SELDOM = 0.1  # of a transition's changes in linked cases; with fewer anchors, the links do not rest on its times
PAIRS_AT_ONCE = 1000  # each has up to a thousand lags


def beats_neighbours(best: Estimate, matches: Sequence[Match], rng: np.random.Generator) -> bool:
    """Whether L, or the number of strong links, is ODDS times that of a null with these matches' state columns."""
    assert best.model.timing
    sides, names = best.sides, dict.fromkeys(match.state_column for match in matches)
    changes = replace(sides.changes, columns={name: sides.changes.column(name) for name in names})
    itself, every = Sides(_with_anchored_times(changes, best), changes, True), np.arange(len(changes))
    itself.answers = Answers(every, every, np.zeros(len(every), bool))
    columns = first_weights(itself, [Match("values", name, name) for name in names])

    times, ahead = changes.timed(), (best.model.timing.clock.at_knots[0] + HOUR / 2) % HOUR - HOUR / 2
    starts = [Peak(ahead, abs(ahead) / 2 + times.resolution)]
    half = (rng.integers(2, size=len(changes)) > 0)[times.case]
    if half.any() and not half.all():
        starts += peaks(times.time[half], times.time[~half], times.resolution, rng)
    learner = Learner(itself, Given(), rng)
    learner.overlapping = columns
    tried = [*(learner.tried(peak, columns, is_led=True) for peak in starts), led_by_columns(learner)]
    null = learner.converged(max(filter(None, tried), key=lambda trial: trial.likelihood + trial.links))
    # Each sample stands for its whole log, and the null for no more cases than could be linked.
    needed = ODDS * min(len(sides.units), len(changes)) / len(null.units) * len(best.units) / len(sides.units)
    # Cases that keep one schedule all fit each other a little, which raises L but explains no strong link.
    links = np.sort(best.shares[best.posterior.probability > 0.5])
    strong = links[len(links) // 2 :]
    # How much weaker a rival may be was tuned on disjoint and partly shared halves of the real logs. A clock that
    # wanders can follow a schedule, which adds to the weight of every link.
    slack = DECISIVE if len(best.model.timing.clock.knots) > 2 else STRONG
    rivals = np.unique(null.pairs.unit[null.shares > strong.min(initial=np.inf) - slack])
    return best.likelihood > needed * null.likelihood or len(strong) > needed * len(rivals) + FEWEST


def _with_anchored_times(changes: Events, best: Estimate) -> Events:
    """A time that no link rests on, such as the start that all the cars of a race share, cannot explain one."""
    assert best.model.timing
    times, links, timing = best.sides.times(), best.probable, best.model.timing
    anchors = times.on(best.units, timing.lags, timing.clock).anchors(links.unit, links.case)
    kind, kinds = times.changes.kind[anchors.change], len(changes.kinds)
    is_used = totals(kind, anchors.action != NO_ANCHOR, kinds) >= SELDOM * np.bincount(kind, minlength=kinds).clip(1)
    return replace(changes, time=np.where(is_used[changes.kind], changes.time, np.nan)) if is_used.any() else changes


def beats_recurrence(best: Estimate) -> bool:
    """Whether units agree with some case, on the columns that links most often agree on, more than cases do.

    Good-Turing: the chance that a new case has a value seen 1 to r times is the share of cases whose value is seen 2
    to r + 1 times. r is the highest count among linked cases, which leaves out placeholders.
    """
    sides, pairs, is_link = best.sides, best.pairs, best.posterior.probability > 0.5
    agrees = pairs.weights[:, 1:-1] > 0
    if not agrees[is_link].any():
        return True
    patterns, counts = np.unique(agrees[is_link & agrees.any(axis=1)], axis=0, return_counts=True)
    usual = patterns[counts.argmax()]
    codes = Values(sides.changes).rarest([match.state_column for match in compress(best.model.matches, usual)])
    _, value, counts = np.unique(codes, axis=1, return_inverse=True, return_counts=True)
    seen = np.where((codes != BLANK).all(axis=0), counts[value], 0)
    of_pair, is_agreed = seen[sides.owner[pairs.case]], agrees[:, usual].all(axis=1)
    most = of_pair[is_link & is_agreed].max()
    real = len(np.unique(pairs.unit[is_agreed & (of_pair <= most)])) / len(best.units)
    null = np.mean((seen > 1) & (seen <= most + 1))
    # A case's actions agree together, and so do two cases with each other.
    variance = real**2 * (1 - real) / len(np.unique(sides.owner[pairs.case[is_link]]))
    return bool(real - null > STANDS_OUT * np.sqrt(variance + 2 * null * (1 - null) / len(sides.changes)))


def outnumbers_siblings(best: Estimate, text: Match, rng: np.random.Generator) -> bool:
    """Whether linked cases are EXACT_ODDS times those that have another with as similar a text, as near in time."""
    sides, links = best.sides, best.probable
    comparison, times, unit = sides.columns.comparison(text), sides.times(), best.units[links.unit]
    assert best.model.timing and isinstance(comparison, SharedTokens)
    if not len(unit):
        return False
    actions = replace(times.actions, time=best.model.timing.clock.on_state_clock(times.actions.time))
    usual = np.quantile(_gaps(times.changes, links.case, actions, unit), 0.75, method="lower")
    own = comparison.agreeing_cases(sides.owner, rng)
    is_like = own.level >= np.median(comparison.levels(text, unit, links.case))
    first, second, changes = sides.owner[own.unit[is_like]], sides.owner[own.case[is_like]], sides.changes.timed()
    copies = np.bincount(sides.owner)  # of a case's text: one for each change, where actions are single
    is_near = _gaps(changes, first, changes, second) <= usual
    siblings = is_near @ (own.weight[is_like] / copies[first] / copies[second])
    linked = len(np.unique(sides.owner[links.case])) * len(sides.units) / len(best.units)
    noise = np.sqrt(2 * siblings)  # a Poisson count of pairs, each of which gives two cases
    return bool(linked > EXACT_ODDS * (siblings + STANDS_OUT * noise))


def _gaps(changes: Events, case: Ints, actions: Events, unit: Ints) -> Floats:
    """By pair: the time between its two nearest events."""
    gaps = np.full(len(unit), np.inf)
    for some in np.array_split(np.arange(len(unit)), len(unit) // PAIRS_AT_ONCE + 1):
        pair, lag = lags_between(changes, case[some], actions, unit[some])
        np.minimum.at(gaps, some[pair], np.abs(lag))
    return gaps
