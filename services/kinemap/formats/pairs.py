"""What a user already knows: pairs of tokens for a map, and rows of a dictionary for an alignment."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kinemap.core.errors import InvalidInput
from kinemap.core.links import KnownLink
from kinemap.formats.cells import NUMBER, Row, heading
from kinemap.formats.table.rows import below, find_header, position, read_rows
from kinemap.formats.text import check_names, extension, json_objects, listed, read_text, shown

LAW = ("law", "action", "activity", "event")
SOURCE = ("source", "from", "src", "old", "fromstate", "sourcestate")
TARGET = ("target", "to", "tgt", "new", "tostate", "targetstate")
LINK = ("statecase",), ("lawcase",)
KNOWN_COLUMNS = "each row needs a law (the action), and the states that it leads from and to: law, from, to"

# What each word says of a row: True if it holds.
MARKS = {"certain": True, "forbidden": False}
ANSWERS = dict.fromkeys(["yes", "y", "true", "1", "x"], True) | dict.fromkeys(["no", "n", "false", "0"], False)
MARK_COLUMNS = ("forbidden", "certain", "known", "correct", "confirmed")
TICKED_COLUMNS = ("forbidden", "certain")  # elsewhere an x may as well mean "wrong"


@dataclass(frozen=True)
class Known:
    """`law` certainly takes `source` to `target`, or never does. Without a source, it opens a case.

    Without a law, the change is automatic, or never is. Without a target, the law has no rows but its certain ones.
    """

    law: str | None
    source: str | None
    target: str | None
    forbidden: bool
    line: int


def read_pairs(path: Path, name: str) -> list[tuple[str, str]]:
    """Source and target tokens: the columns of those names, or the two cells of each row."""
    header, rows = _table(path, name, (SOURCE, TARGET))
    if not rows:
        raise InvalidInput(f"{name} holds no pairs; give a source and a target on each line")
    columns = [position(header, SOURCE), position(header, TARGET)] if header else [0, 1]
    pairs = []
    for row in rows:
        source, target = map(row.cell, columns)
        surplus = row.cells[len(header) :] if header else [cell for cell in row.cells[2:] if not NUMBER.fullmatch(cell)]
        if surplus or not (source and target):
            raise InvalidInput(f"{name}, line {row.line}: expected a source and a target, not {listed(row.cells)}")
        pairs.append((source, target))
    return pairs


def read_known(path: Path, name: str) -> list[Known | KnownLink]:
    """Rows of law, from and to, or of state_case and law_case. Each is certain unless a further column says otherwise.

    An exported dictionary is accepted. Its unmarked rows are left out if they have no transition or no law, or if it
    has been given a column of marks.
    """
    header, rows = _table(path, name, (LAW, SOURCE, TARGET), LINK)
    if not header and rows and max(len(row.cells) for row in rows) == 2:
        raise InvalidInput(f"{name} has only two columns, so no law column; {KNOWN_COLUMNS}")
    header = header or ["law", "from", "to", "known"]
    columns = [position(header, names) for names in (LAW, SOURCE, TARGET)]
    cases = [position(header, names) for names in LINK]
    marks = _mark_column(header, rows, columns + cases, name)
    blank_is_unjudged = marks is not None and ("confidence" in header or header[marks] not in ("forbidden", "known"))
    known: list[Known | KnownLink] = []
    for row in rows:
        law, source, target = map(row.cell, columns)
        word = heading(row.cell(marks))
        if any(pair := list(map(row.cell, cases))):
            if not all(pair):
                raise InvalidInput(
                    f"{name}, line {row.line}: expected a state_case and a law_case, not {listed(row.cells)}"
                )
            if marks is not None and word:
                known.append(KnownLink(pair[0], pair[1], not _forbids(row, marks, header[marks], name)))
            elif not blank_is_unjudged and "confidence" not in header:
                known.append(KnownLink(pair[0], pair[1], True))
            continue
        if "confidence" in header and not (law and target) and not word:
            continue
        if len(row.cells) > len(header):
            raise InvalidInput(f"{name}, line {row.line}: expected a law, from and to, not {listed(row.cells)}")
        if word == "nowhere" and law:
            known.append(Known(law, None, None, False, row.line))
            known += [Known(law, source or None, target, True, row.line)] if target else []
        elif word == "automatic" and target:
            known.append(Known(None, source or None, target, False, row.line))
        elif "count" in header and law and not (source or target):
            continue
        elif not (target and (law or "confidence" in header)):
            expected = "a law, from and to; or a law and nowhere; or from, to and automatic"
            raise InvalidInput(f"{name}, line {row.line}: expected {expected}, not {listed(row.cells)}")
        elif marks is not None and row.cell(marks):
            forbids = _forbids(row, marks, header[marks], name)
            known.append(Known(law or None, source or None, target, forbids, row.line))
        elif not blank_is_unjudged:
            known.append(Known(law, source or None, target, False, row.line))
    if not known:
        raise InvalidInput(
            f"{name} holds no known rows; give law, from and to, or state_case and law_case, and mark a row certain or"
            " forbidden"
        )
    return known


def _mark_column(header: list[str], rows: list[Row], taken: list[int | None], name: str) -> int | None:
    for column, title in enumerate(header):
        if column in taken or title in ("count", "confidence", "merged") or (title == "remark" and "count" in header):
            continue
        words = {heading(row.cell(column)) for row in rows} - {""}
        if title in MARK_COLUMNS or words & {*MARKS, "nowhere", "automatic"}:
            return column
        if words and words <= ANSWERS.keys() - {"0", "1"}:
            raise InvalidInput(f"{name}: cannot tell what column {shown(title)} says; name it certain or forbidden")
    return None


def _forbids(row: Row, column: int, title: str, name: str) -> bool:
    word = heading(row.cells[column])
    if word in MARKS:
        return not MARKS[word]
    if word == "x" and title not in TICKED_COLUMNS:
        raise InvalidInput(f"{name}, line {row.line}: an x under {shown(title)} could mean yes or no; write which")
    if word in ANSWERS and title in MARK_COLUMNS and title != "known":
        return ANSWERS[word] == (title == "forbidden")
    words = "yes, no, nowhere or automatic" if title in ("correct", "confirmed") else "certain or forbidden"
    raise InvalidInput(f"{name}, line {row.line}: write {words}, not {shown(row.cells[column])}")


def _table(
    path: Path, name: str, required: Sequence[Sequence[str]], other: Sequence[Sequence[str]] = ()
) -> tuple[list[str], list[Row]]:
    """The headings, or none if no row names the required columns, and the rows below them."""
    exact = extension(name) in (".jsonl", ".ndjson")
    rows = _object_rows(path, name) if exact else read_rows(path, name, spaces=True)
    check_names([cell for row in rows for cell in row.cells], name)
    if other and (at := find_header(rows, other)) is not None:
        return list(map(heading, rows[at].cells)), below(rows, at)
    at = find_header(rows, required)
    # `from` and `to` are also words, so below the first row such a header must be wider than all above it.
    if at is not None and (len(required) > 2 or all(len(row.cells) < len(rows[at].cells) for row in rows[:at])):
        return list(map(heading, rows[at].cells)), below(rows, at)
    if len(required) > 2 and (at := find_header(rows, required, least=2)) is not None:
        titles = list(map(heading, rows[at].cells))
        lacking = next(names for names in required if position(titles, names) is None)
        raise InvalidInput(f"{name} has no {lacking[0]} column, only {listed(rows[at].cells)}; {KNOWN_COLUMNS}")
    if exact:
        keys = ", ".join(names[0] for names in required)
        raise InvalidInput(f"{name} needs the keys {keys}; it has {listed(rows[0].cells) or 'none'}")
    return [], rows


def _object_rows(path: Path, name: str) -> list[Row]:
    records = list(json_objects(read_text(path, name), name))
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [Row(line, [_json_cell(record.get(key)) for key in keys]) for line, record in records]
    return [Row(0, keys), *rows]


def _json_cell(value: object) -> str:
    return str(value) if isinstance(value, str | int) else ""
