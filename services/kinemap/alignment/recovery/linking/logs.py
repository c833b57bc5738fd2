"""The two logs, and what the user says of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from kinemap.alignment.recovery.linking.causes.paired import Paired
from kinemap.alignment.recovery.linking.clocks.origin import Timing
from kinemap.alignment.recovery.linking.timelines import Steps, Timeline, steps_of
from kinemap.alignment.recovery.types import Hints
from kinemap.core.arrays import Bools, Ints
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.core.parallel import together


@dataclass(frozen=True, eq=False)
class Logs:
    state_log: Log
    law_log: Log
    states: Timeline
    laws: Timeline
    steps: Steps
    hints: Hints

    @classmethod
    def of(cls, state_log: Log, law_log: Log, hints: Hints, rng: np.random.Generator) -> Self:
        """One log's times are of no use without the other's."""
        (steps, taken), (state_rng, law_rng) = steps_of(state_log), rng.spawn(2)
        states, laws = together(
            lambda: Timeline.of(state_log, taken, state_rng), lambda: Timeline.of(law_log, law_log.tokens, law_rng)
        )
        logs = cls(state_log, law_log, states, laws, steps, hints)
        return logs if states.has_times and laws.has_times else logs.untimed()

    def untimed(self) -> Self:
        return replace(self, states=self.states.untimed(), laws=self.laws.untimed())

    @property
    def has_times(self) -> bool:
        return self.states.has_times

    @property
    def tick(self) -> float:
        return max(self.states.resolution, self.laws.resolution)

    def in_timelines(self, law_case: Ints) -> Ints:
        """A law case for each state case, from positions in the logs to positions in the timelines."""
        law_case = law_case[self.states.log_case]
        return np.where(law_case == UNLINKED, UNLINKED, self.laws.position[law_case])

    def paired(self, state: Ints, law: Ints, timing: Timing | None) -> Paired:
        actions = self.laws.take(law)
        if timing:
            actions = replace(actions, time=timing.on_state_clock(actions.time))
        noise = timing.noise if timing else 0.0
        size = len(self.law_log.vocabulary)
        allow, confirm = (partial(self._ask, question) for question in (self.hints.allow, self.hints.confirm))
        return Paired(self.states.take(state), actions, self.steps, size, noise, allow, confirm)

    def _ask(self, question: Callable[..., Bools], law: Ints, step: Ints) -> Bools:
        names = self.state_log.vocabulary, self.law_log.vocabulary
        return question(*names, law, self.steps.source[step], self.steps.target[step])
