"""The tests that are particular to decipherment. Its model can explain almost any log, so it must beat a control."""

from math import inf

from kinemap.alignment.recovery.decipher.baseline import LEAST_ORDER
from kinemap.alignment.recovery.decipher.inputs import Inputs
from kinemap.alignment.recovery.decipher.search import Outcome
from kinemap.alignment.recovery.verdict import (
    KNOWN_PAIRS,
    MORE_CASES,
    MOST_UNEXPLAINED,
    NULL_LEAD,
    SAME_SYSTEM,
    TIMESTAMPS,
    Check,
    Doubt,
)
from kinemap.core.alignment import NO_LAW, Dictionary, Evidence

ENOUGH_EVENTS = 5  # a transition: the usual least expected count for a test of counts
FEWEST_TRANSITIONS = 20  # a smaller chain needs as many events as one of this size
LEAST_KNOWN = 2 / 3  # stated: the share of changes that the user must confirm, in place of a lead
LEAST_OPENED = 1 / 3  # stated: the share of cases that must begin at their start
SEARCHABLE = 1000  # transitions; with more, a search that finds nothing may have run out of budget


def order_check(outcome: Outcome) -> Check:
    missed, control = (min(max(1 - explained, 0), 1) for explained in (outcome.explained, outcome.control))
    meaning = (
        "The share of the action log's own order that the states fail to explain. "
        "The control is the best fit to a scrambled state log."
    )
    evidence = Evidence("order_missed", meaning, missed, control, "Order left unexplained", "lower", MOST_UNEXPLAINED)
    said = f"the states explain {'only ' * (missed > MOST_UNEXPLAINED)}{1 - missed:.0%} of the order of the actions"
    return Check("departure", evidence, said, Doubt(said, [SAME_SYSTEM, KNOWN_PAIRS]))


def lead_check(inputs: Inputs, outcome: Outcome, departure: float) -> Check:
    """A likelihood-ratio test against the rewired null. Its bound rises with the share of departing or free events.

    Without times, the places of idle actions and silent changes are free. The user's answers can stand in.
    """
    best, chain = outcome.best, outcome.best.model.chain
    idles = chain.structure.idle & (chain.source == chain.target)
    free = 0 if inputs.durations else (best.counts[:, idles].sum() + best.counts[NO_LAW].sum()) / best.counts.sum()
    changes = best.counts[:, ~idles]
    known = float(changes[inputs.is_certain(chain.keys)[:, ~idles]].sum() / max(changes.sum(), 1))
    meaning = (
        "How much better the state log predicts an action, and its time, than a scrambled copy does; "
        "0.1 is about 10% better."
    )
    needed = NULL_LEAD + departure + float(free) / 2
    evidence = Evidence("lead", meaning, outcome.lead, 0, "Lead over a scrambled log", "higher", needed)
    advice = [*([] if inputs.durations else [TIMESTAMPS]), KNOWN_PAIRS]
    failure = Doubt("a scrambled copy of the state log predicts the actions nearly as well", advice)
    if known >= LEAST_KNOWN and not evidence.passed:
        meaning = "The share of changes in rows that you gave as certain."
        evidence = Evidence("changes_known", meaning, known, None, "Changes you confirmed", "higher", LEAST_KNOWN)
        return Check("support", evidence, f"you confirmed {known:.0%} of the changes", failure)
    # The user's hints constrain the fit and not the null, so a small lead then refutes nothing.
    refutes = -inf if len(inputs.hinted_keys()) else needed / 2
    return Check("support", evidence, "a scrambled copy of the state log does clearly worse", failure, refutes)


def opening_check(unopened: float) -> Check:
    """With idle actions, only a case's start shows which action goes with which change."""
    meaning = "The share of the action log's cases that begin at their start, and not in the middle."
    evidence = Evidence("cases_opened", meaning, 1 - unopened, None, "Whole cases", "higher", LEAST_OPENED)
    reason = f"only {1 - unopened:.0%} of cases open in the action log, so every action could be off by one step"
    return Check(
        "other", evidence, "", Doubt(reason, ["Export whole cases, or a period long enough for cases to open."])
    )


def lack_of_power(inputs: Inputs, outcome: Outcome) -> Doubt | None:
    """Why the tests lack power, if they do."""
    transitions = len(inputs.steps.count)
    steps = min(inputs.steps.count.sum(), len(inputs.laws.tokens))
    if steps < ENOUGH_EVENTS * max(transitions, FEWEST_TRANSITIONS):
        reason = f"the smaller log's {steps:,.0f} steps are too few to check {transitions:,} transitions"
        return Doubt(reason, [MORE_CASES, KNOWN_PAIRS])
    if outcome.baseline.order < LEAST_ORDER:
        return Doubt("the actions follow each other in no order that could show their transitions", [KNOWN_PAIRS])
    if transitions > SEARCHABLE and outcome.explained < 1 - MOST_UNEXPLAINED:
        reason = "no fit was found, but there are too many transitions to be sure that there is none"
        return Doubt(reason, ["Merge or leave out rare states.", KNOWN_PAIRS])
    return None


def warnings_of(dictionary: Dictionary, *, are_cut: bool, are_open: bool) -> list[str]:
    warnings = []
    if are_cut:
        warnings.append("Some cases seem cut off at the start: they begin in the middle of the process.")
    if are_open:
        warnings.append("Some cases seem cut off at the end: they stop where others go on.")
    if unseen := int(((dictionary.confidence == 1) & (dictionary.count < 1 / 2)).sum()):
        warnings.append(f"The law log shows no sign of {unseen} of the pairs given as certain.")
    return warnings
