"""Finds the rules that nearly always hold, and would not if each case's events were in random order."""

from collections.abc import Iterator
from itertools import permutations

import networkx as nx
import numpy as np
from scipy.special import bdtrc

from kinemap.core.arrays import Ints
from kinemap.reasoning.audit.checking import BROKEN, PENDING, Findings, check
from kinemap.reasoning.audit.events import Evidence, Occurrences
from kinemap.reasoning.audit.rules import Event, Kind, Rule, read_rules
from kinemap.traces.cuts import is_cut
from kinemap.traces.traces import NONE, Traces

EVENTS = 40  # the most frequent, whose every pair is tried
EXCEPTIONS = 0.05  # what "nearly always" allows, by convention
FALSE_ALARM = 0.05  # the chance of any rule in shuffled cases, by Bonferroni's correction
PREFIXES: dict[Kind, str] = {"only after": "after", "then": "then", "never automatic": "caused"}


def suggest(evidence: Evidence) -> list[Findings]:
    """The fewest exceptions first, and then the most cases."""
    events = {event: evidence.find(event) for event in _events(evidence.traces)}
    level = FALSE_ALARM / max(2 * len(events) ** 2, 1)
    candidates = [*_ordered(evidence.traces, events, level), *_caused(evidence, events, level)]
    checked = (check(evidence, rule) for rule in candidates)
    kept = [found for found in checked if _nearly_always_holds(evidence, found)]
    kept.sort(key=lambda found: (found.counts[BROKEN], -_holds(found)))
    return [found for found in _unimplied(kept) if not _is_trivial(evidence, found)]


def named(rule: Rule, number: int) -> Rule:
    """As it reads back from a file."""
    text = f"{rule.subject} {rule.kind} {rule.other}" if rule.other else f"{rule.kind} {rule.subject}"
    return read_rules(f"{PREFIXES[rule.kind]}-{number}: {text}", "the suggestions")[0]


def _nearly_always_holds(evidence: Evidence, found: Findings) -> bool:
    """A fault that rests on doubtful links is an exception too, or poor links would make any rule hold."""
    exceptions = np.count_nonzero((found.status != PENDING) & ~np.isnan(found.confidence))
    exceptions += _overdue(evidence, found)
    return bool(exceptions <= EXCEPTIONS * (_holds(found) + exceptions))


def _is_trivial(evidence: Evidence, found: Findings) -> bool:
    """Anything comes only after the state in which cases begin, so only an exception to that is news."""
    if found.rule.kind != "only after" or not found.rule.other or found.counts[BROKEN]:
        return False
    traces, other = evidence.traces, evidence.find(found.rule.other)
    first = traces.changes[traces.opens]
    first = first[~is_cut(evidence.began_earlier)[traces.case[first]]]
    return not other.is_action and np.isin(first, other.rows).sum() >= (1 - EXCEPTIONS) * len(first)


def _overdue(evidence: Evidence, found: Findings) -> int:
    """How many pending cases have waited longer than nearly all that were answered."""
    if not (found.rule.other and found.counts[PENDING]):
        return 0
    subject, other, case = evidence.find(found.rule.subject), evidence.find(found.rule.other), evidence.traces.case
    following = other.rows[np.searchsorted(other.places, subject.places, "right").clip(max=len(other.rows) - 1)]
    waits = evidence.times(other, following) - evidence.times(subject, subject.rows)
    waits = waits[(case[following] == case[subject.rows]) & (waits >= 0)]
    limit = np.quantile(waits, 1 - EXCEPTIONS) if len(waits) else np.inf
    return int(np.count_nonzero(evidence.end(other) - found.time[found.status == PENDING] > limit))


def _holds(found: Findings) -> int:
    return found.cases - len(found.case)


def _events(traces: Traces) -> list[Event]:
    """An action that mostly causes a change is left out, as the state's rules would repeat its own."""
    entries = np.bincount(traces.target[traces.changes], minlength=len(traces.states))
    law = traces.law[traces.is_action & (traces.target != NONE)]
    idle = np.bincount(law, ~traces.is_change[traces.is_action & (traces.target != NONE)], len(traces.laws))
    idle[2 * idle <= np.bincount(law, minlength=len(idle))] = 0
    shared, counts = set(traces.states) & set(traces.laws), np.r_[entries, idle]
    names = [(name, "state") for name in traces.states] + [(name, "law") for name in traces.laws]
    frequent = [names[i] for i in np.argsort(-counts, kind="stable")[:EVENTS] if counts[i]]
    return [Event(name, level if name in shared else "") for name, level in frequent]


def _ordered(traces: Traces, events: dict[Event, Occurrences], level: float) -> Iterator[Rule]:
    """In a case with a subjects and b others in random order, either rule holds with probability b / (a + b)."""
    spans: dict[Event, tuple[Ints, ...]] = {}
    for event, found in events.items():
        having, start, size = np.unique(traces.case[found.rows], return_index=True, return_counts=True)
        spans[event] = having, size, found.places[start], found.places[start + size - 1]
    for subject, other in permutations(events, 2):
        (cases, count, first, last), (their_cases, their_count, their_first, their_last) = spans[subject], spans[other]
        _, own, their = np.intersect1d(cases, their_cases, assume_unique=True, return_indices=True)
        chance = np.mean(their_count[their] / (their_count[their] + count[own])) if len(own) else 1
        holding: dict[Kind, np.ndarray] = {
            "only after": their_first[their] < first[own],
            "then": their_last[their] > last[own],
        }
        for kind, holds in holding.items():
            # The binomial's tail bounds that of unequal chances with the same mean (Hoeffding, 1956).
            if 2 * (held := np.count_nonzero(holds)) > len(cases) and bdtrc(held - 1, len(own), chance) < level:
                yield Rule(kind, subject, other)


def _caused(evidence: Evidence, events: dict[Event, Occurrences], level: float) -> Iterator[Rule]:
    """The states that are entered by an action more often than states are at large."""
    traces = evidence.traces
    is_known, is_caused = traces.is_change & ~np.isnan(traces.confidence), traces.law != NONE
    chance = np.count_nonzero(is_known & is_caused) / max(int(is_known.sum()), 1)
    for event, found in events.items():
        caused = is_caused[found.rows[is_known[found.rows]]]
        if not found.is_action and caused.any() and bdtrc(caused.sum() - 1, len(caused), chance) < level:
            yield Rule("never automatic", event)


def _unimplied(ranked: list[Findings]) -> Iterator[Findings]:
    """Both kinds of order are transitive, so a rule goes if a chain of others joins its events. The worst go first."""
    graphs = {kind: nx.DiGraph() for kind in PREFIXES}
    edges = [(graphs[found.rule.kind], found.rule.subject, found.rule.other or ()) for found in ranked]
    for graph, *edge in edges:
        graph.add_edge(*edge)
    for graph, *edge in reversed(edges):
        graph.remove_edge(*edge)
        if not nx.has_path(graph, *edge):
            graph.add_edge(*edge)
    return (found for found, (graph, *edge) in zip(ranked, edges, strict=True) if graph.has_edge(*edge))
