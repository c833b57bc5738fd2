"""The verdict for logs that share no case, and the tolerances that its tests share.

Two logs of a real system never agree exactly, so with enough cases any test of significance rejects them. Tests are
therefore effect sizes with sampling noise taken out. docs/methods/verdict.md has the measurements behind the numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from kinemap.core.alignment import CONFIDENT, Dictionary, Evidence, Verdict

# Stated tolerances, fitted to no data.
RISK = 0.05  # the probability of error that a claim may take
MOST_UNEXPLAINED = 1 - CONFIDENT  # the share of events that a reliable answer may fail to account for
LEAST_DIFFERENCE = 0.05  # the share of steps from which two logs count as different
PERIOD_FACTOR = 2.0  # rates and times may differ by this factor between two periods of one system
LEAST_SETTLED = 2 / 3  # the mean confidence when one answer is twice as likely as the rest
LEAST_LISTED = 0.05  # the confidence that earns an alternative a row
MOST_CONFIDENCE = 0.999  # only the user is certain

# Derived.
MOST_RATES = (PERIOD_FACTOR - 1) / (PERIOD_FACTOR + 1)  # the total variation if every rate is off by that factor
UNRELATED_BELIEF = RISK / 2  # the middle of what a claim of `unrelated` may risk
KOLMOGOROV_MEAN = 0.87  # of the Kolmogorov–Smirnov statistic under the null, times √(effective sample size)

# Tuned on benchmarks.verdicts.
MOST_CONFLICT = 0.02  # of a matching; related logs seldom have over 0.01, and unrelated ones seldom under 0.04
NULL_LEAD = 0.05  # nats an event by which an unrelated chain that passes the other tests may beat a rewired one

MORE_CASES = "Add more cases to the smaller log."
TIMESTAMPS = "Export both logs with timestamps: how long each state lasts tells look-alike answers apart."
KNOWN_PAIRS = "Answer a few questions: `kinemap review` lists the most useful, and `--known` takes the answers."
SAME_SYSTEM = "Check that both files come from the same system, and that their case and event columns are right."


class Doubt(NamedTuple):
    reason: str  # a clause
    advice: Sequence[str] = ()


@dataclass(frozen=True)
class Check:
    """A test, and what to say of either outcome.

    A `departure` is a share of events on which the logs disagree, and `support` shows that a fit beats a null model.
    """

    role: Literal["departure", "support", "other"]
    evidence: Evidence
    success: str  # a clause for the reason, or nothing
    failure: Doubt
    refutes: float | None = None  # the bound beyond which it is evidence for `unrelated`; by default, `needed`

    @property
    def is_against(self) -> bool:
        return not self.at_refuting_bound.passed

    @property
    def at_refuting_bound(self) -> Evidence:
        return self.evidence if self.refutes is None else replace(self.evidence, needed=self.refutes)


class Judgement(NamedTuple):
    verdict: Verdict
    belief: float  # the chance that the model as a whole is right

    def applied(self, rows: Dictionary) -> Dictionary:
        """From rows as the model has them. What the user gave as certain stays so."""
        confidence = np.where(rows.confidence == 1, 1, self.belief * rows.confidence)
        return replace(rows, confidence=confidence)


def judge(checks: Sequence[Check], settled: float, low_power: Doubt | None, warnings: Sequence[str] = ()) -> Judgement:
    """`settled` is an event's mean confidence under the model. `low_power` says why a failure would show nothing.

    Logs are unrelated if they disagree and the fit does not beat its null, or if most times are wrong.
    """
    settling = _settled(settled)
    if any(check.evidence.name == "rates" and check.evidence.value > MOST_UNEXPLAINED for check in checks):
        warnings = [
            *warnings,
            "Transitions are taken at different rates in the two logs, as if from different periods.",
        ]
    evidence = [check.evidence for check in (*checks, settling)]
    failed = [check for check in checks if not check.evidence.passed]
    against = [check for check in checks if check.role == "departure" and check.is_against]
    against.sort(key=lambda check: -check.evidence.value)
    lacking = [check for check in checks if check.role == "support" and check.is_against]
    are_times_wrong = any(check.evidence.name == "times" and check.evidence.value > 1 / 2 for check in against)
    if against and (lacking or are_times_wrong) and not low_power:
        reason = ", and ".join(check.failure.reason for check in (against[0], *lacking[:1]))
        if against[0].evidence.passed:  # show the stricter bound that it failed
            evidence[checks.index(against[0])] = against[0].at_refuting_bound
        return Judgement(Verdict("unrelated", sentence(reason), [SAME_SYSTEM], (), evidence), UNRELATED_BELIEF)
    if failed or not settling.evidence.passed:  # ambiguity is already in the rows' own confidence
        reason, advice = low_power or [*failed, settling][0].failure
        departure = max((check.evidence.value for check in failed if check.role == "departure"), default=0)
        belief = doubted(len(failed)) * max(1 - departure, RISK)
        return Judgement(Verdict("uncertain", sentence(reason), advice, warnings, evidence), belief)
    *firsts, last = (check.success for check in checks if check.success)
    return Judgement(Verdict("reliable", sentence(f"{'; '.join(firsts)}; and {last}"), [], warnings, evidence), 1.0)


def with_final_confidence(verdict: Verdict, rows: Dictionary) -> Verdict:
    """`events_settled` assumes that the model is right. Where that is in doubt, it is the rows' own mean confidence."""
    if verdict.level == "reliable":
        return verdict
    share = float(rows.count @ rows.confidence / max(rows.count.sum(), 1))
    evidence = [
        replace(item, value=min(item.value, share)) if item.name == "events_settled" else item
        for item in verdict.evidence
    ]
    return replace(verdict, evidence=evidence)


def is_sound(verdict: Verdict) -> bool:
    """Whether the model passed every test, though its rows may be unsettled."""
    return not failures(verdict)


def failures(verdict: Verdict) -> list[Evidence]:
    return [item for item in verdict.evidence if item.passed is False and item.name != "events_settled"]


def doubted(failed: int = 1) -> float:
    """The belief in a model that fails so many tests: Laplace's rule of succession, with no success."""
    return 1 / (1 + failed)


def _settled(share: float) -> Check:
    meaning = "How sure each action's row is, on average."
    reason = f"the logs fit each other, but in more than one way: only about {share:.0%} of events are settled"
    evidence = Evidence("events_settled", meaning, share, None, "One clear answer", "higher", LEAST_SETTLED)
    return Check("other", evidence, "", Doubt(reason, [KNOWN_PAIRS, MORE_CASES]))


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
