"""How well real logs are linked, scored on the merged log that the command writes.

python -m benchmarks.links --data FOLDER [--kinemap COMMAND]

With another release's command, it gives that release's figures on the same files. Exits with 1 if logs that share no
case are linked, or swapped logs are `reliable`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import KINEMAP, table_line
from benchmarks.systems import Event, histories
from benchmarks.votes import VOTES
from kinemap.core.alignment import CONFIDENT

CASES = 4000
HOUR, DAY = 3600, 86_400
DRAWS = 12  # of disjoint halves, for each system that runs cases in bulk
BANDS = 0.1, 0.5, 0.9, 0.99, 1.01


@dataclass(frozen=True)
class Pair:
    """Both tables have a `ref` for each row. A unit is a law case or, without those, an action's ref."""

    name: str
    statuses: pd.DataFrame
    actions: pd.DataFrame
    truth: set[tuple[str, str]]  # a state case and a unit
    causes: dict[str, str] = field(default_factory=dict)  # a change's ref, and its action's
    only_causes: bool = False  # the truth has only the actions that changed something


@dataclass(frozen=True)
class Export:
    """One system's log, split in two. The clock, the jitter and the losses are the action log's."""

    name: str
    system: str
    shared: float = 1
    ahead: float = 0
    jitter: float = 0
    lost: float = 0
    tick: float = 0.001


EXPORTS = (
    Export("Hospital Billing", "billing"),
    Export("the same, 5 h off, 20 s of jitter", "billing", ahead=-5 * HOUR, jitter=20),
    Export("the same, 1 h off, jitter, minutes, 60% shared, 5% lost", "billing", 0.6, HOUR, 20, 0.05, 60),
    Export("the same, 10% shared", "billing", 0.1),
    Export("the same, dates only", "billing", tick=DAY),
    Export("BPI 2012", "bpic2012"),
    Export("the same, dates only", "bpic2012", tick=DAY),
    Export("OpenStack", "openstack"),
    Export("Pull requests", "github_prs"),
    Export("the same, 7 h off, half shared", "github_prs", 0.5, 7 * HOUR),
)
REAL = (
    ("ZooKeeper: Jira and commits", "zookeeper", "actions", "truth"),
    ("ZooKeeper: Jira and builds", "zookeeper", "builds", "truth_builds"),
    ("Eclipse PDE: Bugzilla and commits", "pde", "actions", "truth"),
    ("Formula 1: tyres and pit stops", "formula1", "actions", "truth"),
    ("RADICAL: tasks and launch scripts", "radical", "actions", "truth"),
    ("TrainTicket: orders and requests", "trainticket", "actions", "truth"),
)


def real_pairs(data: Path) -> Iterator[Pair]:
    for name, folder, *files in REAL:
        statuses, actions, truth = (
            pd.read_csv(data / "pairs" / folder / f"{file}.csv.gz", dtype=str) for file in ("statuses", *files)
        )
        yield Pair(name, statuses, actions, set(truth.itertuples(index=False)), only_causes=folder == "trainticket")


def exported(cases: Sequence[list[Event]], export: Export, rng: np.random.Generator) -> Pair:
    changes, actions, causes, numbers = [], [], {}, rng.permutation(len(cases))
    for number, case in enumerate(cases[i] for i in rng.permutation(len(cases))[:CASES]):
        is_shared = rng.random() < export.shared
        for event in case:
            ours, theirs = (rng.bytes(6).hex() for _ in range(2))
            if is_change := (is_shared or number % 2) and event.source != event.target:
                changes.append((f"T{number}", event.time, event.target, ours))
            if (is_shared or not number % 2) and event.action and rng.random() >= export.lost:
                time = event.time + export.ahead + rng.normal(0, export.jitter)
                actions.append((f"X{numbers[number]}", time, event.action, theirs))
                causes |= {ours: theirs} if is_change else {}
    statuses, laws = _table(changes, "status", export.tick), _table(actions, "action", export.tick)
    cases_of = set(statuses["case"]), set(laws["case"])
    pairs = ((f"T{number}", f"X{numbers[number]}") for number in range(min(len(cases), CASES)))
    return Pair(
        export.name, statuses, laws, {(a, b) for a, b in pairs if a in cases_of[0] and b in cases_of[1]}, causes
    )


def _table(rows: list[tuple], token: str, tick: float) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["case", "timestamp", token, "ref"]).sort_values(["case", "timestamp"])
    ticks = np.floor(table["timestamp"] / tick + 1e-3).astype("int64")
    return table.assign(timestamp=pd.to_datetime(ticks * round(tick * 1000), unit="ms"))


def without_its_links(pair: Pair) -> Pair:
    """The same people in the same hours, but never on the same case."""
    return replace(pair, actions=pair.actions[~pair.actions["ref"].isin({unit for _, unit in pair.truth})], truth=set())


def dealt(pair: Pair, shared: float, rng: np.random.Generator) -> Pair:
    """Of one-to-one logs. Each case that is not shared stays in one of them."""
    cases, units = np.array(sorted(pair.truth)).T
    side = rng.choice(3, len(cases), p=[(1 - shared) / 2, shared, (1 - shared) / 2])
    statuses = pair.statuses[~pair.statuses["case"].isin(cases[side == 2])]
    actions = pair.actions[~pair.actions["case"].isin(units[side == 0])]
    truth = set(zip(cases[side == 1].tolist(), units[side == 1].tolist(), strict=True))
    return Pair(f"{pair.name}, {shared:.0%} shared" if shared else pair.name, statuses, actions, truth)


def with_clock_ahead(pair: Pair, seconds: int) -> Pair:
    times = pd.to_datetime(pair.actions["timestamp"], format="ISO8601") + pd.Timedelta(seconds=seconds)
    return replace(pair, name=f"{pair.name}, {seconds:,} s off", actions=pair.actions.assign(timestamp=times))


def swapped(pair: Pair) -> Pair:
    """With headers that do not say which log is which."""
    statuses, actions = (
        pair.statuses.rename(columns={"status": "event"}),
        pair.actions.rename(columns={"action": "event"}),
    )
    return Pair(pair.name, actions, statuses, set())


def merged(pair: Pair, kinemap: str) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The merged log, the listed pairs of cases and the verdict."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*arguments: object) -> dict:
            command, variables = [kinemap, *map(str, arguments), "--json"], os.environ | {"KINEMAP_HOME": name}
            return json.loads(subprocess.run(command, env=variables, check=True, capture_output=True).stdout)

        pair.statuses.to_csv(folder / "statuses.csv", index=False)
        pair.actions.to_csv(folder / "actions.csv", index=False)
        verdict = run("align", folder / "statuses.csv", folder / "actions.csv", "--name", "pair")["verdict"]
        for what in "events", "cases":
            run("export", what, "pair", "--out", folder / f"{what}.parquet")
        return pd.read_parquet(folder / "events.parquet"), pd.read_parquet(folder / "cases.parquet"), verdict


def links_in(rows: pd.DataFrame, pair: Pair) -> pd.DataFrame:
    """Each merged pair of a state case and a unit, with its `confidence` and whether it is `right`."""
    rows = rows.dropna(subset=["state_case", "law:ref", *["state:ref"] * pair.only_causes])
    confidence = rows["confidence" if pair.only_causes or "link_confidence" not in rows else "link_confidence"]
    unit = rows["law:case" if "case" in pair.actions else "law:ref"]
    links = confidence.fillna(0).groupby([rows["state_case"], unit]).max().to_frame("confidence")
    return links.assign(right=[link in pair.truth for link in links.index])


def voted(pair: Pair) -> float:
    """The share of units that the better of two pandas joins on times gives their case."""
    unit = pair.actions.get("case", pair.actions["ref"])
    statuses, actions = (
        pd.DataFrame(
            {"case": case, "time": pd.to_datetime(table["timestamp"], utc=True, format="ISO8601").dt.as_unit("ns")}
        )
        for case, table in ((pair.statuses["case"], pair.statuses), (unit, pair.actions))
    )
    found = [{(case, unit) for unit, case in vote(actions, statuses).items()} for vote in VOTES.values()]
    return max(len(links & pair.truth) for links in found) / len(pair.truth)


def claims_in(listed: pd.DataFrame, pair: Pair) -> pd.DataFrame:
    """Every listed pair, the rivals too."""
    units = listed["law_case"]
    if "case" not in pair.actions:
        units = pair.actions["ref"].to_numpy()[units.str.rpartition(":").get(2, units).astype(int) - 1]
    return listed[["confidence"]].assign(
        right=[link in pair.truth for link in zip(listed["state_case"], units, strict=True)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--kinemap", default=KINEMAP)
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    systems = {name: histories(options.data, name) for name in dict.fromkeys(export.system for export in EXPORTS)}
    rng, real = np.random.default_rng(options.seed), list(real_pairs(options.data))
    split = [exported(systems[export.system], export, rng) for export in EXPORTS]
    bulk = [pair for pair in real + split if pair.name.startswith(("Formula 1", "RADICAL", "OpenStack"))]
    own_rng = np.random.default_rng(options.seed)
    batches = [with_clock_ahead(bulk[1], 19_807), *(dealt(pair, 0.3, own_rng) for pair in bulk)]
    for pairs in real, split, batches:
        print(table_line(["Logs", "pandas", "Merged rightly", "And confidently", "Confident links right", "Causes"]))
        claims = []
        for pair in pairs:
            rows, listed, _ = merged(pair, options.kinemap)
            links, causes = links_in(rows, pair), dict(zip(rows["state:ref"], rows["law:ref"], strict=True))
            sure = links[links["confidence"] >= CONFIDENT]
            caused = np.mean([causes.get(change) == action for change, action in pair.causes.items()] or [np.nan])
            shares = (part["right"].sum() / len(pair.truth) for part in (links, sure))
            figures = voted(pair), *shares, sure["right"].mean(), caused
            print(table_line([pair.name, *(f"{figure:.3f}".replace("nan", "") for figure in figures)]), flush=True)
            claims += [] if pair.only_causes or listed.empty else [claims_in(listed, pair)]
        every = pd.concat(claims)
        for band, own in every.groupby(pd.cut(every["confidence"], BANDS, right=False), observed=True):
            claimed, right = own["confidence"].mean(), own["right"].mean()
            print(f"{band}: {len(own):,} pairs claim {claimed:.3f}, and {right:.3f} are right")

    apart = {(export.system, export.tick): replace(export, shared=0) for export in EXPORTS}
    strangers = [
        exported(systems[system], replace(export, name=f"{system}, ticks of {tick} s"), rng)
        for (system, tick), export in apart.items()
    ]
    halves, faults = [dealt(pair, 0, own_rng) for pair in bulk for _ in range(DRAWS)], 0
    for pair in without_its_links(real[0]), without_its_links(real[2]), *strangers, *halves:
        faults += (count := len(links_in(merged(pair, options.kinemap)[0], pair)))
        print(f"{pair.name}, no case shared: {count} links", flush=True)
    for pair in (pair for pair in real + split if "case" in pair.actions):
        faults += (verdict := merged(swapped(pair), options.kinemap)[2]) == "reliable"
        print(f"{pair.name}, swapped: {verdict}", flush=True)
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
