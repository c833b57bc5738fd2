"""Several tables as one, with their columns matched by name."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from kinemap.formats.cells import cleaned, heading
from kinemap.formats.table.arrays import text_array
from kinemap.formats.table.batches import SAMPLE_ROWS, Batch, Export, Table, sample_of


def stacked(tables: Sequence[tuple[str, Table]]) -> Table:
    """From names and tables. A column has its title from the first table that has it, and is blank in the others."""
    positions = [{key: at for at, key in enumerate(_keys(table.header))} for _, table in tables]
    firsts: dict[tuple[str, int], tuple[Table, int]] = {}
    for (_, table), own in zip(tables, positions, strict=True):
        firsts |= {key: (table, at) for key, at in own.items() if key not in firsts}
    exports, batches = [], list[Batch]()
    for number, ((name, table), own) in enumerate(zip(tables, positions, strict=True)):
        columns = {column: own[key] for column, key in enumerate(firsts) if key in own}
        exports.append(Export(name, table.unit, columns))
        batches += [_rearranged(batch, columns, len(firsts), number) for batch in table.batches]
    return Table(
        [table.header[at] for table, at in firsts.values()],
        list(islice(_distinct_rows(batches), SAMPLE_ROWS)),
        batches,
        labels=[(table.labels or table.header)[at] for table, at in firsts.values()],
        depths=[table.depths[at] if table.depths else 0 for table, at in firsts.values()],
        omitted=list(dict.fromkeys(title for _, table in tables for title in table.omitted)),
        exports=exports,
    )


def _keys(header: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Letter case and punctuation matter only where they tell two columns apart."""
    headings, seen = Counter(map(heading, header)), Counter[str]()
    for title in header:
        word = heading(title) if headings[heading(title)] == 1 else cleaned(title)
        seen[word] += 1
        yield word, seen[word]


def _rearranged(batch: Batch, columns: Mapping[int, int], width: int, export: int) -> Batch:
    blank = text_array([""] * len(batch.lines)) if len(columns) < width else None
    cells = [batch.columns[columns[column]] if column in columns else blank for column in range(width)]
    return Batch(batch.lines, cells, batch.misfits, export)


def _distinct_rows(batches: Sequence[Batch]) -> Iterator[list[str]]:
    """Without those of an earlier batch, which would spoil the guesses that are made from a sample."""
    seen = set[tuple[str, ...]]()
    for rows in map(sample_of, batches):
        yield from (row for row in rows if tuple(row) not in seen)
        seen.update(map(tuple, rows))
