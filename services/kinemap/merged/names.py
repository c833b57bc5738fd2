"""What the units of action logs are called: a case by its id, and an action that has none as FILE:ROW."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kinemap.core.arrays import Ints
from kinemap.core.errors import NotFound
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log, case_ids
from kinemap.merged.rows import Side

SHOWN_CHARACTERS = 100
LAW_PREFIX = "law:"


class Names:
    def __init__(self, laws: Side, links: Links | None) -> None:
        self._laws, self._links = laws, links
        self.ids: Sequence[str] = [*laws.ids, *links.more_ids] if links and links.more_ids else laws.ids

    @cached_property
    def first_action(self) -> Ints:
        """By law case, or UNLINKED for an id that is not in use."""
        laws, first = self._laws.log, np.full(len(self.ids) + 1, UNLINKED)
        case = self._links.action_law_case if self._links else np.repeat(np.arange(len(laws)), laws.lengths)
        first[case[::-1]] = np.arange(len(case))[::-1]
        return first[:-1]

    @cached_property
    def distinct(self) -> Sequence[str]:
        """The ids, as FILE:ID where several files use one."""
        if len((laws := self._laws).parts) == 1:
            return self.ids
        used = (self.first_action != UNLINKED).tolist()
        counts = Counter(name for name, is_used in zip(self.ids, used, strict=True) if is_used)
        parts = laws.part_of(laws.source.event_row[self.first_action]).tolist()
        return [
            f"{laws.parts[part].name}:{name}" if is_used and counts[name] > 1 else name
            for name, part, is_used in zip(self.ids, parts, used, strict=True)
        ]

    def of_actions(self, actions: Ints) -> list[str]:
        rows, parts = self._laws.source.event_row[actions], self._laws.parts
        own = (parts[part] for part in self._laws.part_of(rows).tolist())
        return [f"{part.name}:{row + 1}" for part, row in zip(own, self._laws.numbers_of(rows).tolist(), strict=True)]

    def of_unit(self, law_case: int, action: int) -> str:
        return self.of_actions(np.array([action]))[0] if law_case == UNLINKED else self.distinct[law_case]

    def find(self, name: str) -> int:
        """The first action of the unit with this name, or UNLINKED."""
        for ids in self.distinct, self.ids:
            for case in (case for case, own in enumerate(ids) if own == name and self.first_action[case] != UNLINKED):
                return int(self.first_action[case])
        row = name.rpartition(":")[2]
        if row.isdecimal() and len(row) < 19 and self._links:
            actions = np.flatnonzero(self._laws.numbers_of(self._laws.source.event_row) == np.int64(int(row) - 1))
            for action, own in zip(actions.tolist(), self.of_actions(actions), strict=True):
                if own == name:
                    return int(action)
        return UNLINKED


def find_case(states: Log, names: Names, wanted: str, level: str) -> tuple[int, int]:
    """The state case that an id names, or an action of the unit; the other is UNLINKED. `level` may be empty."""
    state_ids = () if level == "law" else case_ids(states)
    for spelling in wanted, wanted.strip():
        if spelling in state_ids:
            return state_ids.index(spelling), UNLINKED
        if level != "state" and (action := names.find(spelling)) != UNLINKED:
            return UNLINKED, action
    if level != "state" and (action := names.find(re.sub(f"^(?:{LAW_PREFIX})+", "", wanted))) != UNLINKED:
        return UNLINKED, action
    used = np.flatnonzero(names.first_action != UNLINKED)
    examples = [*state_ids[:1], *([names.of_unit(used[0] if len(used) else UNLINKED, 0)] if level != "state" else [])]
    where = f"the {level} log" if level else "either log"
    raise NotFound(
        f"no case {wanted[:SHOWN_CHARACTERS]!r} in {where}; give an id such as {' or '.join(map(repr, examples))}"
    )
