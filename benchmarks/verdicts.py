"""How often the verdict is `reliable` for two logs of one world, and for logs of two worlds of the same kind.

    python -m benchmarks.verdicts [--pairs 100] [--seed 0] [--kinds KIND...] [--method auto] [--verbose]

Exits with 1 if over 2% of the unrelated pairs, or under 90% of the related ones, are `reliable`.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.recovery import Truth, calibration, graded, labelled_share
from kinemap.alignment.recovery.recover import recover
from kinemap.core.log import Log
from kinemap.world.generate import generate
from kinemap.world.settings import Clock, SimulationSettings, WorldSettings
from kinemap.world.simulate import simulate

KINDS = ("one-to-one", "shared", "exported", "automatic", "cut")
LEVELS = ("reliable", "uncertain", "unrelated")
MOST_FALSE, FEWEST_TRUE = 0.02, 0.9
WRONG = 0.8  # a dictionary that labels less than this share of what the best one could


@dataclass(frozen=True)
class Trial:
    world: WorldSettings
    states: SimulationSettings
    laws: SimulationSettings


def draw(kind: str, rng: np.random.Generator) -> Trial:
    """A world and two ways of recording it. The logs differ in size, and may be noisy or from different periods."""
    if kind == "one-to-one":
        world = WorldSettings(states=int(rng.choice([6, 10, 10, 20, 50, 100])), density=rng.choice([2.1, 2.1, 3]))
        how = SimulationSettings(opening=rng.random() < 0.25)
    else:
        states, laws = ((8, 6), (10, 6), (15, 8), (30, 8))[rng.integers(4 if kind == "shared" else 3)]
        world = WorldSettings(states=states, laws=laws)
        how = SimulationSettings()
    if kind in ("exported", "automatic", "cut"):
        clock = Clock(period_days=rng.choice([7, 30]), cut=True) if kind == "cut" else Clock()
        how = replace(how, opening=True, idle=rng.choice([0.1, 0.3]), changes_only=True, clock=clock)
        how = replace(how, automatic=0.15 * (kind != "exported"))
    world = replace(world, connected=True, weight_spread=rng.choice([0, 0.7]))
    how = replace(
        how, drift=rng.choice([0, 0, 0.2]), rare_states=int(rng.choice([0, 2])), rare_laws=int(rng.choice([0, 2]))
    )
    sizes = rng.choice([1500, 3000, 6000], 2).tolist()
    noise = rng.choice([0, 0, 0.02, 0.05])
    return Trial(world, replace(how, walks=sizes[0]), replace(how, walks=sizes[1], noise=noise, period=1))


def logs_of(trial: Trial, seed: int) -> tuple[Log, Log, Truth, Log]:
    """A state log, a law log of other cases with its truth, and a law log of another world."""
    world, other = generate(trial.world, seed), generate(trial.world, seed + 1)
    related = simulate(world, trial.laws, seed + 2)
    states, unrelated = simulate(world, trial.states, seed + 3).states, simulate(other, trial.laws, seed + 4).laws
    return states, related.laws, related.truth, unrelated


def show(tally: Mapping[tuple[str, str, str], int], kinds: Sequence[str]) -> None:
    print("| Kind | Pair | " + " | ".join(LEVELS) + " |\n|---|---|---|---|---|")
    for kind in kinds:
        for pair in "related", "unrelated":
            print(f"| {kind} | {pair} | " + " | ".join(str(tally[kind, pair, level]) for level in LEVELS) + " |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--method", choices=("auto", "matching", "decipherment"), default="auto")
    parser.add_argument("--verbose", action="store_true", help="describe each pair that gets the wrong verdict")
    options = parser.parse_args()

    tally: Counter[tuple[str, str, str]] = Counter()
    rows, wrong = [], 0
    for number in range(options.pairs):
        kind = options.kinds[number % len(options.kinds)]
        rng = np.random.default_rng([options.seed, number])
        trial = draw(kind, rng)
        states, laws, truth, other = logs_of(trial, int(rng.integers(1 << 30)))
        for pair, log, answer in ("related", laws, truth), ("unrelated", other, Truth()):
            found = recover(states, log, options.method, joining=None)
            tally[kind, pair, found.verdict.level] += 1
            print(number, kind, pair, found.method, found.verdict.level, file=sys.stderr)
            rows.append(graded(found.dictionary, answer))
            share = labelled_share(found.dictionary, answer) if answer else 0
            trusted = found.verdict.level == "reliable"
            wrong += trusted and pair == "related" and share < WRONG
            if options.verbose and (trusted != (pair == "related") or (trusted and share < WRONG)):
                print(
                    f"{number} {kind} {pair}, {found.method}, {share:.2f} right: {found.verdict.reason}\n  {trial}",
                    flush=True,
                )

    show(tally, options.kinds)
    true, false = (sum(tally[kind, pair, "reliable"] for kind in KINDS) for pair in ("related", "unrelated"))
    print(f"\nreliable: {true} of {options.pairs} related pairs, {false} of {options.pairs} unrelated")
    print(f"related and reliable, but under {WRONG:.0%} right: {wrong}\nCPU seconds: {time.process_time():.0f}\n")
    print(calibration(rows))
    return int(false > MOST_FALSE * options.pairs or true < FEWEST_TRUE * options.pairs)


if __name__ == "__main__":
    sys.exit(main())
