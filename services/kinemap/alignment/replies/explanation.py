"""Why a case was linked as it was, in an analyst's words."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from kinemap.alignment.replies.links import basis_of, comparison_of, timestamp
from kinemap.core import limits
from kinemap.core.alignment import CONFIDENT, NO_STATE, Dictionary
from kinemap.core.arrays import Ints
from kinemap.core.durations import spoken
from kinemap.core.enums import enum_word
from kinemap.core.errors import WrongState
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log
from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.names import Names, find_case
from kinemap.merged.rows import Side
from kinemap.merged.timelines import Timelines, link_and_rival
from kinemap.rpc.wire import verdict_message
from kinemap.store.links import is_linked
from kinemap.store.products import DICTIONARY
from kinemap.store.run import RunRecord
from kinemap.store.store import Store
from kinemap.v1 import linking_pb2 as pb
from kinemap.v1.common_pb2 import Level

MOST_ROWS, MOST_UNITS, SHOWN_UNITS = 500, 100, 5
SHORTEST_FOLD = 4  # actions; fewer take no more room than a row and its count
# Odds of 3 and of 20 to 1, where the usual scale for Bayes factors begins to call evidence positive and strong.
SOME, STRONG = math.log(3), math.log(20)


def explain_case(store: Store, request: pb.ExplainCaseRequest) -> pb.ExplainCaseResponse:
    record = store.resolve(request.run).record
    record.require(DICTIONARY)
    if not is_linked(record):
        advice = "`kinemap export events` gives each action's decoded states"
        raise WrongState(f"{record.label} linked no cases, so there is no link to explain; {advice}")
    linked = linked_logs(store, record)
    reply = linked.explain(request.case, enum_word(Level.DESCRIPTOR, request.level), request.fold)
    reply.MergeFrom(pb.ExplainCaseResponse(verdict=verdict_message(record.verdict)))
    while reply.ByteSize() > limits.REPLY_BYTES and (kept := max(len(reply.link.rows), len(reply.rival.rows))):
        del reply.link.rows[kept // 2 :], reply.rival.rows[kept // 2 :]
    return reply


def linked_logs(store: Store, record: RunRecord) -> "LinkedLogs":
    run = store.resolve(record.id)

    def load() -> LinkedLogs:
        logs = AlignedLogs(run, store.resolve)
        assert logs.links
        return LinkedLogs(logs.states.log, logs.laws, logs.links, run.load(DICTIONARY))

    size = 2 * sum(blob.size for blob in record.artifacts.values())  # the logs take about as much as the links
    return store.cache.get((record.id, LinkedLogs), lambda: size, load)


class LinkedLogs:
    def __init__(self, states: Log, laws: Side, links: Links, dictionary: Dictionary) -> None:
        self.states, self.laws, self.links, self.dictionary = states, laws.log, links, dictionary
        self.names, self._files = Names(laws, links), [part.name for part in laws.parts]

    def explain(self, case: str, level: str = "", fold: bool = False) -> pb.ExplainCaseResponse:
        links, found = self.links, find_case(self.states, self.names, case, level)
        link, rival = link_and_rival(self.states, self.laws, links, *found)
        reply = pb.ExplainCaseResponse(
            link=self._comparison(link, fold),
            rival=self._comparison(rival, fold) if rival else None,
            basis=basis_of(links.logs),
            units=[self._edge(edge) for edge in link.edges[:MOST_UNITS].tolist()],
        )
        if rival and len(link.edges) == 1 and rival.state_case == link.state_case:
            reply.rival.reasons.extend(self._difference(link, rival))
        sentences = [_summary(reply, len(link.edges), link.has_both)]
        if reply.basis != pb.LINK_BASIS_ROWS:
            sentences += [*self._rivalry(reply, link, rival), *self._doubt(link)]
        reply.summary = " ".join(sentences)
        return reply

    def _rivalry(self, reply: pb.ExplainCaseResponse, link: Timelines, rival: Timelines | None) -> Iterator[str]:
        """Who the rival is, and which other case has a claim on its unit."""
        if rival is None:
            yield "No other case comes close." if link.has_both else "No case of the other log comes close."
            return
        pair, chance = reply.rival, _probability(reply.rival.confidence)
        if link.state_case == UNLINKED:
            yield f"The closest case is {pair.state_case!r}, with confidence {chance}."
        elif rival.state_case != link.state_case:
            if pair.confidence > 1 - CONFIDENT:
                yield f"Case {pair.state_case!r} of the state log competes for {pair.law_case!r}, with {chance}."
            else:
                yield f"The next likeliest case for {pair.law_case!r} is {pair.state_case!r}, with {chance}."
            return
        elif not link.has_both:
            yield f"The closest case is {pair.law_case!r}, with confidence {chance}."
        elif len(link.edges) != 1 or reply.basis == pb.LINK_BASIS_EVENTS or pair.log != reply.link.log:
            yield f"The likeliest other is {pair.law_case!r}, with {chance}."
        else:
            yield f"Its nearest rival is {pair.law_case!r}, with {chance}."
            if pair.confidence * math.exp(SOME) > reply.link.confidence:
                yield "It fits about as well."
        yield from self._claimant(int(rival.edges[0]), pair)

    def _claimant(self, edge: int, pair: pb.CaseComparison) -> Iterator[str]:
        """Each unit's confidence is shared out among cases, so a good fit may have little of it."""
        links = self.links
        others = np.flatnonzero((links.action == links.action[edge]) & (links.state_case != links.state_case[edge]))
        if not len(others) or (sure := links.confidence[others].max()) <= 1 - CONFIDENT:
            return
        case = self.state_id(int(links.state_case[others[links.confidence[others].argmax()]]))
        if sure >= CONFIDENT:
            yield f"But {pair.law_case!r} belongs to case {case!r} of the state log, with {_probability(sure)}."
        else:
            yield f"Case {case!r} of the state log competes for {pair.law_case!r}, with {_probability(sure)}."

    def _doubt(self, link: Timelines) -> Iterator[str]:
        """Strong evidence still leaves doubt if other cases have it too, or if some case was bound to by chance."""
        confidence = self.links.confidence[self.links.state_case == link.state_case]
        if not len(confidence) or confidence.max() >= CONFIDENT:
            return
        if (likely := np.count_nonzero(2 * confidence >= confidence.max())) > 2:
            yield f"In all, {likely:,} cases are about as likely."
        if (rest := 1 - confidence.sum()) > 1 - CONFIDENT:
            yield f"With probability {rest:.2f} its partner is none of these, or is not in the law log."

    def _edge(self, edge: int) -> pb.CaseComparison:
        links = self.links
        log = int(links.log_of(links.action[edge]))
        weights = {links.comparisons[at]: float(links.weights[edge, at]) for at in links.logs[log].comparisons}
        return pb.CaseComparison(
            state_case=self.state_id(int(links.state_case[edge])),
            law_case=self.names.of_unit(int(links.law_case[edge]), int(links.action[edge])),
            log=self._files[log],
            confidence=links.confidence[edge],
            id_evidence=sum(weight for one, weight in weights.items() if one.is_of_ids),
            event_evidence=sum(weight for one, weight in weights.items() if one.kind in ("time", "order")),
            weights=[comparison_of(one, weight) for one, weight in weights.items() if weight],
        )

    def state_id(self, case: int) -> str:
        return self.states.cases[case] if self.states.cases else str(case + 1)

    def _comparison(self, lines: Timelines, fold: bool) -> pb.CaseComparison:
        if len(lines.edges):
            found = self._edge(int(lines.edges[0]))
        elif lines.state_case != UNLINKED:
            found = pb.CaseComparison(state_case=self.state_id(lines.state_case))
        else:
            action = int(lines.law_event[0])
            found = pb.CaseComparison(law_case=self.names.of_unit(int(self.links.action_law_case[action]), action))
        bounds = _unfolded(lines) if fold else np.arange(len(lines.state_event) + 1)
        for first, beyond in pairwise(bounds[: MOST_ROWS + 1].tolist()):
            found.rows.append(self._row(lines, first))
            laws = Counter(self.laws.tokens[lines.law_event[first + 1 : beyond]].tolist())
            found.rows[-1].folded.update({self.laws.vocabulary[law]: count for law, count in laws.items()})
        found.total_rows = len(lines.state_event)
        found.reasons.extend(self._reasons(lines, found))
        return found

    def _difference(self, link: Timelines, rival: Timelines) -> Iterator[str]:
        """The change that speaks most for the link and against the rival, if any does."""
        own, other = (np.flatnonzero(lines.state_event != UNLINKED) for lines in (link, rival))
        lead = np.nan_to_num(link.evidence[own] - rival.evidence[other])
        if lead.max() >= SOME:
            first, second = self._row(link, own[lead.argmax()]), self._row(rival, other[lead.argmax()])
            partner, rival_id = (self._edge(int(lines.edges[0])).law_case for lines in (link, rival))
            yield (
                f"The change to {first.state!r} tells them apart best:"
                f" {partner!r} has {_cause(first)}, while {rival_id!r} has {_cause(second)}."
            )

    def _reasons(self, lines: Timelines, found: pb.CaseComparison) -> Iterator[str]:
        if found.id_evidence:
            ids = "They have the same id" if found.id_evidence > 0 else "Their ids differ"
            yield f"{ids}, in logs that share ids. Evidence: {_weight(found.id_evidence)}."
        if lines.has_both:
            is_change, is_action = lines.state_event != UNLINKED, lines.law_event != UNLINKED
            counted = is_change.copy()
            # A first state with no time in a timed log is only the old value of the first change.
            counted[0] &= is_action[0] or not np.isnan(lines.state_time[0]) or np.isnan(lines.state_time).all()
            weight = (
                f" Evidence: {_weight(found.event_evidence)}." if found.event_evidence and len(lines.edges) == 1 else ""
            )
            yield (
                f"Changes with an action that fits: {np.count_nonzero(counted & is_action):,} of {counted.sum():,}."
                f" Actions that changed nothing: {np.count_nonzero(~is_change):,}.{weight}"
            )

    def _row(self, lines: Timelines, row: int) -> pb.TimelineRow:
        change, action = int(lines.state_event[row]), int(lines.law_event[row])
        evidence = _known(lines.evidence[row])
        return pb.TimelineRow(
            state=None if change == UNLINKED else self.states.vocabulary[self.states.tokens[change]],
            state_time=timestamp(lines.state_time[row]),
            law=None if action == UNLINKED else self.laws.vocabulary[self.laws.tokens[action]],
            law_time=timestamp(lines.law_time[row]),
            lag=_known(lines.lag[row]),
            usual_lag=None if UNLINKED in (change, action) else self._usual_lag(lines.state_case, change, action),
            evidence=evidence,
            weight="" if evidence is None else _weight(evidence),
            confidence=_known(lines.confidence[row]),
        )

    def _usual_lag(self, case: int, change: int, action: int) -> float | None:
        rows, tokens = self.dictionary, self.states.tokens
        source = NO_STATE if change == self.states.offsets[case] else tokens[change - 1]
        same = (rows.law == self.laws.tokens[action]) & (rows.source == source) & (rows.target == tokens[change])
        return None if rows.lag is None or not same.any() else _known(rows.lag[same.argmax()])


def _unfolded(lines: Timelines) -> Ints:
    """The rows that remain when each long run of idle actions keeps only its first, and then the number of rows.

    An action that is in doubt is not folded with those that are not.
    """
    is_idle, is_doubtful = lines.state_event == UNLINKED, lines.confidence < CONFIDENT
    continues = np.append(False, is_idle[1:] & is_idle[:-1] & (is_doubtful[1:] == is_doubtful[:-1]))
    run = np.cumsum(~continues)
    return np.append(np.flatnonzero(~continues | (np.bincount(run)[run] < SHORTEST_FOLD)), len(run))


def _summary(reply: pb.ExplainCaseResponse, units: int, is_linked: bool) -> str:
    link = reply.link
    of_states = link.HasField("state_case")
    subject = f"Case {link.state_case!r} of the state log" if of_states else f"Case {link.law_case!r} of the law log"
    if reply.basis == pb.LINK_BASIS_ROWS:
        held = "its states and its actions" if is_linked else "no action for it" if of_states else "no state for it"
        return f"{subject} needs no link: both logs are from one table, which has {held}."
    if not is_linked:
        return f"{subject} is not linked."
    if units != 1 or reply.basis == pb.LINK_BASIS_EVENTS:
        listed = ", ".join(f"{unit.law_case!r} ({unit.confidence:.3f})" for unit in reply.units[:SHOWN_UNITS])
        more = f" and {units - SHOWN_UNITS:,} more" if units > SHOWN_UNITS else ""
        return f"{subject} has {listed or 'actions that were linked one by one'}{more}."
    verb = "is" if link.confidence >= CONFIDENT else "may be"
    return f"{subject} {verb} case {link.law_case!r} of the law log, with confidence {link.confidence:.3f}."


def _probability(value: float) -> str:
    return f"{value:.3f}" if value >= 0.0005 else "under 0.001"


def _weight(evidence: float) -> str:
    if abs(evidence) < SOME:
        return "neutral"
    return ("strongly " if abs(evidence) >= STRONG else "") + ("for" if evidence > 0 else "against")


def _cause(row: pb.TimelineRow) -> str:
    if not row.HasField("law"):
        return "no action for it"
    if not row.HasField("lag"):
        return repr(row.law)
    if abs(row.lag) < 0.0005:
        return f"{row.law!r} at the same time"
    return f"{row.law!r} {spoken(row.lag)} {'before' if row.lag > 0 else 'after'} it"


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
