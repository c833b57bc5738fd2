"""How far to trust a dictionary that was counted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.calibrate import Test
from kinemap.alignment.linking.files import Headers
from kinemap.alignment.linking.swapped import sign_of_swap
from kinemap.alignment.recovery.types import Recovery, row_keys
from kinemap.core.alignment import CONFIDENT, NO_LAW, NO_STATE, Dictionary, Evidence, Machine, Verdict
from kinemap.core.links import UNLINKED, LinkedLog, Links
from kinemap.core.log import Log
from kinemap.core.variants import perplexity
from kinemap.merged.rows import states_before

ORDER = "Give the state log first and the law log second."
OR_RENAME = f"{ORDER} If it is, rename its event column to `state`."
SWAPPED = {  # by sign: why, and what to do. No header overrules the tokens.
    "headers": ("by their headers, the first holds actions and the second states", OR_RENAME),
    "tokens": ("the second's events follow from the first's, as states follow from actions", ORDER),
    "precedence": ("the order of their events fits better with the second as the state log", OR_RENAME),
}
SHOWN_BY = {
    "times": "Their times show that {cases} in both logs",
    "ids": "Their ids and the order of their events show that {cases} in both logs",
    "ids and times": "Their ids and times show that {cases} in both logs",
    "columns": "Their columns show that {cases} in both logs",
    "columns and times": "Their columns and times show that {cases} in both logs",
    "events": "Single actions show that {cases} in both logs",
    "rows": "One table holds both logs, and {cases} in both",
}
SHOWN_BY_SEVERAL = "{cases} in the state log and in an action log"


class Doubts(NamedTuple):
    are_ids_trusted: bool
    better_offset: float | None  # than the one that was given
    tests: Sequence[Test | None]  # by linked log
    headers: Headers


def _reason_for(logs: Sequence[LinkedLog], linked: int, cases: int) -> str:
    first, *others = (log.basis for log in logs if log.basis)
    shown = (SHOWN_BY_SEVERAL if others else SHOWN_BY[first]).format(cases=_counted(linked, cases))
    return f"{shown}, so the dictionary is a count of what happened in those."


def of_the_whole(
    part: Verdict, logs: Sequence[LinkedLog], dictionary: Dictionary, machine: Machine, linked: int, cases: int
) -> Recovery:
    """The counts of a whole log, under the verdict on a part of it."""
    whole = Recovery(dictionary, machine, part, "linking")
    if part.level != "reliable":
        return replace(whole.doubted("", ""), verdict=part)
    return replace(whole, verdict=replace(part, reason=_reason_for(logs, linked, cases)))


def _counted(linked: int, cases: int) -> str:
    return f"{linked:,} of {cases:,} cases {'is' if linked == 1 else 'are'}"


def judged(dictionary: Dictionary, machine: Machine, links: Links, states: Log, laws: Log, doubts: Doubts) -> Recovery:
    basis, linked = next(log.basis for log in links.logs if log.basis), links.linked_cases
    cases, reason = _counted(linked, len(states)), _reason_for(links.logs, linked, len(states))
    steps = np.count_nonzero(dictionary.placed & (dictionary.source >= 0))
    has_one_path = basis in ("ids", "columns") and perplexity(laws.tokens, laws.offsets) < steps**0.5
    links = _with_causes_doubted(links, dictionary, states, laws) if has_one_path else links
    evidence = _evidence(dictionary, links, doubts.tests)
    found = Recovery(dictionary, machine, Verdict("reliable", reason, (), _warnings(links), evidence), "linking", links)
    if doubts.are_ids_trusted:
        return found.doubted(
            "The cases were linked by their ids as asked, but are too few or too alike to show that the ids agree.",
            "Check that an id means the same case in both logs, or add timestamps.",
        )
    if doubts.better_offset is not None:
        return found.doubted(
            "The clock offset that was given leaves many changes without a cause, and one of"
            f" {round(doubts.better_offset):,} s does not.",
            "Leave out the clock offset, or correct it.",
        )
    if sign := sign_of_swap(links, states, laws, doubts.headers):
        why, advice = SWAPPED[sign]
        return found.doubted(f"The logs seem to be swapped: {why}.", advice)
    if not np.any(links.cause != UNLINKED):
        return found.doubted(
            f"{cases} in both logs, but no action in the law log causes any change.",
            "Check that the law log's event column holds the actions, and its time column the time of each.",
        )
    if has_one_path:
        return found.doubted(
            f"{cases} in both logs, but nearly all take the same steps, and order alone cannot say which causes which.",
            "Add timestamps to both logs.",
        )
    if any(test and test.is_unconfirmed for test in doubts.tests):
        return found.doubted(
            f"By their columns {cases} in both logs, but their events do not show that these are the same cases."
            " They could be different cases of the same customers.",
            "Add cases or times that agree. If the columns do identify a case, name a pair of them with --match.",
        )
    return found


def _with_causes_doubted(links: Links, rows: Dictionary, states: Log, laws: Log) -> Links:
    """No event is then likelier than its row: one half, unless the user gave the row."""
    law = np.where(links.cause == UNLINKED, NO_LAW, laws.tokens[links.placed[links.cause]])
    given = row_keys(rows.states, rows.law, rows.source, rows.target)[rows.confidence == 1]
    is_given = np.isin(row_keys(rows.states, law, states_before(states), states.tokens), given)
    has_given = np.isin(np.arange(len(links.action_case)), links.cause[is_given])
    return replace(
        links,
        cause_confidence=np.minimum(links.cause_confidence, np.where(is_given, 1, 0.5)),
        action_confidence=np.minimum(links.action_confidence, np.where(has_given, 1, 0.5)),
    )


def _evidence(dictionary: Dictionary, links: Links, tests: Sequence[Test | None]) -> list[Evidence]:
    is_change = (dictionary.source != dictionary.target) & (dictionary.source != NO_STATE)
    caused = dictionary.count[is_change & (dictionary.law != NO_LAW)].sum() / max(dictionary.count[is_change].sum(), 1)
    sure = links.action_confidence[links.action_case != UNLINKED] >= CONFIDENT
    evidence = [
        Evidence(
            "sure_actions",
            "the share of the linked actions whose case and effect have a confidence of 0.9 or more",
            float(sure.mean()),
            title="Actions placed surely",
            better="higher",
        ),
        Evidence(
            "caused_changes",
            "the share of the linked cases' changes that a logged action causes; the rest are automatic",
            float(caused),
            title="Changes with a cause",
            better="higher",
        ),
    ]
    if test := min(filter(None, tests), key=lambda test: test.real / test.needed, default=None):
        meaning = "sampled cases or actions that fit a case well; the control counts those where no link can be true"
        evidence.insert(
            0, Evidence("clear_links", meaning, test.real, test.control, "Clear links", "higher", test.needed)
        )
    return evidence


def _warnings(links: Links) -> list[str]:
    warnings = []
    for log in links.logs:
        name = f"The action log {log.name}".strip()
        if not log.basis:
            warnings.append(f"{name} shows no case of the state log, so its actions have no state.")
        elif log.basis == "events" and log.clock_times:
            warnings.append(f"{name} has no cases, so an action has no state unless its time or a column links it.")
        elif log.basis != "rows" and not log.clock_times:
            warnings.append(
                f"{name} has no times that fit the state log's, so causes rest on the order of events alone."
            )
    return warnings
