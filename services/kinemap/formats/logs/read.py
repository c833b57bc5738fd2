"""Reading a log in any of the formats that people keep them in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.formats.logs import sequences
from kinemap.formats.logs.bulk import regular_csv_events
from kinemap.formats.logs.cases import log_of
from kinemap.formats.logs.columns import level_of
from kinemap.formats.logs.events import Events, Findings
from kinemap.formats.logs.objects import json_records, record_events, xes_records
from kinemap.formats.logs.options import LogOptions, LogReport, Skipped
from kinemap.formats.logs.table import csv_events, sheet_events, text_head
from kinemap.formats.records import json_lines, parse_json
from kinemap.formats.text import check_names, extension, first_bytes, read_text, shown, unpacked
from kinemap.formats.workbook import is_workbook

BULK_BYTES = 2 << 20  # a smaller file is read row by row in a moment
LOOK_ALIKE_VOCABULARY = 1000  # among more tokens than this, some differ only in letter case on purpose
DEFAULTS = LogOptions()
PARQUET_MAGIC = b"PAR1"
XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|log[\s>])")
JSON_START = re.compile(r'\s*(?:\[\s*["\[\]{]|\{\s*")')
EXTENSIONS = {".csv": "csv", ".tsv": "csv", ".xes": "xes", ".xml": "xes", ".parquet": "parquet"}
EXTENSIONS |= {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}


def read_log(path: Path, name: str, options: LogOptions = DEFAULTS) -> tuple[Log, LogReport]:
    """`name` is what the user calls the file: it hints at the format, and every refusal starts with it."""
    findings = Findings()
    with unpacked(path, name) as plain:
        file_format, content = _read(plain, name, options, findings)
    if isinstance(content, Events):
        log = log_of(content, name, options, findings)
        _note_other_level(options, findings)
    elif options.gap:
        raise InvalidInput(f"{name} holds whole sequences without times, so --gap cannot cut it; leave --gap out")
    else:
        log = content
        if options.case or options.event or options.time:
            findings.notes.append("the file has no columns, so --case, --event and --time were not used")
    limits.at_most(f"the number of distinct tokens in {name}", len(log.vocabulary), limits.VOCABULARY)
    check_names(log.vocabulary, name)
    check_names(log.cases or (), name)
    _note_look_alikes(log.vocabulary, findings)
    counts = len(log), len(log.tokens), len(log.vocabulary)
    skipped = [Skipped(reason, count) for reason, count in findings.skipped.items()]
    return log, LogReport(file_format, findings.columns, *counts, skipped, findings.notes)


def _note_other_level(options: LogOptions, findings: Findings) -> None:
    title = findings.columns["event"]
    if options.level and not options.event and level_of(title) not in ("", options.level):
        findings.notes.append(
            f"column {shown(title)} was read as {options.level}s, but sounds like {level_of(title)}s;"
            " `align` takes the states first, then the laws"
        )


def _note_look_alikes(vocabulary: Sequence[str], findings: Findings) -> None:
    spellings: dict[str, str] = {}
    for token in vocabulary if len(vocabulary) <= LOOK_ALIKE_VOCABULARY else ():
        other = spellings.setdefault(unicodedata.normalize("NFKC", token).casefold().strip().rstrip("."), token)
        if other != token:
            findings.notes.append(f"{shown(other)} and {shown(token)} look alike, and were kept apart")
            return


def _read(path: Path, name: str, options: LogOptions, findings: Findings) -> tuple[str, Events | Log]:
    file_format = options.format or _format_by_content(first_bytes(path, 256)) or EXTENSIONS.get(extension(name), "")
    match file_format:
        case "xlsx":
            return file_format, sheet_events(path, name, options, findings)
        case "xes":
            return file_format, record_events(xes_records(path, name, findings), name, options, findings)
        case "parquet":
            from kinemap.formats.logs.parquet import parquet_events

            return file_format, parquet_events(path, name, options, findings)
        case "csv" if path.stat().st_size >= BULK_BYTES:
            if events := regular_csv_events(path, name, options, findings):
                return file_format, events
    return _read_text(read_text(path, name), file_format, name, options, findings)


def _format_by_content(start: bytes) -> str:
    if is_workbook(start):
        return "xlsx"
    return "parquet" if start.startswith(PARQUET_MAGIC) else "xes" if XML_START.match(start) else ""


def _read_text(
    text: str, file_format: str, name: str, options: LogOptions, findings: Findings
) -> tuple[str, Events | Log]:
    if file_format in ("json", "jsonl") or (not file_format and JSON_START.match(text)):
        if _is_json_lines(text, file_format):
            return "jsonl", _json_lines(text, name, options, findings)
        return "json", _json_document(parse_json(text, name), name, options, findings)
    if file_format == "csv" or (not file_format and _has_header(text, options)):
        return "csv", csv_events(text, name, options, findings)
    text = sequences.without_comments(text, findings)
    separator = options.separator_character or sequences.line_separator(text)
    if not file_format:
        sequences.refuse_table(text, separator, name)
    return "lines", sequences.line_log(text, separator, name, findings)


def _has_header(text: str, options: LogOptions) -> bool:
    if options.case or options.event or options.time or options.gap:
        return True
    head, _ = text_head(text, options)
    if not head.sample:
        return head.roles > 1 and not head.titles
    # Sequences can hold words such as `start` and `action` too, but they repeat them, and they differ in length.
    words = set(head.header) - {""}
    widths = Counter(len(row) for row in head.sample if words.isdisjoint(row))
    return head.roles > 1 and 2 * max(widths.values(), default=0) >= len(head.sample)


def _is_json_lines(text: str, file_format: str) -> bool:
    """Each of the two extensions is often given to the other format."""
    if re.match(r"\s*\[\s*[\[{]", text):
        return False
    return file_format == "jsonl" or bool(re.match(r"\s*(?:\[|\{[^\n]*\}[ \t]*\n\s*\{)", text)) or not text.strip()


def _json_lines(text: str, name: str, options: LogOptions, findings: Findings) -> Events | Log:
    if re.match(r"\s*\{", text):
        return record_events(json_records(json_lines(text, name), name), name, options, findings)
    return sequences.json_lines_log(text, name, findings)


def _json_document(document: Any, name: str, options: LogOptions, findings: Findings) -> Events | Log:
    if isinstance(document, dict):
        arrays = [value for value in document.values() if isinstance(value, list)]
        document = arrays[0] if len(arrays) == 1 else None  # as in {"events": [...], "count": 2}
    if not isinstance(document, list):
        raise InvalidInput(f"{name}: expected one array of sequences or of events, or an object that holds one")
    if document and isinstance(document[0], dict):
        return record_events(json_records(enumerate(document, 1), name, "item"), name, options, findings, "item")
    sequences.check_arrays(document, f"{name}, item", 1)
    return sequences.array_log([document], name, findings)
