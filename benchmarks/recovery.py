"""How much of a hidden dictionary the matcher recovers, and whether its confidence means what it says.

    python -m benchmarks.recovery --data FOLDER [--only helpdesk flights] [--states 1000 10000] [--seed 0]

Each public log in FOLDER/logs is split in two by case. One half is the state log. In the other, each transition is
replaced by a law of its own with a random name. Generated worlds have 100 walks a state, and at least 10,000.
"""

import argparse
import time
import tracemalloc
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from kinemap.alignment.recovery.recover import recover
from kinemap.core.alignment import NO_STATE, Dictionary
from kinemap.core.arrays import Floats
from kinemap.core.log import Log
from kinemap.formats.logs.read import read_log
from kinemap.world.generate import generate
from kinemap.world.settings import SimulationSettings, WorldSettings
from kinemap.world.simulate import simulate

Row = tuple[str, tuple[str | None, str]]
Truth = Counter[Row]  # the law log's events, by law and transition

LOGS = {
    "helpdesk": "helpdesk.csv.gz",
    "sepsis": "sepsis.xes.gz",
    "flights": "flights.ngram.gz",
    "wikispeedia": "wikispeedia.ngram.gz",
}
BINS = (0, 0.1, 0.3, 0.6, 0.9, 0.99, 1)


def named(dictionary: Dictionary) -> Iterator[tuple[Row, float]]:
    """The matched rows with their confidence, commonest first."""
    for i in np.argsort(-dictionary.count, kind="stable").tolist():
        source, target = dictionary.source[i], dictionary.target[i]
        if target != NO_STATE:
            transition = None if source == NO_STATE else dictionary.states[source], dictionary.states[target]
            yield (dictionary.named(i)[0] or "", transition), float(dictionary.confidence[i])


def recovered_shares(dictionary: Dictionary, truth: Truth) -> tuple[float, float]:
    """The shares of laws, and of events, whose likeliest transition is the true one. Twins count."""
    best = dict(reversed([row for row, _ in named(dictionary)]))
    hits = [truth[row] for row in best.items()]
    return np.count_nonzero(hits) / len(truth), sum(hits) / truth.total()


def labelled_share(dictionary: Dictionary, truth: Truth) -> float:
    """Changes of state whose law is their transition's likeliest, as a share of the most that any dictionary gets."""
    best = {transition: law for (law, transition), _ in reversed(list(named(dictionary)))}
    most = {transition: count for (_, transition), count in reversed(truth.most_common()) if len(set(transition)) > 1}
    return sum(truth[best.get(transition, ""), transition] for transition in most) / sum(most.values())


def graded(dictionary: Dictionary, truth: Truth) -> Floats:
    """Rows × 2: the confidence, and 1 if the row is true. Automatic rows, which the truth lacks, are left out."""
    grades = [(confidence, truth[row] > 0) for row, confidence in named(dictionary) if row[0]]
    return np.array(grades, float).reshape(-1, 2)


def calibration(grades: Sequence[Floats]) -> str:
    confidence, right = np.concatenate(grades).T
    place = np.digitize(confidence, BINS[1:-1])
    lines = ["| Confidence | Rows | Mean confidence | True |", "|---|---|---|---|"]
    for number, (low, high) in enumerate(pairwise(BINS)):
        if (inside := place == number).any():
            lines.append(
                f"| {low} to {high} | {inside.sum():,} | {confidence[inside].mean():.3f} | {right[inside].mean():.3f} |"
            )
    return "\n".join(lines)


def split(log: Log, rng: np.random.Generator) -> tuple[Log, Log, Truth]:
    cases = [case for case in log.shuffled(rng) if len(case) > 1]
    steps = [list(pairwise(case)) for case in cases[1::2]]
    events = Counter(step for case in steps for step in case)
    alias = {step: f"L{number}" for step, number in zip(events, rng.permutation(len(events)), strict=True)}
    laws = Log.from_sequences([alias[step] for step in case] for case in steps)
    return Log.from_sequences(cases[::2]), laws, Truth({(alias[step], step): count for step, count in events.items()})


def generated(states: int, noise: float, seed: int) -> tuple[Log, Log, Truth]:
    world = generate(WorldSettings(states=states, connected=True), seed)
    how = SimulationSettings(walks=max(100 * states, 10_000), noise=noise)
    other = simulate(world, how, seed + 2)
    return simulate(world, how, seed + 1).states, other.laws, other.truth


def measure(name: str, states: Log, laws: Log, truth: Truth) -> Floats:
    """Prints one row of the table, and returns the graded rows."""
    tracemalloc.start()
    started = time.process_time()
    found = recover(states, laws, "matching")
    seconds, (_, peak) = time.process_time() - started, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    of_laws, of_events = recovered_shares(found.dictionary, truth)
    sizes = f"{len(states.vocabulary):,} | {len(laws.vocabulary):,}"
    quality = f"{of_laws:.3f} | {of_events:.3f} | {found.verdict.level}"
    print(f"| {name} | {sizes} | {quality} | {seconds:.1f} | {peak / 1e6:,.0f} |", flush=True)
    return graded(found.dictionary, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with the public logs under logs/")
    parser.add_argument("--only", nargs="*", choices=LOGS, default=list(LOGS))
    parser.add_argument("--states", nargs="*", type=int, default=[100, 1000, 10_000], help="sizes of generated worlds")
    parser.add_argument("--noise", type=float, default=0.0, help="the share of their law events replaced at random")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    print("| Logs | States | Laws | Laws right | Events right | Verdict | CPU seconds | Peak MB |\n" + "|---" * 8 + "|")
    grades = [measure("generated", *generated(states, options.noise, options.seed)) for states in options.states]
    for name in options.only if options.data else []:
        log, _ = read_log(options.data / "logs" / LOGS[name], LOGS[name])
        grades.append(measure(name, *split(log, np.random.default_rng(options.seed))))
    if grades:
        print("\n" + calibration(grades))


if __name__ == "__main__":
    main()
