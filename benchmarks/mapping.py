"""`map` without pairs, English to Italian, beside POT on the 2,000 most frequent words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import KINEMAP, Measured, Row, command, peer, stopwatch
from kinemap import Client
from kinemap.core.arrays import unit_rows
from kinemap.core.space import Partition
from kinemap.formats.pairs import read_pairs
from kinemap.formats.vectors.read import read_vectors

TOP = 2000
ROUNDS = 100


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    folder, home = data / "vectors", scratch / "map-home"
    arguments = [KINEMAP, "map", folder / "en.vec.gz", folder / "it.vec.gz", "--name", "it"]
    own = command(arguments, {"KINEMAP_HOME": str(home)})
    with Client(home) as client:
        first = {match.source: match.target for match in reversed(client.matches("it"))}
    own = replace(own, quality=precision(folder, first))
    yield Row("`kinemap map`, no pairs", "English to Italian", own, "POT Gromov-Wasserstein", peer(with_pot, folder), 1)


def with_pot(folder: Path) -> Measured:
    """The entropic coupling of Alvarez-Melis and Jaakkola, then a rotation that carries it to every word."""
    import ot

    english, italian = spaces(folder)
    with stopwatch() as seconds:
        x, y = (unit_rows(unit_rows(s.vectors) - unit_rows(s.vectors).mean(axis=0)) for s in (english, italian))
        costs = [(1 - rows[:TOP] @ rows[:TOP].T).astype(np.float64) for rows in (x, y)]
        costs = [cost / cost.mean() for cost in costs]
        plan = ot.gromov.entropic_gromov_wasserstein(*costs, epsilon=5e-4, max_iter=ROUNDS, tol=1e-7, symmetric=True)
        left, _, right = np.linalg.svd(x[:TOP].T @ plan @ y[:TOP])
        best = ((x @ (left @ right).astype(np.float32)) @ y.T).argmax(axis=1)
    first = {word: italian.tokens[row] for word, row in zip(english.tokens, best, strict=True)}
    return Measured(seconds[0], precision(folder, first))


def spaces(folder: Path) -> list[Partition]:
    return [read_vectors(folder / name, name)[0]["token"] for name in ("en.vec.gz", "it.vec.gz")]


def precision(folder: Path, first: Mapping[str, str]) -> str:
    english, italian = spaces(folder)
    gold = defaultdict(set)
    for source, target in read_pairs(folder / "en-it.test.tsv", "en-it.test.tsv"):
        if source in english.rows and target in italian.rows:
            gold[source].add(target)
    return f"P@1 {np.mean([first.get(word) in targets for word, targets in gold.items()]):.3f}"
