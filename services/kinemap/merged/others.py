"""The rows of the two files that hold no event, which the merged log keeps too."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from kinemap.core.arrays import Ints
from kinemap.core.links import UNLINKED, Links
from kinemap.core.source import NO_ROW
from kinemap.merged.rows import BATCH_ROWS, MergedRows, Side, picked, sole_partners


def other_rows(states: Side, laws: Side, links: Links | None) -> MergedRows:
    """With no links, only the law log's. A row of one table comes once, and only if it holds no event at all."""
    of_states, of_laws = (
        MergedRows.blank(len(side.source.other_row))._replace(time=side.source.other_time) for side in (states, laws)
    )
    of_states = of_states._replace(state_case=states.source.other_case, state_row=states.source.other_row)
    of_laws = of_laws._replace(law_case=laws.source.other_case, law_row=laws.source.other_row)
    if links is None or not len(of_states.time) + len(of_laws.time):
        return of_laws
    partner, state_case = sole_partners(links, len(states.ids)), np.full(len(laws.ids) + len(links.more_ids), UNLINKED)
    merged = np.flatnonzero(links.merged & (links.law_case != UNLINKED))[::-1]
    state_case[links.law_case[merged]] = links.state_case[merged]
    part, law_case, time = laws.part_of(of_laws.law_row), law_cases_of_others(laws, links), of_laws.time.copy()
    for number, log in enumerate(links.logs):
        time[part == number] -= log.ahead_at(time[part == number])
    of_states = of_states._replace(law_case=picked(partner, of_states.state_case, UNLINKED))
    of_laws = of_laws._replace(state_case=picked(state_case, law_case, UNLINKED), law_case=law_case, time=time)
    if links.logs[0].basis == "rows":
        # If its case has no state, the law log's side knows the case better.
        left_to_laws = (of_states.state_case >= len(states.log)) & np.isin(of_states.state_row, of_laws.law_row)
        of_states = of_states.take(~left_to_laws & ~np.isin(of_states.state_row, laws.source.event_row))
        of_laws = of_laws.take(~np.isin(of_laws.law_row, np.append(states.source.event_row, of_states.state_row)))
    return MergedRows._make(map(np.concatenate, zip(of_states, of_laws, strict=True)))


def law_cases_of_others(laws: Side, links: Links) -> Ints:
    """A file's rows have the cases that it was imported with, which hold only if linking kept them."""
    guesses = (one.case_guesses[:1] or [""] for one in laws.parts)
    are_kept = [
        log.has_cases and log.case_column in ("", guess[0]) for log, guess in zip(links.logs, guesses, strict=True)
    ]
    return np.where(np.array(are_kept)[laws.part_of(laws.source.other_row)], laws.source.other_case, UNLINKED)


def all_rows(
    states: Side, laws: Side, links: Links | None, events: Iterable[MergedRows], others: MergedRows
) -> Iterator[MergedRows]:
    """The rows of `events` and the other rows, a case's together."""
    batches = _with_others(events, others, len(states.ids))
    return _on_both_sides(batches, states, laws) if links and links.logs[0].basis == "rows" else batches


def _with_others(batches: Iterable[MergedRows], others: MergedRows, state_cases: int) -> Iterator[MergedRows]:
    """Puts each other row in its case: by its time, or at the end if it has none."""
    places = _places(others, state_cases, np.inf)
    order = np.argsort(places, kind="stable")
    others, places, done = others.take(order), places[order], 0
    for rows in batches:
        if done == len(places) or not len(rows.time):
            yield rows
            continue
        reached = np.maximum.accumulate(_places(rows, state_cases, -np.inf))
        due = slice(done, max(done, int(np.searchsorted(places, reached[-1]))))
        before, done = np.searchsorted(reached, places[due], "right"), due.stop
        yield MergedRows._make(np.insert(own, before, other[due]) for own, other in zip(rows, others, strict=True))
    for start in range(done, len(places), BATCH_ROWS):
        yield others.take(slice(start, start + BATCH_ROWS))


def _on_both_sides(batches: Iterable[MergedRows], states: Side, laws: Side) -> Iterator[MergedRows]:
    """For one table: a row that only one level has an event in is still a row of the other."""
    idle_for_states, idle_for_laws = (
        np.bincount(side.source.other_row, minlength=side.source.rows + 1) > 0 for side in (states, laws)
    )
    for rows in batches:  # NO_ROW indexes the last place, which is False
        yield rows._replace(
            state_row=np.where(
                (rows.state_row == NO_ROW) & idle_for_states[rows.law_row], rows.law_row, rows.state_row
            ),
            law_row=np.where((rows.law_row == NO_ROW) & idle_for_laws[rows.state_row], rows.state_row, rows.law_row),
        )


def _places(rows: MergedRows, state_cases: int, unknown_time: float) -> NDArray[np.complex128]:
    """The case and the time as one number, since NumPy orders complex numbers by their real part first."""
    case = rows.case(state_cases)
    places = np.where(case == UNLINKED, np.inf, case).astype(np.complex128)
    places.imag = np.where(np.isnan(rows.time), unknown_time, rows.time)
    return places
