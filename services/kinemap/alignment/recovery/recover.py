"""Recovers the dictionary from two logs, choosing the method from the data alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.files import UNTOLD, Joining
from kinemap.alignment.recovery.choice import recover_apart
from kinemap.alignment.recovery.mistakes import are_one_log
from kinemap.alignment.recovery.types import NO_HINTS, Hints, Method, Recovery, numbers_in
from kinemap.alignment.recovery.verdict import sentence, with_final_confidence
from kinemap.core.alignment import NO_LAW, NO_STATE, Verdict
from kinemap.core.durations import DAY
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.core.progress import Progress, Stretch, silent

DECADE = 3652.5 * DAY
SIGNS = "The logs show signs of shared cases, but too few or too faint to tell from coincidences, so none was linked."


def recover(
    states: Log,
    laws: Log,
    method: Method = "auto",
    hints: Hints = NO_HINTS,
    seed: int = 0,
    progress: Progress = silent,
    joining: Joining | None = UNTOLD,
) -> Recovery:
    """The result numbers states and laws as the logs' vocabularies do; its commonest rows come first.

    Without `joining`, the logs are taken to share no case.
    """
    if len(states.tokens) == len(states):
        raise InvalidInput("the state log has no transition, as every case has one event; check its case column")
    if not len(laws):
        raise InvalidInput("the law log has no events")
    if method not in ("auto", "linking") or not (joining and _may_share_cases(states, laws, joining)):
        joining = None
    advice, is_contradicted = None, False
    if joining and not are_one_log(states, laws):
        from kinemap.alignment.linking.link import link  # loads numba, which matching does without

        stretch = Stretch(progress)
        if isinstance(linked := link(states, laws, joining, method == "linking", hints, seed, stretch), Recovery):
            return _renumbered(linked, states.vocabulary, laws.vocabulary)
        progress, advice = stretch.rest, _to_link(joining) if linked else None
        is_contradicted = bool(linked and linked.is_contradicted)
    if method == "linking":
        raise InvalidInput(f"{_why_unlinked(states, laws)}; leave out the method to align them without linking")
    found = _renumbered(recover_apart(states, laws, method, hints, seed, progress), states.vocabulary, laws.vocabulary)
    found = replace(found, verdict=with_final_confidence(found.verdict, found.dictionary))
    if is_contradicted and found.verdict.level == "unrelated":  # a column's values only collide
        advice = None
    return replace(found, verdict=_with_remarks(found.verdict, states, laws, joining, advice)) if joining else found


def _may_share_cases(states: Log, laws: Log, joining: Joining) -> bool:
    have_times = states.times is not None and laws.times is not None
    have_columns = bool(states.cases or joining.states.columns) and bool(laws.cases or joining.laws[0].columns)
    return have_times or have_columns or joining.rows is not None or bool(joining.known)


def _why_unlinked(states: Log, laws: Log) -> str:
    if states.times is None or laws.times is None:
        return "linking needs timestamps in both logs, or ids or columns that agree, and these have none of them"
    return _far_apart(states, laws) or (
        "neither the times nor the columns show any case in both logs. If the clocks differ by more than a day, give"
        " --clock-offset"
    )


def _far_apart(states: Log, laws: Log) -> str:
    if states.times is None or laws.times is None:
        return ""
    ours, theirs = (np.nanquantile(times, [0, 0.5, 1]) for times in (states.times, laws.times))
    if not max(ours[0] - theirs[2], theirs[0] - ours[2]) > 2 * DECADE:
        return ""
    years = [int(1970 + 10 * times[1] / DECADE) for times in (ours, theirs)]
    return (
        f"the state log's times are from about {years[0]} and the law log's from about {years[1]}, so one of them is"
        " probably misread; check its time column, or give --time-format or --clock-offset"
    )


def _to_link(joining: Joining) -> list[str]:
    """What would help logs that show signs of shared cases."""
    advice = ["Export a column that both systems have, such as a title, an amount or a person, or finer times."]
    if joining.states.columns and not joining.matched:
        advice.append("If two columns name the same case, say so with `--match STATE_COLUMN=ACTION_COLUMN`.")
    return [*advice, "Give the links that you know with `--known`."]


def _with_remarks(verdict: Verdict, states: Log, laws: Log, tried: Joining, to_link: list[str] | None) -> Verdict:
    """Says so where the user had cause to expect links."""
    warnings = [*verdict.warnings]
    if tried.clock_offset is not None:
        warnings.append("No case was found in both logs at the clock offset that was given.")
    if 2 * len(set(states.cases or ()).intersection(laws.cases or ())) > min(len(states), len(laws)):
        warnings.append(
            "Most case ids are in both logs, but nothing shows that they mean the same cases, so they were not used."
            " If the cases are too few to show it, --method linking trusts the ids."
        )
    if to_link and verdict.level == "unrelated":
        verdict = replace(verdict, level="uncertain", reason=SIGNS, advice=to_link)
    elif to_link:
        warnings.append(f"{SIGNS} {to_link[0]}")
    if apart := _far_apart(states, laws):
        verdict = replace(verdict, reason=f"{sentence(apart)} {verdict.reason}")
    return replace(verdict, warnings=warnings)


def _renumbered(found: Recovery, states: Sequence[str], laws: Sequence[str]) -> Recovery:
    rows, machine = found.dictionary, found.machine
    state = np.append(numbers_in(states, rows.states), NO_STATE)  # NO_STATE indexes the last place
    law = np.append(numbers_in(laws, rows.laws), NO_LAW)
    order = np.argsort(-rows.count, kind="stable")
    old_state = np.argsort(state[:-1])
    columns = {name: column[order] for name, column in vars(rows).items() if isinstance(column, np.ndarray)}
    columns |= {"law": law[columns["law"]], "source": state[columns["source"]], "target": state[columns["target"]]}
    return replace(
        found,
        dictionary=replace(rows, states=states, laws=laws, **columns),
        machine=replace(
            machine,
            start=machine.start[old_state],
            stop=machine.stop[old_state],
            source=state[machine.source],
            target=state[machine.target],
            law=law[machine.law],
        ),
    )
