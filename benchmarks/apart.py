"""Real systems whose two logs share no case: what is recovered, whether its confidence holds, and what review takes.

    python -m benchmarks.apart --data FOLDER [--only systems held-out pairs swapped review] [--seed 0]

`systems` aligns each system with itself, and `held-out` those that only a test for cut logs was tuned on.
`pairs` aligns each with every other, `swapped` gives each one's logs in the wrong order, and `review` answers the
questions about Hospital Billing without timestamps. Exits with 1 if two systems or swapped logs are `reliable`, if one
system is `unrelated` to itself, or if under 80% of pairs are `unrelated`.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np

from benchmarks.recovery import calibration
from benchmarks.systems import HELD_OUT, SYSTEMS, Event, Row, Trial, apart, histories
from kinemap.alignment.recovery.recover import recover
from kinemap.alignment.recovery.review import review
from kinemap.alignment.recovery.types import Recovery, hints_of
from kinemap.core.alignment import CONFIDENT, NO_STATE, Dictionary
from kinemap.core.arrays import Floats

Histories = Mapping[str, Sequence[list[Event]]]

PAIR_CASES = 750
LEAST_UNRELATED = 0.8
QUESTIONS, ROUNDS, RIGHT = 3, 8, 0.98
HEADING = "| Logs | Verdict | Confident rows that are true | Actions in them | On their true row |"
HEADING += "\n" + "|---" * 5 + "|"


def trials(cases: Histories, seed: int) -> Iterator[Trial]:
    for system in SYSTEMS:
        yield apart(system, cases[system], seed)
    yield apart("billing, 100 cases a side", cases["billing"], seed, size=100)
    yield apart("billing", cases["billing"], seed).untimed()
    for action in "RELEASE", "BILLED":
        yield apart(f"billing without {action}", cases["billing"], seed, without=action)


def graded(rows: Dictionary, trial: Trial) -> Floats:
    """Placed rows × 3: the confidence, whether the row is true, and its actions."""
    grades = []
    for i in np.flatnonzero(rows.target != NO_STATE).tolist():
        row = rows.named(i)
        grades.append((rows.confidence[i], row in trial.possible, rows.count[i] * bool(row[0])))
    return np.array(grades, float).reshape(-1, 3)


def systems(cases: Histories, seed: int) -> bool:
    return _table(list(trials(cases, seed)), seed)


def held_out(cases: Histories, seed: int) -> bool:
    return _table([apart(system, cases[system], seed) for system in HELD_OUT], seed)


def _table(own: Sequence[Trial], seed: int) -> bool:
    print(HEADING)
    results = [(_shown(trial, seed), trial) for trial in own]
    print(f"\n{calibration([graded(found.dictionary, trial)[:, :2] for found, trial in results])}\n")
    return all(found.verdict.level != "unrelated" for found, _ in results)


def _shown(trial: Trial, seed: int) -> Recovery:
    """Aligns a system with itself, and prints its row of the table."""
    found = recover(trial.states, trial.laws, seed=seed, joining=None)
    sure, true, events = graded(found.dictionary, trial).T
    right = (sure >= CONFIDENT) & (true > 0)
    rows = f"{right.sum()} of {(sure >= CONFIDENT).sum()} | {events[right].sum() / trial.counts.total():.2f}"
    print(f"| {trial.name} | {found.verdict.level} | {rows} | {_agreement(found, trial):.2f} |", flush=True)
    print(found.verdict.reason, *(f"{item.name} {item.value:.2f}" for item in found.verdict.evidence), file=sys.stderr)
    return found


def _agreement(found: Recovery, trial: Trial) -> float:
    """The share of actions that are counted on their true row."""
    rows = found.dictionary
    return sum(min(count, trial.counts[rows.named(i)]) for i, count in enumerate(rows.count)) / trial.counts.total()


def pairs(cases: Histories, seed: int) -> bool:
    logs = {system: apart(system, its, seed, PAIR_CASES) for system, its in cases.items()}
    levels: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    for first, second in permutations(logs, 2):
        started = time.process_time()
        found = recover(logs[first].states, logs[second].laws, seed=seed, joining=None).verdict
        levels[first in HELD_OUT or second in HELD_OUT][found.level] += 1
        seconds = time.process_time() - started
        print(f"{first} states, {second} actions, {seconds:.0f} s: {found.level}. {found.reason}", flush=True)
    for is_held_out, tally in levels.items():
        print(f"With {'a' if is_held_out else 'no'} held-out system: {dict(tally)}")
    every = levels[False] + levels[True]
    return not every["reliable"] and every["unrelated"] >= LEAST_UNRELATED * every.total()


def swapped(cases: Histories, seed: int) -> bool:
    levels = set()
    for system, its in cases.items():
        trial = apart(system, its, seed, PAIR_CASES)
        found = recover(trial.laws, trial.states, seed=seed, joining=None).verdict
        levels.add(found.level)
        print(f"{system}, swapped: {found.level}. {found.reason}", flush=True)
    return "reliable" not in levels


def answers(cases: Histories, seed: int) -> bool:
    """Marks each candidate truly, and writes `nowhere` once the rows marked yes hold nearly all of a law's events."""
    trial = apart("billing", cases["billing"], seed).untimed()
    known: dict[Row, bool] = {}
    asked = 0
    print("| Questions answered | Marks | Actions on their true row | Verdict |\n|---|---|---|---|")
    for _ in range(ROUNDS):
        hints = hints_of((*row, not holds) for row, holds in known.items())
        found = recover(trial.states, trial.laws, hints=hints, seed=seed, joining=None)
        right = _agreement(found, trial)
        print(f"| {asked} | {len(known)} | {right:.3f} | {found.verdict.level} |", flush=True)
        if right >= RIGHT and found.verdict.level == "reliable":
            break
        for question in review(found.dictionary, QUESTIONS):
            asked += 1
            known |= {candidate[:3]: candidate[:3] in trial.possible for candidate in question.candidates}
            own = {row: count for row, count in trial.counts.items() if row[0] == question.row.law}
            if own and sum(count for row, count in own.items() if known.get(row)) >= RIGHT * sum(own.values()):
                known[question.row.law, None, None] = True
    print()
    return True


def main() -> int:
    sections = {"systems": systems, "held-out": held_out, "pairs": pairs, "swapped": swapped, "review": answers}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--systems", nargs="+", default=[*SYSTEMS, *HELD_OUT], help="for pairs and swapped")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cases = {system: histories(options.data, system) for system in options.systems}
    passed = [sections[name](cases, options.seed) for name in options.only]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
