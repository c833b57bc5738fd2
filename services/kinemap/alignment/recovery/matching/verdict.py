"""The tests that are particular to a matching."""

from dataclasses import dataclass

from kinemap.alignment.recovery.matching.fit import GoodnessOfFit
from kinemap.alignment.recovery.verdict import (
    KNOWN_PAIRS,
    LEAST_DIFFERENCE,
    MORE_CASES,
    MOST_CONFLICT,
    SAME_SYSTEM,
    Check,
    Doubt,
)
from kinemap.core.alignment import Evidence, Verdict

# Tuned on benchmarks.verdicts.
SYMMETRIC_DRIFT = 1 / 6  # under any automorphism rates still agree, so more drift rules a symmetry out
LEAST_ROOM = 0.2  # the least gap between the chance level and 1 that the bound on `order_connected` assumes


@dataclass(frozen=True)
class Wording:
    """What the tokens on each side are called."""

    left: str
    left_log: str
    right_log: str


LAWS = Wording("actions", "the action log", "the state log")
RENAMED = Wording("tokens", "the source log", "the target log")


def checks_of(fit: GoodnessOfFit, words: Wording) -> list[Check]:
    return [_conflict(fit, words), _connection(fit, words)]


def lack_of_power(fit: GoodnessOfFit, symmetric: float, words: Wording) -> Doubt | None:
    """Why the tests lack power, if they do. `symmetric` is the right log's share in symmetries."""
    if symmetric > 1 / 2 and fit.drift < SYMMETRIC_DRIFT:
        reason = f"the system is symmetric: {symmetric:.0%} of {words.right_log} looks exactly like another part of it"
        return Doubt(reason, [KNOWN_PAIRS])
    if fit.null_lift > 1 / 3 and fit.singletons < fit.null_lift / 2:
        reason = f"only {fit.steps} events of {words.left_log} follow another, which is too few to check an answer"
        return Doubt(reason, [MORE_CASES, f"Check that the case column of {words.left_log} was read."])
    if fit.null_lift > 1 / 2:
        reason = (
            f"the logs are too small for so many {words.left}: {fit.singletons:.0%} of their steps were seen only once"
        )
        return Doubt(reason, [MORE_CASES, KNOWN_PAIRS])
    return None


def explains(verdict: Verdict) -> bool:
    """Whether a matching found the logs to agree, so that any doubt is for want of data, or from symmetry."""
    value = {evidence.name: evidence.value for evidence in verdict.evidence}
    return value["order_conflict"] <= MOST_CONFLICT / 2 and value["order_connected"] > 1 / 2


def _conflict(fit: GoodnessOfFit, words: Wording) -> Check:
    meaning = "The share of events in steps that one log often takes and the other rules out."
    evidence = Evidence("order_conflict", meaning, fit.misfit, None, "Steps in conflict", "lower", MOST_CONFLICT)
    failure = (
        f"{fit.contradicted:.0%} of {words.left_log} takes steps that {words.right_log} rules out, "
        f"and {fit.missing:.0%} of {words.right_log} has no counterpart"
    )
    return Check("departure", evidence, "", Doubt(failure, [SAME_SYSTEM, KNOWN_PAIRS]), refutes=LEAST_DIFFERENCE)


def _connection(fit: GoodnessOfFit, words: Wording) -> Check:
    """Chance-corrected agreement, like Cohen's κ, must reach ½ plus allowances for overfitting and conflict."""
    needed = fit.chance + max(1 - fit.chance, LEAST_ROOM) * (1 / 2 + fit.null_lift + 2 * fit.misfit)
    meaning = f"The share of consecutive {words.left} that fit together. The control has them in random order."
    if needed > 1:
        meaning += " The bound rises with the control, the conflicts and the steps seen once; here no share reaches it."
    evidence = Evidence("order_connected", meaning, fit.connected, fit.chance, "Order explained", "higher", needed)
    shares = f"{fit.connected:.0%} of consecutive {words.left} fit together, against {fit.chance:.0%} by chance"
    why = "beside so many conflicts" if fit.misfit > MOST_CONFLICT else "to rule out luck"
    failure = Doubt(f"{shares}, which is too little {why}", [SAME_SYSTEM, KNOWN_PAIRS, MORE_CASES])
    if fit.chance > 1 - LEAST_ROOM / 2:
        failure = Doubt(
            f"the system is so simple that its {words.left} fit together in almost any order", [KNOWN_PAIRS]
        )
    success = f"{shares}; {fit.misfit:.0%} of events are in steps that the other log rules out"
    return Check("support", evidence, success, failure)
