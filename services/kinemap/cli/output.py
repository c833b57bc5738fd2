"""Printing. Results go to standard output and messages to standard error, and users' text is never markup."""

import json
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, MutableSequence, Sequence
from typing import TYPE_CHECKING, Any

from kinemap.core.enums import enum_word
from kinemap.core.errors import InvalidInput
from kinemap.formats.output import STANDARD_STREAM

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from kinemap.client.destinations import Destination
    from kinemap.v1.common_pb2 import Run, Verdict

GAP = "   "  # between columns
AUTOMATIC = "(automatic)"  # in place of a law


def printable(text: str) -> str:
    """Shows control characters as escapes, so that a token cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers are set to the right, floats with three decimals, and None as a dash."""
    rows = list(rows)
    lines = [list(map(printable, columns)), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(_width, cells)) for cells in zip(*lines, strict=True)]
    numeric = [any(isinstance(row[i], int | float) for row in rows) for i in range(len(columns))]
    whole = sum(widths) + len(GAP) * len(widths) - 1
    if sys.stdout.isatty() and whole > shutil.get_terminal_size().columns:
        _print_folded(lines, numeric)
        return
    for number, line in enumerate(lines):
        print("", GAP.join(map(_padded, line, widths, numeric)), "")
        if not number:
            print(whole * ("─" if (sys.stdout.encoding or "utf").lower().startswith("utf") else "-"))


def _width(text: str) -> int:
    """In a terminal's cells."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if unicodedata.category(c) != "Mn")


def _padded(text: str, width: int, is_right: bool) -> str:
    room = " " * (width - _width(text))
    return room + text if is_right else text + room


def _print_folded(lines: Sequence[Sequence[str]], numeric: Sequence[bool]) -> None:
    """Rich folds well, but is too slow for every table."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style=None)
    for heading, is_right in zip(lines[0], numeric, strict=True):
        table.add_column(Text(heading), justify="right" if is_right else "left", overflow="fold")
    for line in lines[1:]:
        table.add_row(*map(Text, line))
    Console().print(table)


def report(result: Mapping[str, Any], sentence: str, *, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        say(sentence)


def report_run(run: "Run", sentence: str, *, as_json: bool) -> None:
    """The usual ending of a command that started a run."""
    report(summary(run), f"{label(run)}: {sentence}", as_json=as_json)


def destination(out: str, format: str, table: str, as_json: bool) -> "Destination":
    """What --out, --format and --table stand for."""
    from kinemap.client.destinations import Stdout, Table
    from kinemap.client.urls import is_url

    if table and not is_url(out):
        raise InvalidInput("--table needs a database URL as --out, such as sqlite:///desk.db")
    if format and out != STANDARD_STREAM:
        raise InvalidInput("--format is for --out -; a file's extension gives its format")
    if as_json and out == STANDARD_STREAM:
        raise InvalidInput("--out - fills standard output, so leave --json out; --format jsonl gives rows of JSON")
    return Table(out, table) if table else Stdout(format) if out == STANDARD_STREAM else out


def report_file(out: "Destination", *, as_json: bool) -> None:
    """The usual ending of a command that wrote a file or a table."""
    from kinemap.client.destinations import Stdout

    if not isinstance(out, Stdout):
        report({"out": str(out)}, f"Wrote {out}.", as_json=as_json)


def warn_unless_reliable(verdict: "Verdict") -> None:
    if (trust := trust_of(verdict)) not in ("", "reliable"):
        note(f"Warning: the verdict on this run is {trust}. {verdict.reason}")


def label(run: "Run") -> str:
    """What to type to reach this run."""
    return run.name if run.holds_name else run.id


def trust_of(verdict: "Verdict") -> str:
    return enum_word(verdict.DESCRIPTOR.fields_by_name["trust"].enum_type, verdict.trust)


def summary(run: "Run") -> dict[str, Any]:
    """A run's id and name, the fields of its result, and its verdict if it has one."""
    fields = {"id": run.id, "name": run.name, **(plain(run.result) if run.HasField("result") else {})}
    if run.HasField("verdict"):
        verdict = plain(run.verdict)
        fields |= {"verdict": verdict.pop("trust"), **verdict}
    return fields


def plain(message: "Message") -> Any:
    """A message as JSON values. Unlike protobuf's own mapping, counts stay numbers and enums become words."""
    from google.protobuf import any_pb2, descriptor_pool, message_factory, timestamp_pb2

    if isinstance(message, timestamp_pb2.Timestamp):
        return message.ToJsonString()
    if isinstance(message, any_pb2.Any):
        try:
            inner = descriptor_pool.Default().FindMessageTypeByName(message.TypeName())
        except KeyError:  # of a kind of run that a later release added
            return {"@type": message.type_url}
        return plain(message_factory.GetMessageClass(inner).FromString(message.value))
    return {
        field.name: _plain_field(message, field)
        for field in message.DESCRIPTOR.fields
        if field.type != field.TYPE_BYTES
    }


def _plain_field(message: "Message", field: Any) -> Any:
    def one(value: Any) -> Any:
        if field.enum_type:
            return enum_word(field.enum_type, value)
        return plain(value) if hasattr(value, "DESCRIPTOR") else value

    content = getattr(message, field.name)
    if isinstance(content, Mapping):
        return {key: one(content[key]) for key in sorted(content)}
    if isinstance(content, MutableSequence):
        return [one(value) for value in content]
    return None if field.has_presence and not message.HasField(field.name) else one(content)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "-" if value is None else printable(str(value))
