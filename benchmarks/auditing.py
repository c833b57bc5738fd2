"""What `check` finds in Hospital Billing: in the logs that were aligned, in a month's export, and with planted faults.

    python -m benchmarks.auditing --data FOLDER [--seed 0]

Exits with 1 if a case of the aligned logs is impossible, or a planted fault is missed.
"""

import argparse
import sys
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from benchmarks.systems import apart, histories
from kinemap.alignment.decoding.automaton import Level
from kinemap.alignment.decoding.check import SLOW, Findings, check_log
from kinemap.alignment.decoding.decoder import Decoder
from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.recovery.recover import recover
from kinemap.core.log import Log

MONTH = datetime(2013, 3, 1, tzinfo=UTC).timestamp(), datetime(2013, 4, 1, tzinfo=UTC).timestamp()
DELAY, DELAYED = 90 * 86_400, ("RELEASE", "CODE OK")


def within(log: Log, begin: float, end: float) -> Log:
    assert log.times is not None
    kept = (begin <= log.times) & (log.times < end)
    offsets = np.unique(np.append(0, np.cumsum(kept))[log.offsets])
    return Log(log.tokens[kept], offsets, log.vocabulary, times=log.times[kept])


def delayed(log: Log) -> Log:
    """The cases that have the step DELAYED, with DELAY more before it."""
    assert log.times is not None
    names = np.array(log.vocabulary)[log.tokens]
    is_late = np.append(False, (names[:-1] == DELAYED[0]) & (names[1:] == DELAYED[1]))
    late = replace(
        log, times=log.times + DELAY * (np.cumsum(is_late) - np.cumsum(is_late)[log.offsets[:-1]].repeat(log.lengths))
    )
    return late.take(np.flatnonzero(np.add.reduceat(is_late, log.offsets[:-1])))


def with_new_pairs(log: Log) -> Log:
    """For each two laws that never follow each other, a real case up to the first, and then the second."""
    seen = {pair for case in log for pair in pairwise(case)}
    leads = {law: case[: i + 1] for case in log for i, law in enumerate(case)}
    return Log.from_sequences([*leads[a], b] for a, b in product(leads, repeat=2) if (a, b) not in seen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cases = histories(options.data, "billing")
    cases = [cases[i] for i in np.random.default_rng(options.seed).permutation(len(cases))]
    fitted, new = apart("", cases[:4000], options.seed), apart("", cases[4000:], options.seed, size=3000)
    machine = recover(fitted.states, fitted.laws, seed=options.seed, joining=None).machine
    decoder = Decoder(machine, fitted.states.vocabulary, fitted.laws.vocabulary)
    precedents = {"state": Precedent.of(fitted.states), "law": Precedent.of(fitted.laws)}

    def checked(name: str, log: Log, level: Level = "law") -> Findings:
        found = check_log(decoder, log, level, precedents[level])
        slow = np.count_nonzero(found.kind == SLOW)
        print(f"| {name} | {found.cases:,} | {found.cut:,} | {found.impossible:,} | {found.surprising:,} | {slow:,} |")
        return found

    print("| Log | Cases | Begun before the log | Impossible | Surprising | Of those, slow |\n" + "|---" * 6 + "|")
    own = checked("The aligned actions", fitted.laws), checked("The aligned statuses", fitted.states, "state")
    checked("Actions of other cases", new.laws)
    checked("One month of those", month := within(new.laws, *MONTH))
    checked("The same without timestamps", replace(month, times=None))
    checked("One month of statuses", within(new.states, *MONTH), "state")
    planted = (
        checked("Planted: `CODE OK` 90 days late", delayed(new.laws)),
        checked("Planted: two actions that never followed each other", with_new_pairs(fitted.laws)),
    )
    return int(any(found.impossible for found in own) or any(len(found.kind) < found.cases for found in planted))


if __name__ == "__main__":
    sys.exit(main())
