"""Real logs that grow by twelve updates, beside the same rows aligned at once.

python -m benchmarks.updates --data FOLDER
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import table_line
from benchmarks.links import EXPORTS, Pair, exported, links_in, real_pairs
from benchmarks.systems import histories
from kinemap import Client
from kinemap.client.runs import result_of
from kinemap.core.alignment import CONFIDENT
from kinemap.v1.alignment_pb2 import AlignResult

UPDATES = 12
FIRST = 0.25  # of the changes since the first action are in the first exports
MONTH = pd.Timedelta(days=30.4)


def grown(pair: Pair, client: Client) -> list[object]:
    """A period is a month, unless twelve of those would pass the end of the logs or hold under half of what is left."""
    tables = pair.statuses, pair.actions
    times = [pd.to_datetime(table["timestamp"], utc=True, format="ISO8601") for table in tables]
    covered = times[0][times[0] >= times[1].min()]
    start, middle, last = covered.quantile([FIRST, (1 + FIRST) / 2, 1])
    is_monthly = middle <= start + UPDATES * MONTH <= last
    ends = [start + MONTH * month for month in range(UPDATES + 1)]
    ends = ends if is_monthly else [*covered.quantile(np.linspace(FIRST, 1, UPDATES + 1)[:-1]), last + 99 * MONTH]

    def exports(first: pd.Timestamp | None, end: pd.Timestamp) -> list[pd.DataFrame]:
        return [table[(own < end) & (first is None or own >= first)] for table, own in zip(tables, times, strict=True)]

    client.align(*exports(None, start), name="grown", force=True)
    before, overturned, misfits = links_in(client.events_frame("grown"), pair), 0, 0
    for first, end in pairwise(ends):
        summary = result_of(client.update("grown", *exports(first - (end - first) / 10, end)), AlignResult).update
        overturned, misfits = overturned + summary.overturned, misfits + summary.misfit
    statuses, actions = whole = exports(None, ends[-1])
    cases, units = set(statuses["case"]), set(actions.get("case", actions["ref"]))
    pair = replace(pair, truth={(case, unit) for case, unit in pair.truth if case in cases and unit in units})
    found = [links_in(client.events_frame(run), pair) for run in (client.align(*whole), "grown")]
    shares = [links["right"].sum() / len(pair.truth) for links in found]
    shares += [links["right"][links["confidence"] >= CONFIDENT].mean() for links in found]
    shares.append(pd.Series(before.index[before["confidence"] >= CONFIDENT].isin(found[1].index)).mean())
    return [
        pair.name,
        "months" if is_monthly else "twelfths",
        *(f"{share:.3f}".replace("nan", "") for share in shares),
        overturned,
        misfits,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", type=int, help="the rows to measure, from 0")
    options, rng = parser.parse_args(), np.random.default_rng(11)
    systems = {name: histories(options.data, name) for name in dict.fromkeys(export.system for export in EXPORTS)}
    pairs = [*(exported(systems[export.system], export, rng) for export in EXPORTS), *real_pairs(options.data)]
    headings = "Merged rightly: at once", "updated", "Confident links right: at once", "updated", "First links kept"
    print(table_line(["Logs", "Periods", *headings, "Overturned", "Misfits"]))
    for number in options.only or range(len(pairs)):
        with tempfile.TemporaryDirectory() as home, Client(home) as client:
            print(table_line(grown(pairs[number], client)), flush=True)


if __name__ == "__main__":
    main()
