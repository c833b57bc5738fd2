"""Matching and the whole `kinemap align`, beside gensim and POT."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import pairs
from benchmarks.harness import KINEMAP, Measured, Row, command, ours, stopwatch
from kinemap import Client
from kinemap.formats.logs.write import write_log

PEER = Path(__file__).with_name("peers") / "gensim_and_pot.py"


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    sizes = {f"{states:,} states": pairs.simulated(scratch, states) for states in (100, 1000)}
    sizes["flights"] = pairs.halves(scratch, data / "logs/flights.ngram.gz")
    whole_command(sizes["100 states"])  # compiles the kernels, as a user's first run does
    script, transport = with_gensim_and_pot(small := sizes.pop("100 states"))
    yield Row("Matching", "100 states", ours(matching, small), "POT Gromov-Wasserstein", transport)
    yield Row("`kinemap align`", "100 states", whole_command(small), "a script of gensim and POT", script)
    for size, pair in sizes.items():  # POT needs many minutes to finish on these
        yield Row("Matching", size, ours(matching, pair))
        yield Row("`kinemap align`", size, whole_command(pair))


def matching(pair: pairs.Pair) -> Measured:
    from kinemap.alignment.recovery.recover import recover

    states, laws = pair.states, pair.laws
    recover(states.take(np.arange(200)), laws.take(np.arange(200)), "matching")  # loads the compiled kernels
    with stopwatch() as seconds:
        found = recover(states, laws)
    return Measured(seconds[0], pair.recovered(pairs.best_guesses(found.dictionary)))


def whole_command(pair: pairs.Pair) -> Measured:
    home = pair.folder / "home"
    measured = command([KINEMAP, "align", *files(pair), "--name", "it", "--force"], {"KINEMAP_HOME": str(home)})
    with Client(home) as client:
        best = {row.law: (row.law, row.source, row.target) for row in reversed(client.dictionary("it"))}
    return replace(measured, quality=pair.recovered(best.values()))


def with_gensim_and_pot(pair: pairs.Pair) -> tuple[Measured, Measured]:
    """The whole script, and its matching alone."""
    whole = command([sys.executable, PEER, *files(pair), out := pair.folder / "peer.json"])
    result = json.loads(out.read_text())
    whole = replace(whole, quality=pair.recovered(map(tuple, result["rows"])))
    return whole, replace(whole, seconds=result["matching_seconds"])


def files(pair: pairs.Pair) -> tuple[Path, Path]:
    states, laws = pair.folder / "states.jsonl", pair.folder / "laws.jsonl"
    if not laws.exists():
        write_log(states, pair.states)
        write_log(laws, pair.laws)
    return states, laws
