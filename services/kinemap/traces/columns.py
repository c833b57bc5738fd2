"""The columns of the source files, on the rows of a merged log."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import in_use
from kinemap.merged.aligned import LEVELS, AlignedLogs
from kinemap.merged.coding import coded, on_one_vocabulary
from kinemap.merged.reading import Cases
from kinemap.merged.rows import picked
from kinemap.traces.traces import NONE, Column


def read_columns(logs: AlignedLogs, cases: Cases, sources: Mapping[str, Sequence[str]]) -> dict[str, Column]:
    """`sources` has the headings of each name."""
    headings, cells = sorted({heading for some in sources.values() for heading in some}), {}
    for side, level in enumerate(LEVELS):
        own = [heading.partition(":")[2] for heading in headings if heading.startswith(f"{level}:")]
        for name, column in zip(own, logs.cells(side, own).columns if own else (), strict=True):
            texts, codes = coded(column)
            used, codes = in_use(texts.to_pylist(), picked(codes, cases.fields[f"{level}_row"], NONE))
            cells[f"{level}:{name}"] = pa.array(used, texts.type), codes
    return {name: _column(name, {each: cells[each] for each in some}) for name, some in sources.items()}


def _column(name: str, sides: Mapping[str, tuple[pa.Array, Ints]]) -> Column:
    """A name that both logs have means one column if they never disagree, as when they are one table."""
    values, codes = on_one_vocabulary(list(sides.values()))
    first, last = codes[0], codes[-1]
    if ((first != last) & (first != NONE) & (last != NONE)).any():
        raise InvalidInput(f"the two logs differ in their column {name!r}; write state:{name} or law:{name}")
    return Column(np.maximum(first, last), values, is_of_actions=next(iter(sides)).startswith("law:"))
