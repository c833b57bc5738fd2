"""Statements and similarities from a user's files."""

from collections.abc import Sequence
from pathlib import Path

from kinemap.core.errors import InvalidInput
from kinemap.core.limits import at_most
from kinemap.formats.cells import NUMBER, Row, heading
from kinemap.formats.table.rows import TITLE_ROWS, below, find_header, position, read_rows
from kinemap.formats.text import check_names, extension, listed, look_alikes, read_text, shown
from kinemap.reasoning import limits
from kinemap.reasoning.language.formula import Atom
from kinemap.reasoning.language.kb import read_kb
from kinemap.reasoning.language.theory import Statement
from kinemap.reasoning.language.tptp import read_tptp

TPTP = (".p", ".ax", ".tptp")
TRIPLES = (".tsv", ".txt", ".csv", ".xlsx")
TRIPLE_HEADINGS = (
    ("head", "subject", "source", "from", "h", "s", "headentity", "entity1", "e1"),
    ("relation", "predicate", "property", "rel", "relationship", "type", "label", "r", "p"),
    ("tail", "object", "target", "to", "t", "o", "tailentity", "entity2", "e2"),
)


def read_statements(path: Path, name: str) -> tuple[list[Statement], list[str]]:
    """The statements of a .kb, TPTP or triples file, and notes on what was left out."""
    if extension(name) in TRIPLES:
        return read_triples(path, name)
    if extension(name) in TPTP:
        problem = read_tptp(read_text(path, name), name)
        goals = [*problem.conjectures, *problem.negated_conjectures]
        return problem.axioms, [f"{name}: only its axioms were read; `kb prove` tries its conjecture"] if goals else []
    if extension(name) == ".kb":
        statements = read_kb(read_text(path, name), name)
        return statements, [] if statements else [f"{name} holds no formula"]
    raise InvalidInput(f"cannot tell what {name} holds; name formulas .kb, TPTP .p, and triples .tsv, .txt or .csv")


def read_triples(path: Path, name: str) -> tuple[list[Statement], list[str]]:
    """Head, relation and tail, in that order unless a header says otherwise."""
    rows = _rows(path, name)
    at_most(f"the number of rows in {name}", len(rows), limits.FACTS + TITLE_ROWS)
    top = rows[:1]
    columns, width, rows = _below_header(rows)
    facts = []
    for line, cells in rows:
        if not max(columns) < len(cells) <= width or not all(cells[column] for column in columns):
            raise InvalidInput(
                f"{name}, line {line}: expected a head, a relation and a tail, but found {listed(cells)}; "
                "head any further columns, and put formulas in a .kb file"
            )
        head, relation, tail = (cells[column] for column in columns)
        facts.append(Statement(Atom(relation, (head, tail)), f"{name}, line {line}"))
    if not facts:
        raise InvalidInput(f"{name} holds no triples; give a head, a relation and a tail on each line")
    notes = [f"it has no header, so each row was read as head, relation, tail: {facts[0].text}"] * (rows[:1] == top)
    for what, places in ("relations", columns[1:2]), ("terms", columns[::2]):
        notes += [f"the {what} {note}" for note in look_alikes({row.cells[at]: None for row in rows for at in places})]
    return facts, [f"{name}: {note}" for note in notes]


def read_similarities(path: Path, name: str) -> list[tuple[str, str, float]]:
    """Rows of two terms and a number from 0 to 1. Rows above the first one that ends in a number are a header."""
    rows = _rows(path, name)
    first = next((i for i, row in enumerate(rows[:TITLE_ROWS]) if len(row.cells) == 3 and _number(row) is not None), 0)
    pairs: dict[tuple[str, str], float] = {}
    for row in rows[first:]:
        value = _number(row)
        if len(row.cells) != 3 or not all(row.cells) or value is None or not 0 <= value <= 1:
            raise InvalidInput(
                f"{name}, line {row.line}: expected two terms and a similarity from 0 to 1, not {listed(row.cells)}"
            )
        one, other = sorted(row.cells[:2])
        if pairs.setdefault((one, other), value) != value:
            raise InvalidInput(
                f"{name}, line {row.line}: {shown(one)} and {shown(other)} have two similarities; keep one"
            )
    if not pairs:
        raise InvalidInput(f"{name} holds no similarities; give two terms and a number from 0 to 1 on each line")
    return [(one, other, value) for (one, other), value in pairs.items()]


def _rows(path: Path, name: str) -> list[Row]:
    rows = read_rows(path, name, spaces=True)
    check_names([cell for row in rows for cell in row.cells], name)
    return [row for row in rows if not (len(row.cells) < 3 and row.cells[0].startswith("#"))]


def _below_header(rows: list[Row]) -> tuple[Sequence[int], int, list[Row]]:
    """The columns of head, relation and tail, the most cells that a row may have, and the rows of facts."""
    if (at := find_header(rows, TRIPLE_HEADINGS, is_data=lambda row: len(row.cells) == 3 and all(row.cells))) is None:
        return range(3), 3, rows
    titles = list(map(heading, rows[at].cells))
    return [position(titles, words) or 0 for words in TRIPLE_HEADINGS], len(titles), below(rows, at)


def _number(row: Row) -> float | None:
    text = row.cells[-1].replace(",", ".")  # at most 1, so a comma can only be a decimal one
    if text.endswith("%") and NUMBER.fullmatch(text[:-1].strip()):
        return float(text[:-1]) / 100
    return float(text) if NUMBER.fullmatch(text) else None
