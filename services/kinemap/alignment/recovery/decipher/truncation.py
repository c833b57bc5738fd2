"""Left truncation and right censoring by the period of an export, where no case is linked and states are hidden."""

from dataclasses import dataclass

import numpy as np

from kinemap.alignment.recovery.criticism import head
from kinemap.alignment.recovery.decipher.fitting import MINOR, Fit
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.log import Log
from kinemap.traces.cuts import has_ended
from kinemap.traces.traces import Traces

# Tuned on benchmarks.deciphering and the design systems of benchmarks.apart.
EDGE = 0.1  # the share of cases nearest the start of a log's period
FEWEST_AT_EDGE = 20
UNLIKE = 0.14  # total variation, beyond noise, between how those cases begin and how the rest do
EARLY = 0.35  # of the period; cases that open evenly have their median at 0.5
SELDOM = 0.02  # of a law's openings
NOTABLE = 0.04  # the share of cases that begin in the middle, to warn of them
OPEN_CASES = 0.1  # the share of cases still under way at the end of a log, to warn of them


@dataclass(frozen=True)
class Cuts:
    """Whether cases are cut at their starts, and at their ends."""

    unopened: float  # the share of the law log's cases that begin in the middle
    starts: bool
    ends: bool


def cuts_of(best: Fit, states: Log, laws: Log) -> Cuts:
    """Starts come from the fit, as `traces.cuts.began_earlier` needs each action's state."""
    chain, corpus = best.model.chain, best.model.corpus
    cases = max(float(corpus.cases @ (corpus.position == 0)), 1)
    misread = best.counts[false_openings(best.counts, chain.source, chain.target)].sum()
    unopened = float(best.usage[chain.cut] + misread) / cases
    if _begin_early(laws):
        unopened = max(unopened, float(best.usage[chain.cut] + _doubtful_openings(best)) / cases)
    starts = unopened > NOTABLE or any(map(_first_cases_differ, (states, laws)))
    return Cuts(min(unopened, 1), starts, any(map(_has_open_cases, (states, laws))))


def false_openings(counts: Floats, source: Ints, target: Ints) -> Bools:
    """Laws × rows: openings by a law that more often reaches the same state from another, so the case was cut."""
    opening, arriving = source == NO_STATE, np.zeros((target.max(initial=0) + 1, len(counts)))
    np.add.at(arriving, target[~opening], counts.T[~opening])
    is_false: Bools = opening & (counts < arriving[target].T)
    return is_false


def _doubtful_openings(best: Fit) -> float:
    """The opening events whose law also changes the state of a case under way, however seldom."""
    chain = best.model.chain
    opening = chain.source == NO_STATE
    major = best.counts * (best.counts > MINOR * best.counts.sum(axis=0))
    changes = major[:, ~opening & (chain.source != chain.target)].sum(axis=1)
    opens = best.counts[:, opening].sum(axis=1)
    return float(opens[changes > SELDOM * opens].sum())


def _begin_early(log: Log) -> bool:
    """Whether most cases first show early in the period, as those left over from an earlier one do."""
    if log.times is None or np.isnan(firsts := log.times[log.offsets[:-1]]).all():
        return False
    begin, end = np.nanmin(log.times), np.nanmax(log.times)
    return bool(np.nanmedian(firsts) - begin < EARLY * (end - begin))


def _first_cases_differ(log: Log) -> bool:
    """Whether the earliest cases begin with other tokens than the rest."""
    if log.times is None:
        return False
    events = log.offsets[:-1][~np.isnan(log.times[log.offsets[:-1]])]
    tokens = log.tokens[events[np.argsort(log.times[events], kind="stable")]]
    if (near := int(EDGE * len(tokens))) < FEWEST_AT_EDGE:
        return False
    edge, rest = (np.bincount(part, minlength=len(log.vocabulary)) / len(part) for part in np.split(tokens, [near]))
    return bool(np.abs(edge - rest).sum() / 2 > UNLIKE + np.sqrt(rest * (1 - rest) / near).sum() / 2)


def _has_open_cases(log: Log) -> bool:
    traces = Traces.of_log(head(log))
    end, any_event = traces.period[1], np.arange(len(traces.time))
    return not np.isnan(end) and bool(1 - has_ended(traces, end, any_event).mean() > OPEN_CASES)
