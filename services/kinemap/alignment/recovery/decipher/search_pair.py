"""Two independent searches of one model, whose agreement shows convergence, and a control that fits the null."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinemap.alignment.recovery.decipher.fitting import Fit
from kinemap.alignment.recovery.decipher.inputs import Inputs
from kinemap.alignment.recovery.decipher.local_search import SAME_FIT, LocalSearch, best_of, difference
from kinemap.core.parallel import in_parallel

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
BUDGET = 4_500_000_000  # arcs × events in all
CONTROLS = 2
CLEAR_LEAD = 0.3  # nats an event; with this lead, the null is searched no further
SHORT_RUN = 3  # rounds of local search
PATIENCE = 3  # early stopping: rounds without a gain
LEAST_GAIN = 8.0  # nats; a smaller difference in score is a tie
UNCONVERGED = 0.08  # nats for each transition that EM typically has still to gain
TIED = 2  # the top fits of each search that must tie for convergence; one could by chance


def unconverged(fit: Fit) -> float:
    """The nats that EM has typically still to gain, by which the scores of equally good fits differ."""
    return UNCONVERGED * len(fit.model.chain.transitions.count)


@dataclass(frozen=True, eq=False)
class SearchPair:
    """The searches are updated in place."""

    both: list[LocalSearch]
    control: LocalSearch

    @classmethod
    def against(cls, inputs: Inputs, first: LocalSearch, rng: np.random.Generator) -> Self:
        """Starts a second search of the same model, and keeps the best fit among independent rewirings."""
        second = LocalSearch(first.model, rng.spawn(1)[0])
        controls = [LocalSearch(inputs.rewired(first.model, rng), stream) for stream in rng.spawn(CONTROLS)]
        in_parallel(LocalSearch.restart, [second, controls[0]])
        if first.score - controls[0].score > 2 * CLEAR_LEAD * first.model.corpus.events:
            return cls([first, second], controls[0])
        in_parallel(LocalSearch.restart, controls[1:])
        return cls([first, second], best_of(controls))

    @property
    def leader(self) -> LocalSearch:
        return best_of(self.both)

    @property
    def lead(self) -> float:
        """The log-likelihood ratio against the null, for each event. Invalid after a move to another corpus."""
        return (self.leader.score - self.control.score) / self.control.model.corpus.events

    @property
    def spent(self) -> float:
        """The share of the budget."""
        return sum(search.work for search in self.both) / BUDGET

    @property
    def fits(self) -> list[Fit]:
        return [found for search in self.both for found in search.fits]

    def agrees(self) -> bool:
        """The convergence test: the same labelling, or tied scores, as under a symmetry of the chain."""
        first, second = self.both
        tie = max(unconverged(first.best), LEAST_GAIN)
        scores = [found.score for search in self.both for found in search.fits[:TIED]]
        return difference(first.best, second.best) < SAME_FIT or max(scores) - min(scores) < tie

    def run(self, rounds: int) -> None:
        """Improves both searches until they agree, stall or run out of work."""
        stalled = 0
        for _ in range(rounds):
            if self.agrees() or stalled >= PATIENCE or self.spent >= 1:
                return
            before = [search.score for search in self.both]
            in_parallel(LocalSearch.improve, self.both)
            gained = any(search.score > score + LEAST_GAIN for search, score in zip(self.both, before, strict=True))
            stalled = 0 if gained else stalled + 1
