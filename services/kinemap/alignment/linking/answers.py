"""The links that the user confirms or rejects, from names to positions."""

from collections.abc import Mapping, Sequence

import numpy as np

from kinemap.alignment.linking.files import File
from kinemap.alignment.linking.logs import Units
from kinemap.alignment.linking.scoring import NO_ANSWERS, Answers, Sides
from kinemap.core.errors import InvalidInput, unknown
from kinemap.core.links import KnownLink
from kinemap.core.log import Log, case_ids


class Answered:
    """For one action log."""

    def __init__(self, known: Sequence[KnownLink], states: Log, laws: Log, file: File) -> None:
        self._known, self._states, self._laws, self._file = known, states, laws, file

    def about(self, sides: Sides, units: Units) -> Answers:
        if not self._known:
            return NO_ANSWERS
        ids = case_ids(self._states)
        cases, numbers = {ids[case]: at for at, case in enumerate(sides.changes.log_case.tolist())}, self.numbers(units)
        if stranger := next((link.state_case for link in self._known if link.state_case not in cases), None):
            raise unknown("state case", stranger, cases)
        own = [link for link in self._known if link.law_case in numbers]
        return Answers(
            np.array([numbers[link.law_case] for link in own], np.int64),
            np.array([cases[link.state_case] for link in own], np.int64),
            np.array([link.is_certain for link in own], bool),
        )

    def numbers(self, units: Units) -> Mapping[str, int]:
        """Each unit's position, under every name that it has."""
        actions, file = units.actions, self._file
        if not units.has_cases:
            rows = actions.log_event if file.rows is None else file.rows[actions.log_event]
            return {f"{file.name}:{row + 1}": unit for unit, row in enumerate(rows.tolist())}
        ids = units.ids or case_ids(self._laws)
        plain = {ids[case]: unit for unit, case in enumerate(actions.log_case.tolist())}
        return {f"{file.name}:{name}": unit for name, unit in plain.items()} | plain


def check_known(
    known: Sequence[KnownLink], names: Sequence[Mapping[str, int]], files: Sequence[File]
) -> list[KnownLink]:
    """Refuses an answer that contradicts another, or that names no unit or several. `names` is by file.

    Gives the answers with FILE:ID for each id, if there are several files.
    """
    qualified = []
    said: dict[tuple[str, str, int], bool] = {}
    for link in known:
        holders = [file.name for file, own in zip(files, names, strict=True) if link.law_case in own]
        if not holders:
            raise unknown("law case", link.law_case, {name: 0 for own in names for name in own})
        if len(holders) > 1:
            raise InvalidInput(f"several logs have a case {link.law_case!r}; write it as {holders[0]}:{link.law_case}")
        unit = next(own[link.law_case] for own in names if link.law_case in own)
        if said.setdefault((link.state_case, holders[0], unit), link.is_certain) != link.is_certain:
            raise InvalidInput(f"{link.state_case!r} with {link.law_case!r} is both certain and forbidden; keep one")
        full = f"{holders[0]}:{link.law_case}"
        qualified.append(link._replace(law_case=full) if len(files) > 1 and any(full in own for own in names) else link)
    return qualified
