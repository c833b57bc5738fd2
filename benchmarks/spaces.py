"""Prints the figures of docs/methods/spaces.md: `python -m benchmarks.spaces --data FOLDER`."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.mapping import spaces
from kinemap.alignment.spaces.maps import procrustes
from kinemap.alignment.spaces.match import SpaceMatch, match_spaces
from kinemap.alignment.spaces.neighbours import nearest
from kinemap.core.arrays import Bools, Floats, unit_rows
from kinemap.core.space import Partition
from kinemap.embedding.settings import TrainSettings
from kinemap.embedding.train import train
from kinemap.formats.pairs import read_pairs
from kinemap.world.generate import generate
from kinemap.world.settings import SimulationSettings, WorldSettings
from kinemap.world.simulate import simulate

SEEDS = range(3)
WORLDS = range(10)
FEW_PAIRS = 15, 250  # the first needs the stochastic search, and the second the refinement
MIGRATION_SEED = 7
CONFIDENCE_EDGES = [0.3, 0.5, 0.7, 0.9]


def marked(match: SpaceMatch, gold: Mapping[str, set[str]]) -> tuple[Bools, Floats]:
    """For each source that has a right answer: whether it got one, and with what confidence."""
    source, target = (match.common.space[side].tokens for side in ("source", "target"))
    rows = [row for row, token in enumerate(match.matches.source) if source[token] in gold]
    right = [target[match.matches.target[row]] in gold[source[match.matches.source[row]]] for row in rows]
    return np.array(right), match.matches.confidence[rows]


def _ranking(right: Bools, confidence: Floats) -> float:
    """The chance that a right row has more confidence than a wrong one."""
    return float(np.mean(confidence[right][:, None] > confidence[~right])) if 0 < right.mean() < 1 else np.nan


def line(label: str, results: Sequence[tuple[SpaceMatch, Mapping[str, set[str]]]]) -> str:
    right, confidence = zip(*(marked(match, gold) for match, gold in results), strict=True)
    precision = [hits.mean() for hits in right]
    evidence = [match.verdict.evidence[0].value for match, _ in results]
    bins = np.digitize(np.concatenate(confidence), CONFIDENCE_EDGES)
    calibration = [f"{np.concatenate(right)[bins == b].mean():.2f} of {(bins == b).sum()}" for b in np.unique(bins)]
    return (
        f"{label}: P@1 {min(precision):.3f} to {max(precision):.3f}; {results[0][0].verdict.evidence[0].name} "
        f"{min(evidence):.2f} to {max(evidence):.2f}; {dict(Counter(match.verdict.level for match, _ in results))}; "
        f"AUC {_ranking(np.concatenate(right), np.concatenate(confidence)):.2f}; "
        f"right, by confidence: {', '.join(calibration)}"
    )


def words(folder: Path) -> Iterator[str]:
    english, italian = spaces(folder)

    every, present = defaultdict(set), defaultdict(set)
    for source, target in read_pairs(folder / "en-it.test.tsv", "en-it.test.tsv"):
        every[source].add(target)
        if target in italian.rows:
            present[source].add(target)
    pairs = read_pairs(folder / "en-it.train.tsv", "en-it.train.tsv")
    usable = [(source, target) for source, target in pairs if source in english.rows and target in italian.rows]
    for label, matches in (
        ("no pairs", [match_spaces(english, italian, seed=seed) for seed in SEEDS]),
        ("pairs", [match_spaces(english, italian, pairs)]),
        *((f"{few} pairs", [match_spaces(english, italian, usable[:: len(usable) // few][:few])]) for few in FEW_PAIRS),
    ):
        yield line(f"words with a translation in the target, {label}", [(match, present) for match in matches])
        yield line(f"all test words, {label}", [(match, every) for match in matches])


def trained(world_seed: int, walk_seed: int, dimensions: int) -> Partition:
    log = simulate(generate(WorldSettings(states=300), world_seed), SimulationSettings(), walk_seed).states
    return train(log, TrainSettings(dimensions=dimensions), walk_seed)


def worlds() -> Iterator[str]:
    for label, shift in ("one world, retrained", 0), ("two worlds", 100):
        sides = [(trained(seed, 1, 32), trained(seed + shift, 2, 48)) for seed in WORLDS]
        yield line(label, [(match_spaces(a, b), {token: {token} for token in a.tokens}) for a, b in sides])


def migrations(folder: Path) -> Iterator[str]:
    """From e5 to MiniLM. The last 1,000 of the 6,000 texts are in neither space, and are searched for among all."""
    order = np.random.default_rng(MIGRATION_SEED).permutation(6000)
    new, old = (np.load(folder / f"summaries.{model}.npy")[order].astype(np.float32) for model in ("e5", "minilm"))

    def found(converted: Floats) -> str:
        own, rivals = np.arange(5000, 6000), unit_rows(old)
        near, wanted = (nearest(queries, rivals, 11)[1] for queries in (converted, rivals[own]))
        overlap = [len(set(a[a != i][:10]) & set(b[b != i][:10])) for i, a, b in zip(own, near, wanted, strict=True)]
        return f"top-1 {np.mean(near[:, 0] == own):.3f}, overlap {np.mean(overlap) / 10:.2f}"

    x, y = new[:200] - new[:200].mean(axis=0), old[:200] - old[:200].mean(axis=0)
    turned = (new[5000:] - new[:200].mean(axis=0)) @ procrustes(x, y) * np.linalg.norm(y) / np.linalg.norm(x)
    yield f"200 pairs, plain Procrustes: {found(turned + old[:200].mean(axis=0))}"
    for label, sources, targets, shared in (
        ("200 pairs alone", np.r_[:200], np.r_[:200], 200),
        ("and 2,400 texts a side with no counterpart", np.r_[:2600], np.r_[:200, 2600:5000], 200),
        ("and 2,400 texts a side, half with one", np.r_[:2600], np.r_[:1400, 2600:3800], 200),
        ("2,500 texts, no pairs", np.r_[:2500], np.random.default_rng(0).permutation(2500), 0),
    ):
        source, target = (
            Partition(list(map(str, sources)), new[sources]),
            Partition(list(map(str, targets)), old[targets]),
        )
        match = match_spaces(source, target, [(str(i), str(i)) for i in range(shared)])
        right, confidence = marked(match, {token: {token} for token in source.tokens})
        yield (
            f"{label}: {found(match.common.maps['source_to_target'](new[5000:]))}; {match.verdict.level}; "
            f"{right[confidence >= 0.9].sum()} of {(confidence >= 0.9).sum()} confident rows are right"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the public data; without it, only generated worlds are measured")
    data = parser.parse_args().data
    for lines in [worlds(), *([words(data / "vectors"), migrations(data / "vectors")] if data else [])]:
        for text in lines:
            print(text, flush=True)


if __name__ == "__main__":
    main()
