"""Recovers a dictionary from logs that share no case: by matching, which is cheap, or else by decipherment."""

from dataclasses import replace

import numpy as np

from kinemap.alignment.recovery.machine import machine_of
from kinemap.alignment.recovery.matching.match import is_one_to_one, match
from kinemap.alignment.recovery.matching.verdict import explains
from kinemap.alignment.recovery.mistakes import ONE_LOG, SWAPPED, are_one_log, ids_as_events
from kinemap.alignment.recovery.schedule import with_schedule_test
from kinemap.alignment.recovery.supply import ENOUGH_LAWS, FEWEST_LAWS, laws_per_transition
from kinemap.alignment.recovery.swapped import are_swapped, match_swapped
from kinemap.alignment.recovery.types import Hints, Method, Recovery
from kinemap.alignment.recovery.verdict import Doubt, is_sound, sentence
from kinemap.core.alignment import NO_STATE, Dictionary, Evidence, Verdict
from kinemap.core.errors import InvalidInput, LimitExceeded, unknown
from kinemap.core.log import Log
from kinemap.core.progress import Progress, portion, silent

MATCHING_SHARE, SWAPPED_SHARE = 0.2, 0.1  # of the progress bar


def recover_apart(states: Log, laws: Log, method: Method, hints: Hints, seed: int, progress: Progress) -> Recovery:
    """Numbers states and laws at random, so that no order in a file can leak an answer."""
    methods = {"auto": _choose, "matching": _match, "decipherment": _decipher}
    if method not in methods:
        raise unknown("method", method, methods)
    is_one_log, (state_rng, law_rng) = are_one_log(states, laws), np.random.default_rng(seed).spawn(2)
    states, laws = states.shuffled(state_rng), laws.shuffled(law_rng)
    if is_one_log:
        return match(states, laws, hints, progress).doubted(*ONE_LOG)
    if mistake := ids_as_events(states, "state log") or ids_as_events(laws, "law log"):
        return _unmatched(states, laws, mistake)
    placed = _without_placeless(laws, hints)
    found = methods[method](states, placed, hints, seed, portion(progress, 0, 1 - SWAPPED_SHARE))
    if placed is not laws:
        found = replace(found, dictionary=_recounted(found.dictionary, laws))
    rest = portion(progress, 1 - SWAPPED_SHARE, 1)
    if not _is_order_known(hints) and are_swapped(found, states, laws, method, seed, rest):
        return found.doubted(*SWAPPED)
    return with_schedule_test(found, states, placed)


def _choose(states: Log, laws: Log, hints: Hints, seed: int, progress: Progress) -> Recovery:
    can_match, supply = is_one_to_one(hints, states, laws), laws_per_transition(states, laws)
    matched = None
    if can_match and supply >= FEWEST_LAWS:
        matched = match(states, laws, hints, portion(progress, 0, MATCHING_SHARE))
        if _is_final(matched, supply, has_times=states.times is not None and laws.times is not None):
            return matched
    may_swap = can_match and not (_is_order_known(hints) or (matched and is_sound(matched.verdict)))
    if may_swap and match_swapped(states, laws):
        return (matched or match(states, laws, hints, silent)).doubted(*SWAPPED)
    try:
        deciphered = _decipher(states, laws, hints, seed, portion(progress, MATCHING_SHARE, 1))
    except LimitExceeded as refusal:
        if not can_match:
            raise
        return _without_decipherment(matched or match(states, laws, hints, progress), supply, refusal)
    return deciphered if matched is None else _better(matched, deciphered, laws)


def _is_order_known(hints: Hints) -> bool:
    """A user who has confirmed a row has said which log holds the states."""
    return bool(hints.certain or hints.automatic)


def _match(states: Log, laws: Log, hints: Hints, seed: int, progress: Progress) -> Recovery:
    return match(states, laws, hints, progress)


def _decipher(states: Log, laws: Log, hints: Hints, seed: int, progress: Progress) -> Recovery:
    from kinemap.alignment.recovery.decipher.solve import decipher  # loads numba, which matching does without

    return decipher(states, laws, hints, seed, progress)


def _unmatched(states: Log, laws: Log, doubt: Doubt) -> Recovery:
    every = np.arange(len(laws.vocabulary))
    nowhere = np.full(len(every), NO_STATE)
    rows = Dictionary(states.vocabulary, laws.vocabulary, every, nowhere, nowhere, 1.0 * laws.counts(), 0.0 * every)
    return Recovery(
        rows, machine_of(rows, states), Verdict("unrelated", sentence(doubt.reason), doubt.advice), "matching"
    )


def _without_placeless(laws: Log, hints: Hints) -> Log:
    """Less the events of the laws that the user says happen nowhere."""
    placeless = set(hints.complete) - {pair.law for pair in hints.certain}
    kept = np.array([name not in placeless for name in laws.vocabulary])[laws.tokens]
    if kept.all():
        return laws
    if not kept.any():
        raise InvalidInput("every law is known to happen nowhere; mark at least one row yes")
    return laws.only(kept)


def _recounted(rows: Dictionary, laws: Log) -> Dictionary:
    """Gives each unmatched law all its events."""
    return replace(rows, count=np.where(rows.target == NO_STATE, laws.counts()[rows.law], rows.count))


def _is_final(matched: Recovery, supply: float, has_times: bool) -> bool:
    """Only decipherment searches with timestamps. They resolve symmetries, and whether a first law opens a case."""
    rows = matched.dictionary
    if matched.verdict.level == "reliable":
        return not (has_times and np.any((rows.source == NO_STATE) & (rows.target != NO_STATE)))
    return explains(matched.verdict) and supply >= ENOUGH_LAWS and not has_times


def _without_decipherment(matched: Recovery, supply: float, refusal: LimitExceeded) -> Recovery:
    if supply < FEWEST_LAWS:
        reason = f"there are too few laws for each transition to have its own, and decipherment cannot run: {refusal}"
        return matched.doubted(sentence(reason), "Merge or leave out rare states.")
    warnings = [*matched.verdict.warnings, f"Laws shared by several transitions were not tried: {refusal}."]
    return replace(matched, verdict=replace(matched.verdict, warnings=warnings))


def _better(matched: Recovery, deciphered: Recovery, laws: Log) -> Recovery:
    """A reliable answer beats one that is not. Otherwise matching must be unrefuted, and have the better AIC."""
    scores = _predictive_score(matched, laws), _predictive_score(deciphered, laws)
    reliable = matched.verdict.level == "reliable", deciphered.verdict.level == "reliable"
    winner = int(reliable[1] if any(reliable) else scores[1] > scores[0] or not _is_unrefuted(matched))
    found = (matched, deciphered)[winner]
    meaning = "How well the answer predicts an action of a new case. The control is the other method's answer."
    score = Evidence("predictive_score", meaning, scores[winner], scores[1 - winner], "Choice of method", "higher")
    evidence = [*found.verdict.evidence, score]
    return replace(found, verdict=replace(found.verdict, evidence=evidence))


def _is_unrefuted(matched: Recovery) -> bool:
    """A refuted matching loses, as only the wider model can show that the logs are unrelated."""
    return matched.verdict.level != "unrelated" and all(e.passed for e in matched.verdict.evidence if e.name == "times")


def _predictive_score(found: Recovery, laws: Log) -> float:
    """Akaike's estimate of the held-out log-likelihood of an event: each fitted emission costs one nat."""
    from kinemap.alignment.decoding.check import log_likelihood

    return (log_likelihood(found.machine, laws) - len(found.machine.emission)) / len(laws.tokens)
