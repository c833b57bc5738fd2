"""Recovers a dictionary in which one law may serve many transitions, and one transition many laws.

The law log is read as emitted by a hidden Markov chain that the state log has already shown, so only P(law |
transition) is unknown: the decipherment of Knight, Nair, Rathod and Yamada (2006), with transitions as the plaintext.
"""

import threading
from dataclasses import replace

import numpy as np

from kinemap.alignment.recovery.criticism import criticise, departure, head, variation_noise
from kinemap.alignment.recovery.decipher.dictionary import dictionary_of
from kinemap.alignment.recovery.decipher.inputs import FEW_REPEATS, Inputs, inputs_of
from kinemap.alignment.recovery.decipher.openings import unopened_share
from kinemap.alignment.recovery.decipher.paths import Paths, paths_of
from kinemap.alignment.recovery.decipher.posterior import posterior
from kinemap.alignment.recovery.decipher.search import Outcome, best_fits
from kinemap.alignment.recovery.decipher.verdict import (
    lack_of_power,
    lead_check,
    opening_check,
    order_check,
    warnings_of,
)
from kinemap.alignment.recovery.machine import machine_of
from kinemap.alignment.recovery.types import NO_HINTS, Hints, Recovery
from kinemap.alignment.recovery.verdict import LEAST_DIFFERENCE, Check, judge
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.core.progress import Progress, silent
from kinemap.traces.cuts import is_censored, is_cohort, is_truncated

USUAL_WORK = 3_000_000  # for each transition; see `EmissionModel.work`


def decipher(
    states: Log,
    laws: Log,
    hints: Hints = NO_HINTS,
    seed: int = 0,
    progress: Progress = silent,
    *,
    quick: bool = False,
) -> Recovery:
    """Numbers states and laws as the logs do. Raises LimitExceeded at once for logs past the bounds in `inputs`.

    `quick` is for a caller that only asks whether the logs fit at all.
    """
    if len(states.tokens) == len(states):
        raise InvalidInput("the state log has no transition: every case has one event; check its case column")
    rng, meter = np.random.default_rng(seed), _Meter(progress)
    inputs = inputs_of(states, laws, hints, meter.spend)
    meter.usual = USUAL_WORK * len(inputs.steps.count)
    outcome = best_fits(inputs, rng, meter.say, quick=quick)
    paths, unopened = paths_of(inputs, outcome.best, rng), unopened_share(outcome.best, is_cohort=is_cohort(laws))
    checks, low_power = _checks(inputs, outcome, paths, unopened, rng), lack_of_power(inputs, outcome)

    meter.say("weighing each row")
    is_unrelated = judge(checks, 1, low_power).verdict.level == "unrelated"
    structure = paths.chain.structure
    # With idling, a false row can also gain about a nat on each step on which the logs disagree.
    misfit = paths.misfit + structure.idle * departure([check.evidence for check in checks])
    found = posterior(outcome, paths, misfit, rng, quick=quick or is_unrelated)
    are_cut = is_truncated(states, laws, unopened)
    dictionary, later = dictionary_of(inputs, found, may_idle=structure.idle, are_cut=are_cut)
    changes = dictionary.count * (dictionary.source != dictionary.target if structure.idle else 1)
    settled = float(changes @ dictionary.confidence / max(changes.sum(), 1))
    warnings = warnings_of(dictionary, are_cut=are_cut, are_open=is_censored(head(states)) or is_censored(head(laws)))
    judgement = judge(checks, settled, low_power, warnings)
    changes_only = structure.idle and inputs.steps.repeats < FEW_REPEATS
    machine = replace(machine_of(dictionary, states, later), changes_only=changes_only)
    return Recovery(judgement.applied(dictionary), machine, judgement.verdict, "decipherment")


def _checks(inputs: Inputs, outcome: Outcome, paths: Paths, unopened: float, rng: np.random.Generator) -> list[Check]:
    shared = criticise(paths.chain.transitions.log, inputs.laws, paths.decoded(), rng)
    # Idling can fit almost any rates, so with little lead any difference beyond sampling noise is evidence.
    noise = variation_noise(inputs.changes.count.sum(), len(inputs.laws.tokens))
    least = max(min(outcome.lead, LEAST_DIFFERENCE), noise)
    shared = [replace(check, refutes=least) if check.evidence.name == "rates" else check for check in shared]
    opening = [opening_check(unopened)] if paths.chain.structure.idle else []
    lead = lead_check(inputs, outcome, departure([check.evidence for check in shared]))
    return [*opening, order_check(outcome), *shared, lead]


class _Meter:
    """Reports progress at every pass. How much work a search needs is not known, so the share only approaches 1."""

    def __init__(self, progress: Progress) -> None:
        self.usual = 1.0
        self._progress, self._lock = progress, threading.Lock()
        self._step, self._work = "", 0.0

    def say(self, step: str) -> None:
        self._step = step
        self.spend(0)

    def spend(self, work: float) -> None:
        with self._lock:
            self._work += work
            self._progress(self._work / (self._work + self.usual), self._step)
