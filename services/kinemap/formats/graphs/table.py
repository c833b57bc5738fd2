"""Edge lists: one edge a row, with or without a header."""

from collections.abc import Sequence
from pathlib import Path

from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted
from kinemap.formats.cells import Row, heading
from kinemap.formats.graphs.edges import Drawing, Edge, number_in
from kinemap.formats.graphs.options import NOTHING, USUAL_NAMES, GraphOptions
from kinemap.formats.table.rows import TITLE_ROWS, below, find_header, position, read_rows, stands_out
from kinemap.formats.text import listed, shown

ROLES = "source", "target", "law", "weight"
COMMENT_MARKS = "#", "%"  # SNAP's and KONECT's


def read_edge_list(path: Path, name: str, options: GraphOptions) -> Drawing:
    every_row = read_rows(path, name, spaces=True)
    rows = [row for row in every_row if not _is_comment(row)]
    comments = len(every_row) - len(rows)
    notes = [f"{counted(comments, 'comment line was', 'comment lines were')} skipped."] if comments else []
    header: list[str] = []
    if (at := _header_position(rows, options)) is not None:
        header, rows = rows[at].cells, below(rows, at)
        notes += [f"{counted(at, 'line was', 'lines were')} skipped above the header."] if at else []
    elif len(rows) > 1 and not set(rows[0].cells) & {cell for row in rows[1:] for cell in row.cells}:
        notes.append(f"Line {rows[0].line} was read as an edge. If it is a header, name --source and --target.")
    if not rows:
        return Drawing([])
    columns = _columns(rows, header, name, options)
    labels = {role: shown(header[i]) if i < len(header) else f"column {i + 1}" for role, i in columns.items()}
    notes.insert(0, f"Read as an edge list: {', '.join(f'{role} from {label}' for role, label in labels.items())}.")
    return Drawing([_edge(row, columns, name) for row in rows], notes=notes)


def _is_comment(row: Row) -> bool:
    """`#12` is a name, and `# 12 nodes` is not."""
    first = row.cells[0]
    return first.startswith(COMMENT_MARKS) and (len(row.cells) == 1 or not first[1:2].isalnum())


def _header_position(rows: Sequence[Row], options: GraphOptions) -> int | None:
    named = [[heading(given)] for given in _given(options).values() if given != NOTHING and not given.isdecimal()]
    for roles in [USUAL_NAMES["source"], USUAL_NAMES["target"]], named:
        if roles and (at := find_header(rows, roles)) is not None:
            return at
    # Words above a column of numbers are a header too, unless the first two are states of other edges.
    words = len(rows) > 2 and all(number_in(cell) is None for cell in rows[0].cells)
    words = words and not {*rows[0].cells[:2]} <= {cell for row in below(rows, 0) for cell in row.cells[:2]}
    return 0 if words and stands_out(rows[:TITLE_ROWS], lambda cell: number_in(cell) is not None) else None


def _given(options: GraphOptions) -> dict[str, str]:
    return {role: given for role in ROLES if (given := getattr(options, role))}


def _columns(rows: Sequence[Row], header: Sequence[str], name: str, options: GraphOptions) -> dict[str, int]:
    """Each role's column: as given, else by its usual name, else by its place."""
    width = max(len(header), *(len(row.cells) for row in rows))
    headings = [heading(cell) for cell in header]
    given = _given(options)
    seen = f"its columns are {listed(header)}" if header else f"line {rows[0].line} holds {listed(rows[0].cells)}"
    columns = {}
    for role, column in given.items():
        if heading(column) in headings:
            columns[role] = header.index(column) if column in header else headings.index(heading(column))
        elif column.isdecimal() and len(column) < 10 and 1 <= int(column) <= width:
            columns[role] = int(column) - 1
        elif column != NOTHING or role in ("source", "target"):
            raise InvalidInput(f"{name} has no column {shown(column)} for --{role}; {seen}")
    for role in ROLES:
        usual = position(headings, USUAL_NAMES[role])
        if role not in given and usual is not None and usual not in columns.values():
            columns[role] = usual
    if not {"source", "target"} <= columns.keys():
        by_place = _by_place(rows, width)
        columns = {role: i for role, i in by_place.items() if role not in given and i not in columns.values()} | columns
    if not {"source", "target"} <= columns.keys():
        raise InvalidInput(f"cannot tell which columns of {name} hold the states: {seen}; give --source and --target")
    if len(set(columns.values())) < len(columns):
        raise InvalidInput(f"{name}: --source, --target, --law and --weight must be different columns; {seen}")
    return {role: columns[role] for role in ROLES if role in columns}


def _by_place(rows: Sequence[Row], width: int) -> dict[str, int]:
    """Two states, then at most one column of names for laws and one of numbers for weights. Empty if there are more."""
    columns = {"source": 0, "target": 1}
    for i in range(2, width):
        numeric = [number_in(row.cells[i].replace(",", "")) is not None for row in rows if i < len(row.cells)]
        role = "weight" if 2 * sum(numeric) > len(numeric) else "law"
        if role in columns:
            return {}
        columns[role] = i
    return columns


def _edge(row: Row, columns: dict[str, int], name: str) -> Edge:
    source, target, law, weight = (row.cell(columns.get(role)) for role in ROLES)
    if not source or not target:
        raise InvalidInput(f"{name}, line {row.line}: an edge needs two states, but the row holds {listed(row.cells)}")
    return Edge(source, target, law, weight, row.line)
