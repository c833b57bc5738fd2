"""Two searches of one form that never see each other, beside a control: a search of a rewired chain."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinemap.alignment.recovery.decipher.clues import Clues
from kinemap.alignment.recovery.decipher.fitting import Fit
from kinemap.alignment.recovery.decipher.island import SAME, Island, best_of, difference
from kinemap.core.parallel import in_parallel

BUDGET = 4_500_000_000  # arcs × events in all
CONTROLS = 2
CLEAR = 0.3  # nats an event; no further search of a rewired chain makes up such a lead
FIRST_ROUNDS = 3
PATIENCE = 3  # rounds without a gain before two searches that disagree are left at that
GAIN = 8.0  # nats
TIE_ROWS = 100  # each so many transitions leave about GAIN nats that EM has not yet converged on
TIED = 2  # fits of each island; one could tie by luck


def unconverged(fit: Fit) -> float:
    """The nats that EM has typically still to gain, by which the scores of equally good fits differ."""
    return GAIN * (len(fit.problem.chain.transitions.count) / TIE_ROWS)


@dataclass(frozen=True, eq=False)
class Race:
    """The islands change as they search."""

    pair: list[Island]
    control: Island

    @classmethod
    def against(cls, clues: Clues, first: Island, rng: np.random.Generator) -> Self:
        """Starts a second search of the same problem, and keeps the best of the controls."""
        second = Island(first.problem, rng.spawn(1)[0])
        controls = [Island(clues.rewired(first.problem, rng), stream) for stream in rng.spawn(CONTROLS)]
        in_parallel(Island.restart, [second, controls[0]])
        if first.score - controls[0].score > 2 * CLEAR * first.problem.corpus.events:
            return cls([first, second], controls[0])
        in_parallel(Island.restart, controls[1:])
        return cls([first, second], best_of(controls))

    @property
    def leader(self) -> Island:
        return best_of(self.pair)

    @property
    def lead(self) -> float:
        """Nats an event over the control. It means nothing once the pair has moved to another corpus."""
        return (self.leader.score - self.control.score) / self.control.problem.corpus.events

    @property
    def spent(self) -> float:
        """The share of the budget."""
        return sum(island.work for island in self.pair) / BUDGET

    @property
    def fits(self) -> list[Fit]:
        return [found for island in self.pair for found in island.fits]

    def agrees(self, tolerance: float = SAME) -> bool:
        """Whether both islands hold the same answer, or two that tie, as mirror images do."""
        first, second = self.pair
        tie = max(unconverged(first.best), GAIN)
        scores = [found.score for island in self.pair for found in island.fits[:TIED]]
        return difference(first.best, second.best) < tolerance or max(scores) - min(scores) < tie

    def run(self, rounds: int) -> None:
        """Improves both islands until they agree, stall or run out of work."""
        stalled = 0
        for _ in range(rounds):
            if self.agrees() or stalled >= PATIENCE or self.spent >= 1:
                return
            before = [island.score for island in self.pair]
            in_parallel(Island.improve, self.pair)
            gained = any(island.score > score + GAIN for island, score in zip(self.pair, before, strict=True))
            stalled = 0 if gained else stalled + 1
