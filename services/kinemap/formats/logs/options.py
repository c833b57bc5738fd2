"""What a user can say about a log file, and what they are told about it."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kinemap.core.errors import InvalidInput
from kinemap.formats.text import one_of, shown

FORMATS = ("csv", "xlsx", "parquet", "arrow", "xes", "jsonl", "json", "lines")
LEVELS = ("state", "law")
DATE_ORDERS = ("day-first", "month-first", "year-first")
TIME_UNITS = ("seconds", "milliseconds", "excel")
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
NO_COLUMN = "none"
CONVERT = "which is not read; convert it to XES, CSV or OCEL 2.0 JSON"


class Settled(NamedTuple):
    """What a log's earlier exports showed, which a short one may not. Cells that were not kept show nothing."""

    columns: Mapping[str, str]  # as in Reading
    fields: Collection[str]  # of a field history: those whose changes were events
    steps: Collection[tuple[str, str]]  # the activities and lifecycle steps that were events
    has_every_id: bool  # no event took its case from the row above


@dataclass(frozen=True)
class LogOptions:
    """Each field but the last is a flag of `kinemap import log`. What is left empty is decided from the file.

    A column is given by its name, by its number from 1, or as `A+B` for two joined. `case` and `time` may be `none`.
    """

    format: str = ""  # one of FORMATS
    case: str = ""
    event: str = ""
    time: str = ""
    level: str = ""  # one of LEVELS: settles a file that has both a status and an activity column
    time_format: str = ""  # one of DATE_ORDERS or TIME_UNITS, or a strptime format
    separator: str = ""  # one character, or one of SEPARATOR_NAMES
    sheet: str = ""
    gap: float = 0.0  # a pause of more seconds than this starts a new sequence
    encoding: str = ""  # the name of a Python codec
    where: Sequence[str] = ()  # COLUMN=VALUE. A row must have one of the values given for each column
    keep: Sequence[str] = ()  # the columns to store beside the log, or `none`; by default all
    settled: Settled | None = None  # if the file continues a log

    def __post_init__(self) -> None:
        one_of("--format", self.format, FORMATS)
        one_of("--level", self.level, LEVELS)
        if "%" not in self.time_format:
            one_of("--time-format", self.time_format, (*DATE_ORDERS, *TIME_UNITS), " or a format like %d/%m/%Y")
        if len(self.separator_character) > 1 or self.separator in ('"', "\n", "\r", "\0"):
            one_of("--separator", self.separator, tuple(SEPARATOR_NAMES), " or one character other than a quote")
        for condition in self.where:
            if not condition.partition("=")[0].strip() or "=" not in condition:
                raise InvalidInput(f"--where takes COLUMN=VALUE, as in --where Field=Status, not {shown(condition)}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            problem = f"--encoding must be a name such as utf-8, cp1251 or shift_jis, not {shown(self.encoding)}"
            raise InvalidInput(problem) from None
        if not 0 <= self.gap < math.inf:
            raise InvalidInput(f"--gap must be a positive number of seconds, not {self.gap}")

    @property
    def separator_character(self) -> str:
        return "\t" if self.separator == "\\t" else SEPARATOR_NAMES.get(self.separator, self.separator)


@dataclass
class Reading:
    """One reading of a log file. It gathers the report: what was read, what was left out, and what was assumed."""

    name: str
    options: LogOptions  # with what the format's own structure adds
    is_one_of_several: bool = False
    format: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # by role: case, event, time, order, lifecycle, field, old
    skipped: Counter[str] = field(default_factory=Counter)  # a reason completes "12 ...", as in "rows with no case"
    notes: list[str] = field(default_factory=list)

    def skip(self, reason: str, number: int) -> None:
        self.skipped += Counter({reason: number})

    def note(self, text: str) -> None:
        self.notes.append(text)
