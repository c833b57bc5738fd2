"""The few linked cases that a report draws on request."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kinemap.client.client import Client
from kinemap.core.alignment import CONFIDENT
from kinemap.core.errors import InvalidInput, WrongState
from kinemap.report.examples import examples
from kinemap.report.words import evidence_in, partners_of
from kinemap.v1.common_pb2 import Run
from kinemap.v1.linking_pb2 import CaseComparison, ExplainCaseResponse, TimelineRow

MOST_CASES = 20
MOST_ROWS = 40  # of a timeline


class Pane(NamedTuple):
    """Two timelines."""

    pair: CaseComparison
    partners: str
    is_rival: bool

    @property
    def rows(self) -> list[tuple[TimelineRow, bool]]:
        """Each with whether its action is that of the row above, as in a burst."""
        rows, state = copy.deepcopy(self.pair.rows[:MOST_ROWS]), None
        for row in (row for row in rows if row.HasField("state")):
            is_repeated, state = row.state == state, row.state
            if is_repeated and row.HasField("law"):  # a table with both levels repeats the state beside an idle action
                row.ClearField("state")
        return [(row, i > 0 and _same_action(rows[i - 1], row)) for i, row in enumerate(rows)]


@dataclass(frozen=True)
class ShownCase:
    title: str
    explanation: ExplainCaseResponse

    @property
    def rival(self) -> CaseComparison | None:
        """Only where it is likely, or the link is in doubt."""
        reply = self.explanation
        is_sure = min((unit.confidence for unit in reply.units), default=0) >= CONFIDENT
        is_wanted = reply.HasField("rival") and (not is_sure or reply.rival.confidence > 1 - CONFIDENT)
        return reply.rival if is_wanted else None

    @property
    def panes(self) -> list[Pane]:
        link, units, rival = self.explanation.link, self.explanation.units, self.rival
        own = Pane(link, partners_of(units) if units else link.law_case, is_rival=False)
        return [own, Pane(rival, rival.law_case, is_rival=True)] if rival else [own]

    @property
    def weighed(self) -> list[CaseComparison]:
        """The links whose match weights are drawn: the likeliest, the least likely, and the rival."""
        units = list(self.explanation.units)
        links = units[:1] + units[1:][-1:] + ([self.rival] if self.rival else [])
        return [link for link in links if evidence_in(link.weights)]


def shown_cases(client: Client, run: Run, is_linked: bool, wanted: bool | Sequence[str]) -> list[ShownCase]:
    """The cases with the `wanted` ids, or with True a few that show different things."""
    if not wanted:
        return []
    if not is_linked:
        raise WrongState(f"{run.name or run.id} linked no cases, so there are none to draw; leave out --cases")
    if isinstance(wanted, bool):
        chosen = examples(client, run).items()
        return [ShownCase(title, client.explain(run, case, level="state", fold=True)) for case, title in chosen]
    if len(wanted) > MOST_CASES:
        raise InvalidInput(f"a report draws at most {MOST_CASES} cases; `kinemap export events` writes them all")
    return [ShownCase(f"Case {case}", client.explain(run, case, fold=True)) for case in wanted]


def _same_action(first: TimelineRow, second: TimelineRow) -> bool:
    """Without times, two actions of one law cannot be told from one."""
    both_change = first.HasField("state") and second.HasField("state")
    return both_change and second.HasField("law_time") and (first.law, first.law_time) == (second.law, second.law_time)
