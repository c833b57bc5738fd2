"""What all the segments of an alignment have in common."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Self

from kinemap.core.links import Compared, LinkedLog, Links
from kinemap.core.source import Part
from kinemap.merged.rows import Side


@dataclass(frozen=True)
class Layout:
    """The vocabularies and the comparisons only grow, so a number keeps its meaning."""

    files: Sequence[Part]  # the state log's, and then each action log's, with the cases that linking found in it
    states: Sequence[str]
    laws: Sequence[str]
    logs: Sequence[LinkedLog] = ()
    comparisons: Sequence[Compared] = ()

    @classmethod
    def from_json(cls, files: list[Any], logs: list[Any], comparisons: list[Any], **names: list[str]) -> Self:
        return cls(
            files=[Part(*file) for file in files],
            logs=[LinkedLog(*log) for log in logs],
            comparisons=[Compared(*one) for one in comparisons],
            **names,
        )

    @classmethod
    def of(cls, states: Side, laws: Side, links: Links) -> Self:
        return cls([*states.parts, *laws.parts], states.log.vocabulary, laws.log.vocabulary).linked_by(links)

    @property
    def is_linked(self) -> bool:
        return any(log.basis for log in self.logs)

    @property
    def is_one_table(self) -> bool:
        """The two logs then number their rows alike."""
        return any(log.basis == "rows" for log in self.logs)

    def linked_by(self, links: "Links | Layout") -> Self:
        """With what newer links say of the logs. Older links may remain, so what they rest on does too."""
        comparisons, logs = extended(self.comparisons, links.comparisons), []
        for new, old in zip_longest(links.logs, self.logs):
            places = [comparisons.index(links.comparisons[at]) for at in new.comparisons]
            log = new._replace(comparisons=extended(old.comparisons if old else (), places))
            if old:
                log = log._replace(
                    case_column=new.case_column or old.case_column * new.has_cases,
                    several_units=new.several_units or old.several_units,
                    several_cases=new.several_cases or old.several_cases,
                )
            logs.append(old if old and not new.basis else log)
        files = [self.files[0], *map(_as_linked, self.files[1:], logs)]
        return replace(self, files=files, logs=logs, comparisons=comparisons)


def weight_column(compared: Compared) -> str:
    return f"weight:{json.dumps(compared)}"


def extended(known: Iterable[Any], more: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys([*known, *more]))


def _as_linked(file: Part, log: LinkedLog) -> Part:
    """Linking settles a guessed case column."""
    if not file.case_guesses or not log.basis:
        return file
    case = [log.case_column] if log.has_cases and log.case_column else []
    return file._replace(has_ids=log.has_cases, case_guesses=case, roles={**file.roles, "case": case})
