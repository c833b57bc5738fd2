"""A help desk's rows with planted links, and exports of their periods."""

import csv
import random
from datetime import UTC, datetime

import pandas as pd

from kinemap.client.runs import result_of
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.world.tickets import WORKFLOW

HOUR, DAY = 3600, 86_400
START = 1_705_017_600
EVER = (-1e9, 1e9)
UNCOMPARED = ["truth", "ref"]


def tickets(count=400, days=60, seed=0, wait=DAY):
    """The rows of a status history and of an audit trail. `at` is the true time, and `truth` the ticket."""
    rng, statuses, actions = random.Random(seed), [], []
    for _ in range(count):
        ticket, record, at = f"T-{rng.randrange(10**9)}", rng.randbytes(5).hex(), rng.uniform(0, days * DAY)
        before, law, state = "", "open", "New"
        while True:
            statuses.append({"case": ticket, "at": at, "status": state, "was": before, "ref": f"s{len(statuses)}"})
            for name, early in [(law, rng.uniform(1, 3)), *[("comment", -rng.uniform(60, 600))] * (rng.random() < 0.2)]:
                actions.append({"case": record, "at": at - early, "action": name, "truth": ticket})
                actions[-1]["ref"] = f"a{len(actions):x}z"
            ways = [way for way in WORKFLOW if way[0] == state]
            if rng.uniform(0, 100) > sum(way[3] for way in ways):
                break
            before, law, state, _ = rng.choices(ways, [way[3] for way in ways])[0]
            at += 700 + rng.expovariate(1 / wait)
    return without(statuses, "was"), actions


def without(rows, *columns):
    return [{name: cell for name, cell in row.items() if name not in columns} for row in rows]


class Exports:
    def __init__(self, folder):
        self.folder, self._written = folder, 0

    def write(self, rows, period=EVER, name="", clock=lambda at: at, form="%Y-%m-%d %H:%M:%S"):
        """The rows of some days, in order of time."""
        self._written += 1
        path = self.folder / (name or f"export{self._written}.csv")
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, ["time", *(name for name in rows[0] if name != "at")], extrasaction="ignore")
            writer.writeheader()
            for row in sorted(rows, key=lambda row: row["at"]):
                if period[0] * DAY <= row["at"] < period[1] * DAY:
                    moment = datetime.fromtimestamp(START + round(clock(row["at"])), UTC)
                    writer.writerow({"time": moment.strftime(form), **row})
        return path

    def of(self, logs, period=EVER):
        return [self.write(rows, period) for rows in logs]


def result(run):
    return result_of(run, AlignResult)


def merged(client, run):
    """Without what depends on the files' names, and in one order."""
    rows = client.events_frame(run).drop(columns="log")
    return rows.sort_values([name for name in rows if name.endswith(":ref")]).reset_index(drop=True)


def rightly_merged(client, run):
    actions = client.events_frame(run).dropna(subset="law:truth")
    return (actions["state_case"] == actions["law:truth"]).mean()


def assert_alike(client, grown, whole, at_least=0.99):
    """The same rows, of which nearly all have the same case and effect."""
    ours, theirs = merged(client, grown), merged(client, whole)
    assert list(ours) == list(theirs)
    for side in (name for name in ours if name.endswith(":ref")):
        own, other = (rows.dropna(subset=side).drop_duplicates(side).set_index(side) for rows in (ours, theirs))
        assert sorted(own.index) == sorted(other.index)
        assert abs(ours[side].count() - theirs[side].count()) <= (1 - at_least) * theirs[side].count()
        told = [
            rows[["state_case", "law", "from", "to"]].astype(object).fillna("").sort_index() for rows in (own, other)
        ]
        assert (told[0] == told[1]).all(axis=1).mean() >= at_least


def assert_counted(client, run):
    """The dictionary and the totals, which an update only adds to, are those of the merged log."""
    rows, events = client.dictionary_frame(run), client.events_frame(run)
    key = ["law", "from", "to"]
    events = events[events["law"].notna() | (events["confidence"].notna() & (events["from"] != events["to"]))]
    rows, events = (own.astype(dict.fromkeys(key, object)).fillna(dict.fromkeys(key, "")) for own in (rows, events))
    rows, groups = rows[rows["count"] > 0].set_index(key).sort_index(), events.groupby(key)
    assert rows["count"].to_dict() == groups.size().to_dict()
    if "lag" in rows:
        pd.testing.assert_series_equal(rows["lag"], groups["lag"].median(), rtol=0.03, atol=1e-3, check_index=False)
    surest = groups["confidence"].max().fillna(0)
    off = rows.assign(surest=surest).query("to != '' and confidence < 1 and abs(confidence - surest) > 0.03")
    assert off.empty, off.to_string()
    links = client.cases_frame(run)
    assert result(run).linked_cases == links["state_case"][links["merged"]].nunique()
    assert result(run).state_cases == client.events_frame(run)["state_case"].nunique()
