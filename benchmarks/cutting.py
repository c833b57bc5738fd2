"""How well cut-off cases are found in windows of real logs, and what `compare` then takes for a difference.

    python -m benchmarks.cutting --data FOLDER

Links are taken as known, so that this measures nothing else.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import table_line
from benchmarks.systems import histories
from kinemap.analysis.comparison import Comparison
from kinemap.analysis.samples import cohorts_of, matched
from kinemap.core.errors import WrongState
from kinemap.core.groups import offsets_of
from kinemap.formats.table.write import TEXT
from kinemap.merged.reading import Cases
from kinemap.traces.cuts import began_earlier, is_cut
from kinemap.traces.reading import traces_of
from kinemap.traces.traces import Traces

SYSTEMS = "billing", "bpic2012", "github_prs", "helpdesk", "sepsis", "servicenow"
FORMS = "new values", "old and new values", "a state on every row"
# Quantiles of a log's times.
WINDOWS = [(0, 1), (0, 0.5), (0.1, 0.6), (0.4, 0.9), (0.2, 0.45), (0.5, 0.75), (0.75, 1)]
WINDOWS += [(0.2, 0.3), (0.45, 0.55), (0.8, 0.9)]


def events(data: Path, system: str) -> pd.DataFrame:
    rows = [(case, *event) for case, history in enumerate(histories(data, system)) for event in history]
    log = pd.DataFrame(rows, columns=["case", "time", "law", "from", "to"]).dropna(subset=["time", "to"])
    log = log.sort_values(["case", "time"], kind="stable").replace({"law": {"": None}})
    log["from"] = log.groupby("case")["to"].shift()
    return log.assign(is_change=log["from"] != log["to"])


def exported(rows: pd.DataFrame, form: str) -> Traces:
    """The merged log of these rows, if the state log has that form."""
    if form == "old and new values":
        rows = rows.dropna(subset="from")
    has_state = rows["is_change"] | (form == "a state on every row")
    shown = has_state.groupby(rows["case"]).cumsum()
    is_known = shown > (0 if form == "old and new values" else has_state)
    (law, laws), (target, states), (case, ids) = (pd.factorize(rows[name]) for name in ("law", "to", "case"))
    states = states.append(pd.Index(rows["from"].dropna().unique()).difference(states))
    fields = {"law": law, "log": np.minimum(law, 0), "time": rows["time"].to_numpy(float), "lag": np.zeros(len(rows))}
    fields |= {"source": states.get_indexer(rows["from"].where(is_known)), "target": np.where(shown > 0, target, -1)}
    fields |= dict.fromkeys(["confidence", "link_confidence"], np.ones(len(rows)))
    cases = Cases(pa.array(ids).cast(TEXT), offsets_of(np.bincount(case)), fields, np.zeros(1, int))
    return traces_of(cases, list(states), list(laws), {})


def counts(log: pd.DataFrame, form: str, window: Sequence[float]) -> Iterator[int]:
    start, end = log["time"].quantile(window)
    rows = log[log["time"].between(start, end)]
    # Old values show the state that a case began in, so nothing is lost until it has left that.
    changes_before = (log["is_change"] & (log["time"] < start)).groupby(log["case"]).sum()
    was_cut = changes_before > (form == "old and new values")
    traces = exported(rows, form)
    truth = was_cut[traces.ids.cast(pa.int64()).to_numpy()].to_numpy()[traces.has_states]
    found = is_cut(began_earlier(traces))[traces.has_states]
    yield from (truth.sum(), (truth & ~found).sum(), (~truth).sum(), (found & ~truth).sum())

    # Half of the window, beside the whole cases that began in its other half.
    is_even = rows["case"] % 2 == 0
    whole = rows[is_even & (changes_before[rows["case"]].to_numpy() == 0)]
    if whole["case"].nunique() < 50 or form == "old and new values":
        yield from (0, 0)
        return
    try:
        cohorts = cohorts_of([exported(whole, form), exported(rows[~is_even], form)])
    except WrongState:  # a refusal counts as a failure too
        yield from (1, 1)
    else:
        yield from (1, bool(Comparison(*matched(*cohorts)).differences()[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    columns = "Log", "Form", "Cut cases", "Missed", "Whole cases", "Taken for cut", "Comparisons", "With a difference"
    print(table_line(columns), table_line(["---"] * len(columns)), sep="\n")
    for system in SYSTEMS:
        log = events(data, system)
        for form in FORMS:
            total = np.sum([list(counts(log, form, window)) for window in WINDOWS], axis=0)
            print(table_line([system, form, *(f"{count:,}" for count in total)]), flush=True)


if __name__ == "__main__":
    main()
