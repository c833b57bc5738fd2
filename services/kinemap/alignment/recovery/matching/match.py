"""Matching from end to end: count, search, measure the fit, and write the dictionary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kinemap.alignment.recovery.criticism import DecodedSteps, criticise, head
from kinemap.alignment.recovery.machine import machine_of
from kinemap.alignment.recovery.matching.annealing import restart_settings
from kinemap.alignment.recovery.matching.confidence import LEAST_DRIFT, confidence, symmetry_classes
from kinemap.alignment.recovery.matching.counts import Counts, Sample, Transitions, positions
from kinemap.alignment.recovery.matching.features import Features
from kinemap.alignment.recovery.matching.fit import CONFLICT_FACTOR, GoodnessOfFit, measure
from kinemap.alignment.recovery.matching.model import Candidates, MatchModel
from kinemap.alignment.recovery.matching.openings import likely_openers, openings, without_first
from kinemap.alignment.recovery.matching.search import Beliefs, search
from kinemap.alignment.recovery.matching.verdict import LAWS, checks_of, lack_of_power
from kinemap.alignment.recovery.spelling import Spelling
from kinemap.alignment.recovery.types import Hints, Recovery
from kinemap.alignment.recovery.verdict import LEAST_LISTED, judge
from kinemap.core import limits
from kinemap.core.alignment import NO_STATE, Dictionary
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.core.progress import Progress, portion


@dataclass(frozen=True, eq=False)
class Restart:
    model: MatchModel
    features: Features
    beliefs: Beliefs
    fit: GoodnessOfFit

    @property
    def drift(self) -> float:
        return max(self.fit.drift, LEAST_DRIFT)


def match(states: Log, laws: Log, hints: Hints, progress: Progress) -> Recovery:
    """Gives each law one transition. The logs' sequences must be in random order, and hold a transition."""
    limits.at_most("the number of states", len(states.vocabulary), limits.STATES)
    progress(0, "counting bigrams")
    transitions = Transitions.of(states)
    sample = Sample.of(laws.tokens, laws.offsets, len(laws.vocabulary))
    models = list(_models(states, laws, transitions, sample, hints))
    best = _best_restart(models, portion(progress, 0.15, 0.85))
    progress(0.85, "weighing rivals")
    classes = symmetry_classes(best.model, best.beliefs.matches, best.drift)
    dictionary = _dictionary(best, classes, states, laws, sample.whole, hints)
    settled = float(np.average(dictionary.confidence, weights=dictionary.count))
    shared = criticise(states, laws, _decoded(dictionary, head(laws)), np.random.default_rng(0))
    low_power = lack_of_power(best.fit, float(np.average(classes >= 0, weights=transitions.counts.events)), LAWS)
    judgement = judge([*checks_of(best.fit, LAWS), *shared], settled, low_power)
    rows = judgement.applied(dictionary)
    return Recovery(rows, machine_of(dictionary, states), judgement.verdict, "matching")


def is_one_to_one(hints: Hints, states: Log, laws: Log) -> bool:
    """Whether the hints leave each law one transition and each transition one law."""
    certain = hints.numbered(states.vocabulary, laws.vocabulary)[0]
    moves = certain[certain[:, 1] != NO_STATE]
    opens = np.isin(moves[:, 0], certain[certain[:, 1] == NO_STATE, 0]).any()
    is_single = len(np.unique(moves[:, 0])) == len(np.unique(moves[:, 1:], axis=0)) == len(moves)
    return is_single and not opens and all(change.source is None for change in hints.automatic)


def _decoded(dictionary: Dictionary, laws: Log) -> DecodedSteps:
    order = np.argsort(dictionary.count, kind="stable")
    row = np.zeros(len(laws.vocabulary), np.int64)
    row[dictionary.law[order]] = order
    times = np.full(len(laws.tokens), np.nan) if laws.times is None else laws.times
    source, target = dictionary.source[row[laws.tokens]], dictionary.target[row[laws.tokens]]
    return DecodedSteps(np.repeat(np.arange(len(laws)), laws.lengths), source, target, times)


def _best_restart(models: Sequence[tuple[MatchModel, Sample]], progress: Progress) -> Restart:
    restarts: list[Restart] = []
    for tolerance, grow in restart_settings(len(models[0][0].laws), len(models[0][0].certain) > 0):
        for model, sample in models:
            done = 1 - 0.5 ** len(restarts)
            features = Features.of(sample, model.transitions.sample, tolerance)
            beliefs = search(model, features, tolerance, portion(progress, done, (done + 1) / 2), grow)
            restarts.append(Restart(model, features, beliefs, _fit(model, beliefs.matches)))
        if any(restart.fit.is_close for restart in restarts):
            break
    return min(restarts, key=lambda restart: restart.fit.loss)


def _models(
    states: Log, laws: Log, transitions: Transitions, sample: Sample, hints: Hints
) -> Iterator[tuple[MatchModel, Sample]]:
    """The law log as it stands, and without its first events if those may open cases."""
    certain, forbidden = hints.numbered(states.vocabulary, laws.vocabulary)
    if not is_one_to_one(hints, states, laws):
        raise InvalidInput(
            "matching gives each law one transition and each transition one law, but the known rows do not; "
            "use method auto or decipherment"
        )
    spelling = Spelling(states.vocabulary, laws.vocabulary) if hints.use_names else None
    told = certain[certain[:, 1] == NO_STATE, 0]
    certain, forbidden = certain[certain[:, 1] != NO_STATE], forbidden[forbidden[:, 1] != NO_STATE]
    openers = np.setdiff1d(np.union1d(likely_openers(sample.whole), told), certain[:, 0])
    can_strip = len(openers) > 0 and len(laws.tokens) > len(laws)
    if not (len(told) and can_strip):
        yield MatchModel(sample.whole, transitions, certain, forbidden, spelling, told), sample
    if can_strip:
        rest = without_first(laws)
        sample = Sample.of(rest.tokens, rest.offsets, len(laws.vocabulary))
        yield MatchModel(sample.whole, transitions, certain, forbidden, spelling, openers), sample


def _fit(model: MatchModel, matches: Candidates) -> GoodnessOfFit:
    laws, states = model.laws, model.transitions.states
    # An unseen transition can be invented to fit any bigram, so it does not count towards the fit.
    matches = matches[np.flatnonzero((matches.transition >= 0) | np.isin(matches.law, model.certain[:, 0]))]
    partner, source, target = np.full((3, len(laws)), -1)
    partner[matches.law], source[matches.law], target[matches.law] = matches.transition, matches.source, matches.target
    bigrams = laws.bigrams.tocoo()
    connects = (target[bigrams.row] == source[bigrams.col]) & (target[bigrams.row] >= 0)
    arriving = np.bincount(matches.target, (laws.events - laws.last)[matches.law], states)
    leaving = np.bincount(matches.source, (laws.events - laws.first)[matches.law], states)
    chance = float(arriving @ leaving / max(bigrams.data.sum(), 1) ** 2)
    return measure(laws, model.transitions.counts, partner, connects, chance, _strays(model.transitions, partner))


def _strays(transitions: Transitions, partner: Ints) -> Bools:
    """The unmatched transitions near the median count of all pairs of states: the noise floor of a small system."""
    events = transitions.counts.events
    unmatched = ~np.isin(np.arange(len(events)), partner)
    middle = (transitions.states**2 - np.count_nonzero(~unmatched)) // 2
    ranked = np.sort(events[unmatched])[::-1]
    return unmatched & (events <= (CONFLICT_FACTOR * ranked[middle] if middle < len(ranked) else 0))


def _dictionary(best: Restart, classes: Ints, states: Log, laws: Log, counts: Counts, hints: Hints) -> Dictionary:
    matches = best.beliefs.matches
    found, sure = confidence(best.model, best.features, best.beliefs, classes, best.drift)
    is_match = positions(matches.key, found.key) >= 0
    source, best_sure = np.full(len(counts), -1), np.zeros(len(counts))
    source[matches.law], best_sure[matches.law] = matches.source, sure[is_match]
    kept = np.flatnonzero(is_match | (sure >= LEAST_LISTED))
    found, sure = found[kept], sure[kept]
    weight = sure + 1e-9
    count = counts.events[found.law] * weight / np.bincount(found.law, weight)[found.law]
    opened = openings(counts, best.model.openers, source, best_sure, states)
    rows = np.concatenate(
        [
            np.column_stack([found.law, found.source, found.target]),
            np.column_stack([opened.law, np.full(len(opened.law), NO_STATE), opened.state]),
        ]
    )
    sure = np.concatenate([sure, opened.confidence])
    return _completed(states, laws, hints, rows, np.concatenate([count, opened.count]), sure)


def _completed(states: Log, laws: Log, hints: Hints, rows: Ints, count: Floats, sure: Floats) -> Dictionary:
    """Applies the hints to the rows, and gives a row to each law left without one."""
    certain, _ = hints.numbered(states.vocabulary, laws.vocabulary)
    size = len(states.vocabulary) + 1
    radix = np.array([size**2, size, 1])
    allowed = hints.allow(states.vocabulary, laws.vocabulary, *rows.T)
    rows, count, sure = rows[allowed], count[allowed], sure[allowed]
    sure[np.isin((rows + 1) @ radix, (certain + 1) @ radix)] = 1
    added = certain[positions(np.sort((rows + 1) @ radix), (certain + 1) @ radix) < 0]
    rows = np.concatenate([rows, added])
    count, sure = (np.concatenate([column, np.ones(len(added))]) for column in (count, sure))
    events = laws.counts()
    count *= events[rows[:, 0]] / np.maximum(np.bincount(rows[:, 0], count)[rows[:, 0]], 1e-300)
    alone = np.flatnonzero(np.bincount(rows[:, 0], minlength=len(events)) == 0)
    law, source, target = np.concatenate([rows, np.column_stack([alone, *np.full((2, len(alone)), NO_STATE)])]).T
    count, sure = np.concatenate([count, events[alone]]), np.concatenate([sure, np.zeros(len(alone))])
    return Dictionary(states.vocabulary, laws.vocabulary, law, source, target, count, sure)
