"""EM for P(law | row), from LANES starting points at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.decipher.chain import Chain
from kinemap.alignment.recovery.decipher.choices import RIGID
from kinemap.alignment.recovery.decipher.corpus import Corpus
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.trellis import Trellis
from kinemap.core.arrays import Bools, Floats

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
FLOOR = 1e-3  # the pseudo-count of every law on every row, as EM cannot leave a zero
STEP = 0.6  # the step size of stepwise EM
SHARPNESS = 1.35  # the inverse temperature of a sharpened M step
MOMENTUM = 0.75  # of the over-relaxed M step
SILENT_GUESS = 0.2  # the initial weight of emitting nothing
CELL_WORK = 10  # an M step costs about this many arc steps for each law on each row
STEP_WORK = 100_000  # and the interpreter this many
RESIDUE = 0.02  # of a row's or a law's events: about what unconverged EM leaves on a wrong cell
MINOR = 0.1  # a law with a smaller share of a row is a minor one


@dataclass(frozen=True, eq=False)
class EmissionModel:
    """A chain, its data and the prior on emissions. Emissions and counts are (laws + 1) × rows, with NO_LAW last."""

    chain: Chain
    corpus: Corpus
    allowed: Bools
    pseudocounts: Floats  # from the user's hints
    batch_events: int
    spend: Callable[[float], None]  # is told of all work done, in arcs × events
    drift: float = 0.0

    @property
    def frequency(self) -> Floats:
        """By law, as a column: the unigram distribution."""
        return np.append(self.corpus.frequency, SILENT_GUESS * self.chain.structure.silent)[:, None]

    def trellis(self, emission: Floats, chances: Floats, events: float) -> Trellis:
        """For one pass over so many events."""
        self.spend(self.work(events))
        return Trellis(self.chain, emission, chances)

    def work(self, events: float) -> float:
        """Of one step of EM, in arcs × events, so that a budget does not depend on the processor."""
        return len(self.chain.row) * events + CELL_WORK * self.allowed.size + STEP_WORK


class Start(NamedTuple):
    """One lane's initial parameters."""

    emission: Floats
    chances: Floats
    sharpen: bool = False  # anneal towards sparse rows, which breaks ties in the likelihood


@dataclass(frozen=True, eq=False)
class Fit:
    """One lane's fitted parameters, and their E step."""

    model: EmissionModel
    emission: Floats
    chances: Floats
    counts: Floats  # expected events
    usage: Floats  # expected uses of each choice
    likelihood: Floats  # by piece
    score: float  # log-likelihood + log-prior − the emissions' description length: comparable between structures

    def as_start(self) -> Start:
        return Start(self.emission, self.chances)


def fit(
    model: EmissionModel, starts: Sequence[Start], batches: int, passes: int, rng: np.random.Generator
) -> list[Fit]:
    """Stepwise EM (Liang and Klein 2009) on so many batches, then so many passes of full EM with momentum."""
    emission, chances = in_lanes(model, starts)
    if batches:
        sharpness = np.array([SHARPNESS if start.sharpen else 1 for start in _filled(starts)], np.float32)
        emission, chances = _stepwise(model, emission, chances, sharpness, batches, rng)
    previous = emission
    for remaining in range(passes, 0, -1):
        expected, _ = model.trellis(emission, chances, len(model.corpus.laws)).expect(model.corpus)
        plain, chances = _maximise(model, *expected, model.drift)
        emission = plain
        if 1 < remaining < passes:
            emission = _normalised(plain * np.clip((plain + 1e-12) / (previous + 1e-12), 0.25, 4) ** MOMENTUM)
        previous = plain
    return _scored(model, emission, chances)[: len(starts)]


def in_lanes(model: EmissionModel, starts: Sequence[Start]) -> tuple[Floats, Floats]:
    """The emissions and the chances of up to LANES starts."""
    emission = np.stack([start.emission for start in _filled(starts)], axis=-1).astype(np.float32)
    chances = np.stack([start.chances for start in _filled(starts)], axis=-1)
    return _normalised((emission + np.float32(1e-12)) * model.allowed[..., None]), chances


def _filled(starts: Sequence[Start]) -> list[Start]:
    return [starts[lane % len(starts)] for lane in range(LANES)]


def _stepwise(
    model: EmissionModel, emission: Floats, chances: Floats, sharpness: Floats, batches: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    counts, usage = np.zeros_like(emission), np.zeros_like(chances)
    for number in range(batches):
        batch = model.corpus.batch(model.batch_events, rng)
        expected, _ = model.trellis(emission, chances, len(batch.laws)).expect(batch)
        exact, late = batch is model.corpus, number - 0.8 * batches
        step = 1.0 if exact or not number else STEP / (1 + STEP * max(late, 0))
        gain = step * model.corpus.events / batch.events
        counts = (1 - step) * counts + np.float32(gain) * expected.counts
        usage = (1 - step) * usage + np.float32(gain) * expected.choices
        # Transitions stay fixed at first, or a poor start would drive the states that it cannot explain to zero.
        emission, chances = _maximise(model, counts, usage, model.drift if number > batches / 2 else RIGID)
        if 0.5 * batches <= number < 0.75 * batches:
            emission = _normalised(emission**sharpness)
    return emission, chances


def _maximise(model: EmissionModel, counts: Floats, usage: Floats, drift: float) -> tuple[Floats, Floats]:
    granted = ((model.pseudocounts + FLOOR) * model.allowed).astype(np.float32)
    return _normalised(counts + granted[..., None]), model.chain.choices.estimate(usage, drift)


def _scored(model: EmissionModel, emission: Floats, chances: Floats) -> list[Fit]:
    (counts, usage), likelihood = model.trellis(emission, chances, len(model.corpus.laws)).expect(model.corpus)
    cost = _description_length(counts)
    hinted = (model.pseudocounts > 0) & model.allowed
    peak = _normalised(model.pseudocounts)[hinted]
    prior = model.pseudocounts[hinted] @ np.log((emission[hinted] + 1e-12) / peak[:, None])
    score = model.corpus.cases @ likelihood + model.chain.choices.log_prior(chances, model.drift) + prior - cost
    return [
        Fit(
            model=model,
            emission=emission[..., lane].copy(),
            chances=chances[:, lane],
            counts=counts[..., lane].copy(),
            usage=usage[:, lane],
            likelihood=likelihood[:, lane].astype(np.float32),
            score=float(score[lane]),
        )
        for lane in range(LANES)
    ]


def _description_length(counts: Floats) -> Floats:
    """The description length by lane: log(laws) + ½ log(count) nats for each cell in use.

    A soft threshold makes small residues nearly free, or the score would mostly measure convergence.
    """
    residue = 1 + RESIDUE * np.minimum(counts.sum(axis=0), counts.sum(axis=1, keepdims=True))
    used = counts**2 / (counts**2 + residue**2)
    cost: Floats = (used * (np.log(len(counts) - 1) + np.log1p(counts) / 2)).sum(axis=(0, 1), dtype=np.float64)
    return cost


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / (weights.sum(axis=0) + np.float32(1e-30))
    return shares
