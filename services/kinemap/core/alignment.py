"""What an alignment recovers: the dictionary, the fitted machine and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kinemap.core.arrays import Bools, Floats, Ints

ALIGNMENTS = "align", "update"  # the kinds of run that give one
NO_STATE = -1
NO_LAW = -1
CONFIDENT = 0.9  # the confidence from which a row is presented, and built on, as settled
PREDICTIVE = 0.5  # of the variance of the laws' places: with less, a law's vector is more error than signal


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Row i says that `law[i]` takes `source[i]` to `target[i]`. No two rows share all three.

    `source` is NO_STATE for a law that opens a case, and equals `target` for one that changes nothing.
    Both are NO_STATE for an unmatched law, and for a law's actions whose state is unknown. Every law has a row.
    `law` is NO_LAW for a change that no logged action causes. An action that causes a burst has a row for each change.
    """

    states: Sequence[str]
    laws: Sequence[str]
    law: Ints
    source: Ints
    target: Ints
    count: Floats  # expected events in the law log; for NO_LAW, changes in the same cases
    confidence: Floats  # the probability that this law really occurs on this transition
    # Only where the logs share cases and have times. In seconds, and NaN for a row that has none.
    lag: Floats | None = None  # the median time from the action to its change, on one clock
    lag_spread: Floats | None = None  # the distance between the lag's quartiles
    dwell: Floats | None = None  # the median time spent in `source` before this transition, whatever its law

    @property
    def placed(self) -> Bools:
        """By row: it has both a law and a transition."""
        placed: Bools = (self.law != NO_LAW) & (self.target != NO_STATE)
        return placed

    def named(self, row: int) -> tuple[str | None, str | None, str | None]:
        """A row's law, source and target, each None where it has none."""
        law, source, target = self.law[row], self.source[row], self.target[row]
        return (
            None if law == NO_LAW else self.laws[law],
            None if source == NO_STATE else self.states[source],
            None if target == NO_STATE else self.states[target],
        )


@dataclass(frozen=True, eq=False)
class Machine:
    """The fitted process, numbering states and laws as its dictionary does.

    A case starts in a state, or by a transition from NO_STATE: together those probabilities sum to 1.
    So do a state's `stop` and the probabilities of the transitions from it.
    """

    start: Floats  # by state
    stop: Floats  # by state
    source: Ints  # by transition
    target: Ints  # by transition
    probability: Floats  # by transition: P(target | source)
    # P(law | transition), sparse: `emitter[i]` emits `law[i]` with probability `emission[i]`.
    # With NO_LAW it adds nothing to the law log: the change is automatic, or a later one of a burst.
    emitter: Ints
    law: Ints
    emission: Floats
    changes_only: bool = False  # the state log leaves out the transitions from a state to itself


@dataclass(frozen=True)
class Evidence:
    """One score behind a verdict, beside what chance or an unrelated system gives."""

    name: str  # snake_case, and stable: programs read it
    meaning: str
    value: float
    control: float | None = None
    title: str = ""  # a few plain words
    better: Literal["higher", "lower"] | None = None
    needed: float | None = None  # the bound that `value` had to reach; None if it is only for information

    @property
    def passed(self) -> bool | None:
        if self.needed is None:
            return None
        return bool(self.value <= self.needed if self.better == "lower" else self.value >= self.needed)


@dataclass(frozen=True)
class Verdict:
    """How far an alignment can be trusted, in words meant for its user."""

    level: Literal["reliable", "uncertain", "unrelated"]
    reason: str
    advice: Sequence[str] = ()
    warnings: Sequence[str] = ()
    evidence: Sequence[Evidence] = ()
