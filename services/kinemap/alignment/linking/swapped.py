"""Whether two linked logs were given in the wrong order: the actions first, and the states second."""

from typing import Literal

import numpy as np

from kinemap.alignment.linking.causes.laws import LATE
from kinemap.alignment.linking.files import Headers
from kinemap.alignment.linking.origin import ZONE
from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.arrays import Bools, Ints
from kinemap.core.durations import MINUTE
from kinemap.core.groups import numbered
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log
from kinemap.core.variants import variants_of
from kinemap.merged.rows import states_before

FEWEST_REPEATS = 10  # in one log and none in the other: one chance in a thousand if both repeat alike
FEWEST_TOKENS = 3  # with fewer, a log's next token is known whatever the log holds
CLEARLY = 0.1  # nats an event; tuned on the four real systems and the generated desk, both ways round
CASES_TO_INSPECT = 20_000
Sign = Literal["headers", "tokens", "precedence"]


def sign_of_swap(links: Links, states: Log, laws: Log, headers: Headers) -> Sign | None:
    """The headers, the tokens or, if neither tells, which log's events come first."""
    if headers == "swapped":  # where every action has one effect, the events alone read as well either way
        return "headers"
    if not all(log.has_cases and log.basis != "rows" for log in links.logs):
        return None
    merged = _Merged(links, states, laws)
    if (by_tokens := merged.by_tokens()) is not None:
        return "tokens" if by_tokens else None
    return "precedence" if headers == "neither" and merged.by_precedence() else None


class _Merged:
    """The changes and the actions of the first linked cases."""

    def __init__(self, links: Links, states: Log, laws: Log) -> None:
        self.links, self.states, self.laws = links, states, laws
        self.offsets = states.offsets[: CASES_TO_INSPECT + 1]
        self.change = np.flatnonzero(~np.isnan(links.cause_confidence[: self.offsets[-1]]))
        self.case = np.searchsorted(self.offsets, self.change, "right") - 1
        self.is_caused = links.cause[self.change] != UNLINKED
        self.cause = links.placed[links.cause[self.change]]
        cases = links.action_case[: len(laws.tokens)]
        self.action = np.flatnonzero((cases != UNLINKED) & (cases < CASES_TO_INSPECT))
        effect = np.full(len(cases), NO_STATE)
        effect[self.cause[self.is_caused]] = states.tokens[self.change[self.is_caused]]
        self.effect = effect[self.action]

    def by_tokens(self) -> bool | None:
        """A state and an action fix the next state, while an action and a state leave the next action open."""
        states, laws, is_caused = self.states, self.laws, self.is_caused
        if len(laws.vocabulary) < FEWEST_TOKENS:
            return None
        law = np.where(is_caused, laws.tokens[self.cause], NO_LAW)
        ours = np.array([states.tokens[self.change], states_before(states)[self.change], law])
        theirs = np.array([laws.tokens[self.action], states_before(laws)[self.action], self.effect])
        is_repeat, is_repeated_action = ours[0] == ours[1], theirs[0] == theirs[1]

        # A history of statuses repeats itself only beside an action, as automatic changes lead elsewhere.
        if (
            np.count_nonzero(is_repeat & ~is_caused) >= FEWEST_REPEATS
            and not is_repeated_action.any()
            and _often_repeats(states)
        ):
            return len(states.vocabulary) > len(laws.vocabulary) or _entropy(*ours) > _entropy(*theirs)
        if np.count_nonzero(is_repeat) < FEWEST_REPEATS:
            if is_repeated_action.any():
                return False if _often_repeats(laws) and not _often_repeats(states) else None
            ours, theirs = ours[:, is_caused], theirs[:, self.effect != NO_STATE]
        lead = (_entropy(*ours) - _entropy(*theirs)) / max(ours.shape[1], 1)
        if lead < -CLEARLY and len(states.vocabulary) >= FEWEST_TOKENS:
            return False
        return lead > CLEARLY or None

    def by_precedence(self) -> bool:
        """Whether most cases have more events out of order than they would with the logs the other way round.

        An action is out of order if its case has no state yet, or if it comes well after its effect.
        """
        links, cases = self.links, len(self.offsets) - 1
        case, after = links.action_case[self.action], links.action_after[self.action]
        before_any_action = np.diff(self.offsets)
        np.minimum.at(before_any_action, case, np.where(after == UNLINKED, 0, after + 1 - self.offsets[case]))
        excess = np.bincount(case, (after == UNLINKED) & (self.effect == NO_STATE), cases) - before_any_action
        is_late, is_early = self._lags_beyond(LATE)
        excess += np.bincount(self.case[self.is_caused], is_late * 1.0 - is_early, cases)
        return bool(np.mean(excess[np.unique(case)] > 0) > 0.5) if len(case) else False

    def _lags_beyond(self, seconds: float) -> tuple[Bools, Bools]:
        """By cause: whether it is so much later than its change, and earlier, if the clocks differ by a time zone."""
        cause, change = self.cause[self.is_caused], self.change[self.is_caused]
        if self.states.times is None or self.laws.times is None:
            return np.zeros(len(cause), bool), np.zeros(len(cause), bool)
        acted = self.laws.times[cause]
        ahead = acted - self.links.on_state_clock(cause, acted)
        zone = np.round(ahead / ZONE) * ZONE
        lag = np.where(np.abs(ahead - zone) < MINUTE, self.states.times[change] - acted + zone, 0)
        return lag < -seconds, lag > seconds


def _often_repeats(log: Log) -> bool:
    """Cases with the same steps are one observation of that. They need no link to count."""
    offsets = log.offsets[: CASES_TO_INSPECT + 1]
    tokens = log.tokens[: offsets[-1]]
    variant = variants_of(tokens, offsets).repeat(np.diff(offsets))
    return len(np.unique(variant[tokens == states_before(log)[: len(tokens)]])) >= FEWEST_REPEATS


def _entropy(outcome: Ints, first: Ints, second: Ints) -> float:
    """The nats that the outcomes take in all, given the other two."""
    if not len(outcome):
        return 0.0
    given = numbered((first.astype(np.int64) + 1) * (second.max() + 2) + second + 1)[1]
    joint = numbered(given * (outcome.max() + 1) + outcome)[1]
    return float(np.log(np.bincount(given)[given] / np.bincount(joint)[joint]).sum())
