"""Real systems that record both levels, exported as a status log and an action log with no case in common."""

import csv
import gzip
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinemap.core.log import Log

Row = tuple[str | None, str | None, str | None]  # law, from, to

SYSTEMS = "billing", "openstack", "baseball", "nfl", "bpic2012", "github_prs"
HELD_OUT = "servicenow", "sepsis", "helpdesk"  # choose no setting on these; only those of `traces.cuts` were

# The helpdesk log has no status, so this one is model-labelled. Other actions leave it as it is.
HELPDESK_STATUS = {
    "Insert ticket": "New",
    "Assign seriousness": "New",
    "Take in charge ticket": "In progress",
    "Wait": "Waiting",
    "Resolve ticket": "Resolved",
    "Closed": "Closed",
}


class Event(NamedTuple):
    time: float
    action: str  # blank for a change that was logged alone
    source: str | None
    target: str | None


@dataclass(frozen=True)
class Trial:
    name: str
    states: Log
    laws: Log
    counts: Counter[Row]  # of the law log's events
    possible: Container[Row]  # every row that the whole system bears out

    def untimed(self) -> "Trial":
        states, laws = (replace(log, times=None) for log in (self.states, self.laws))
        return replace(self, name=f"{self.name}, no times", states=states, laws=laws)


def histories(data: Path, system: str) -> list[list[Event]]:
    cases: dict[str, list[Event]] = defaultdict(list)
    for case, time, state, action in _records(data, system):
        source = cases[case][-1].target if cases[case] else None
        cases[case].append(Event(_seconds(time), action, source, state or source))
    return list(cases.values())


def _records(data: Path, system: str) -> Iterator[tuple[str, ...]]:
    """The case, time, state and action of each event. A blank state is unchanged."""
    if system == "billing":
        yield from map(itemgetter("case_id", "timestamp", "state", "activity"), _table(data / "logs/hospital_billing"))
    elif system == "sepsis":  # the state is the department that has the patient
        columns = "case:concept:name", "time:timestamp", "org:group", "concept:name"
        yield from map(itemgetter(*columns), _table(data / "logs/sepsis_pm4py_export"))
    elif system == "helpdesk":
        for case, action, time in map(
            itemgetter("Case ID", "Activity", "Complete Timestamp"), _table(data / "logs/helpdesk")
        ):
            yield case, time.replace("/", "-"), HELPDESK_STATUS.get(action, ""), action
    elif system == "servicenow":
        yield from _incidents(data)
    else:
        yield from map(itemgetter("case", "time", "state", "action"), _table(data / "systems" / system))


def _incidents(data: Path) -> Iterator[tuple[str, ...]]:
    """Each row is an incident after an edit. The action is named for the first other field that the edit changed."""
    last: dict[str, str] = {}
    for row in _table(data / "logs/servicenow"):
        edited = [name for name in row if row[name] != last.get(name) and not name.startswith(("sys_", "incident_"))]
        time = datetime.strptime(row["sys_updated_at"], "%d/%m/%Y %H:%M").replace(tzinfo=UTC)
        yield row["number"], time.isoformat(), row["incident_state"], f"set {edited[0]}" if edited else "save"
        last = row


def _table(stem: Path) -> Iterator[dict[str, str]]:
    with gzip.open(f"{stem}.csv.gz", "rt") as lines:
        yield from csv.DictReader(lines)


def apart(name: str, cases: Sequence[list[Event]], seed: int, size: int = 2000, without: str = "") -> Trial:
    """The changes of `size` cases, and the actions of as many others, less one action if it is named."""
    cases = [[event._replace(action="") if event.action == without else event for event in case] for case in cases]
    chosen = [cases[i] for i in np.random.default_rng(seed).permutation(len(cases))[: 2 * size]]
    changes = [[(event.target or "", event.time) for event in case if event.source != event.target] for case in chosen]
    actions = [[(event.action, event.time) for event in case if event.action] for case in chosen]
    counts = Counter(event[1:] for case in chosen[1::2] for event in case if event.action)
    return Trial(name, _log(changes[::2]), _log(actions[1::2]), counts, _possible(cases))


def _possible(cases: Sequence[list[Event]]) -> set[Row]:
    """A change that was logged alone is automatic, or an effect of the action before it."""
    rows: set[Row] = set()
    for case in cases:
        last = None
        for _, action, source, target in case:
            last = action or last
            if action or source != target:
                rows |= {(action or None, source, target), (last, source, target)}
    return rows


def _log(cases: Sequence[list[tuple[str, float]]]) -> Log:
    times = np.array([time for case in cases for _, time in case])
    log = Log.from_sequences([token for token, _ in case] for case in cases)
    return log if np.isnan(times).all() else replace(log, times=times)


def _seconds(text: str) -> float:
    if not text:
        return np.nan
    time = datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
