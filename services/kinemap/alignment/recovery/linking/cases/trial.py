"""Which case is which, by their times and ids."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from kinemap.alignment.recovery.linking.cases.comparison import Comparison, Details, Pairs
from kinemap.alignment.recovery.linking.cases.controls import Contest, Leaders, contest
from kinemap.alignment.recovery.linking.cases.learning import Fit, Problem
from kinemap.alignment.recovery.linking.cases.partners import NOBODY, RELATIVE, Beliefs, Overlap
from kinemap.alignment.recovery.linking.cases.search import LEARNING_CASES, best_fit, sample_of
from kinemap.alignment.recovery.linking.cases.shortlist import Shortlist, shortlisted
from kinemap.alignment.recovery.linking.cases.sides import Actions, Changes
from kinemap.alignment.recovery.linking.clocks.clock import densest_half
from kinemap.alignment.recovery.linking.clocks.offsets import Peak, peaks
from kinemap.alignment.recovery.linking.clocks.origin import Timing, timing_of
from kinemap.alignment.recovery.linking.timelines import MINUTE, Timeline
from kinemap.core.arrays import Ints
from kinemap.core.links import UNLINKED
from kinemap.core.parallel import together
from kinemap.core.progress import Progress, portion

SHARE_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Trial:
    """What a sample of the state cases showed. Little more is computed unless it shows that cases are shared."""

    problem: Problem
    sample: Ints
    fit: Fit
    beliefs: Beliefs  # of the sample
    timing: Timing
    owner: Ints

    @classmethod
    def of(
        cls,
        states: Timeline,
        laws: Timeline,
        namesake: Ints,
        by_event: bool,
        offset: float | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> "Trial":
        """`namesake` is by state case. With `by_event`, each event is linked as a case of its own."""
        tick = max(states.resolution, laws.resolution)
        owner: Ints = np.arange(len(states))
        guess = partial(_guesses, states, laws, namesake, tick, offset, rng)
        follows = states.wait <= MINUTE + states.resolution
        if by_event:
            owner, states, laws = states.case, states.one_event_a_case(), laws.one_event_a_case()
            namesake = np.full(len(states), UNLINKED)
        progress(0.05, "weighing the times")
        of_laws, changes = together(
            lambda: (guess(), Actions.of(laws, ~np.isnan(laws.time))), lambda: Changes.of(states, tick)
        )
        guesses, actions = of_laws
        if by_event:  # of the changes of a burst, which fit its action equally well, the first takes it
            changes.rarity[follows] *= np.sqrt(0.5)
        problem = Problem(changes, actions, tick, namesake, by_event, states.span)
        sample = sample_of(problem, LEARNING_CASES, rng, owner)
        part = problem.take(sample)
        fit = best_fit(part, guesses, offset is None, rng, portion(progress, 0.2, 1))
        comparison = part.comparison(fit)
        beliefs, overlap = fit.overlap.weigh(comparison.pairs(part.namesake), part.namesake, len(actions))
        timing = timing_of(fit.clock, part.lags(comparison, beliefs), tick, offset is not None)
        return cls(problem, sample, replace(fit, overlap=overlap), beliefs, timing, owner)

    def with_namesakes(self, namesake: Ints) -> "Trial":
        problem = replace(self.problem, namesake=namesake)
        part = problem.take(self.sample)
        pairs, overlap = part.comparison(self.fit).pairs(part.namesake), Overlap()
        for _ in range(SHARE_ROUNDS):
            beliefs, overlap = overlap.weigh(pairs, part.namesake, len(problem.actions))
        return replace(self, problem=problem, fit=replace(self.fit, overlap=overlap), beliefs=beliefs)

    def agrees_with(self, namesake: Ints) -> bool:
        """Whether the best law case by its times is the namesake far more often than by chance."""
        pairs = self.beliefs.pairs
        first = pairs.offsets[:-1][np.diff(pairs.offsets) > 0]
        named = namesake[self.sample[pairs.state[first]]]
        same = np.count_nonzero(named == pairs.law[first])
        return bool(same >= 2 and same > np.count_nonzero(namesake[self.sample] != UNLINKED) / 2)

    def contest(self, rng: np.random.Generator) -> Contest:
        return contest(self.problem, self.comparison, self.sample, self.fit, self.beliefs.pairs, self.owner, rng)

    @cached_property
    def comparison(self) -> Comparison:
        return self.problem.comparison(self.fit)

    def all_pairs(self, progress: Progress) -> tuple[Pairs, Details]:
        """Of all the state cases, with the details of each one's first two."""
        problem, details = self.problem, Details.empty(2, self.problem.changes)
        if len(self.sample) == len(problem.changes):
            return self.beliefs.pairs, details
        return self.comparison.pairs(problem.namesake, progress=progress, final=details), details

    def shortlist(self, pairs: Pairs, held: Contest) -> Shortlist:
        problem, overlap = self.problem, self.fit.overlap
        beliefs, _ = overlap.weigh(pairs, problem.namesake, len(problem.actions))
        grade = Leaders.of(pairs, len(problem.actions), self.owner if problem.by_event else None).grade
        unpartnered = overlap.of_cases(problem.namesake)[:, [NOBODY, RELATIVE]].sum(axis=1).mean()
        factor = held.corrected(beliefs, grade, unpartnered, self.sample)
        probability = beliefs.probability * np.where(beliefs.id_evidence > 0, 1, factor[pairs.state])
        return shortlisted(
            pairs.state, pairs.law, probability, beliefs.id_evidence, pairs.evidence, len(problem.changes)
        )


def _guesses(
    states: Timeline, laws: Timeline, namesake: Ints, tick: float, offset: float | None, rng: np.random.Generator
) -> list[Peak]:
    """Equal clocks are always tried. Shared ids show an offset of any size."""
    step = max(tick, 1.0)
    if offset is not None:
        return [Peak(offset, step)]
    guesses = peaks(states.time, laws.time, tick, rng)
    if len(named := np.flatnonzero(namesake != UNLINKED)):
        apart = laws.time[laws.offsets[namesake[named]]] - states.time[states.offsets[named]]
        if len(apart := apart[~np.isnan(apart)]):
            middle, length = densest_half(apart)
            if not any(abs(guess.ahead - middle) <= length + guess.width for guess in guesses):
                guesses.append(Peak(middle, max(length, step)))
    if not any(abs(guess.ahead) <= guess.width <= 4 * step for guess in guesses):
        guesses.append(Peak(0.0, step))
    return guesses
