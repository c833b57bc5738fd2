"""From logs and their files to Events: the state log's changes, and the ways to cut an action log into units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.comparisons.mapped import Labels
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import BLANK, Column, File
from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import numbered, offsets_of
from kinemap.core.log import Log
from kinemap.formats.table.arrays import text_array
from kinemap.merged.rows import states_before


@dataclass(frozen=True, eq=False)
class Steps:
    """The transitions of a state log. One from NO_STATE opens a case, or follows a gap."""

    source: Ints
    target: Ints

    def __len__(self) -> int:
        return len(self.source)


class Units(NamedTuple):
    """An action log cut into cases, or into none."""

    actions: Events
    has_cases: bool
    column: str = ""  # that of the cases, if it was a guess
    ids: Sequence[str] | None = None  # by `log_case`, if the cases are not the log's own


def changes_of(states: Log, file: File, rng: np.random.Generator) -> tuple[Events, Steps]:
    size, names = len(states.vocabulary), [*states.vocabulary, ""]
    keys, kind = numbered((states_before(states).astype(np.int64) + 1) * size + states.tokens)
    steps = Steps(keys // size - 1, keys % size)
    kinds = [f"{names[source]} → {names[target]}" for source, target in zip(steps.source, steps.target, strict=True)]
    changes = Events.of(states.offsets, kind, kinds, _times(states), rng)
    return replace(changes, columns={**file.columns, **_id_column(states, file)}), steps


def units_of(laws: Log, file: File, beyond: int, rng: np.random.Generator) -> Iterator[Units]:
    """As the file was imported. Where its case column was a guess, also by each other guess, and by none."""
    offsets = laws.offsets[file.first_case : beyond + 1]
    own = slice(offsets[0], offsets[-1])
    actions = Events.of(offsets - own.start, laws.tokens[own], laws.vocabulary, _times(laws)[own], rng)
    actions = replace(actions, log_case=actions.log_case + file.first_case, log_event=actions.log_event + own.start)
    has_ids = laws.cases is not None if file.has_ids is None else file.has_ids
    if not file.case_guesses:
        columns = {**file.columns, **(_id_column(laws, file) if has_ids else {})}
        yield Units(replace(actions, columns=columns), has_ids or len(actions) > 1)
        return
    actions = replace(actions, columns=file.columns)
    yield Units(_with_id(actions, file.case_guesses[0]), True, file.case_guesses[0])
    by_time = np.argsort(actions.time, kind="stable")
    stream = actions.regrouped(by_time, np.array([0, len(by_time)]), np.array([file.first_case]))
    for name in file.case_guesses[1:]:
        values, code = Labels.of(stream.one_event_a_case(), name)
        if not (code == BLANK).any():
            grouped = stream.regrouped(
                np.argsort(code, kind="stable"), offsets_of(np.bincount(code)), np.arange(len(values))
            )
            grouped = grouped.take(np.argsort(grouped.time[grouped.offsets[:-1]], kind="stable"))
            yield Units(_with_id(grouped, name), True, name, values.to_pylist())
    yield Units(stream, False)


def _with_id(actions: Events, name: str) -> Events:
    return replace(actions, columns={**actions.columns, name: actions.columns[name]._replace(is_case_id=True)})


def _id_column(log: Log, file: File) -> dict[str, Column]:
    if log.cases is None or file.id_column is None:
        return {}
    case = np.repeat(np.arange(len(log), dtype=np.int32), log.lengths)
    return {file.id_column: Column(text_array(log.cases), case, True)}


def _times(log: Log) -> Floats:
    return np.full(len(log.tokens), np.nan) if log.times is None else log.times
