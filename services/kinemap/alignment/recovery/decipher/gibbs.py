"""Draws from the posterior around a few fits, by blocked Gibbs sampling: paths given probabilities, and the reverse.

Each row's emissions have a Dirichlet prior. Its mean, which all rows share, and its concentration are learned as in
Teh, Jordan, Beal and Blei (2006), so a system with one law a transition gets a sparse prior and a dense one does
not. A learned share of events is noise, which any row emits alike and which is no evidence for a row.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from kinemap.alignment.recovery.decipher.fitting import MINOR, EmissionModel
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.core.alignment import NO_LAW
from kinemap.core.arrays import Floats, Ints

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
WORK = 700_000_000  # see `EmissionModel.work`
PATH_WORK = 100  # of drawing an event's step in every lane
SWEEPS = 16, 120  # the fewest and the most; the first half is burn-in
# Tempering: early sweeps give each event less weight, so that a chain can cross between near-equal modes.
TEMPERED_SHARE, TEMPERED_WEIGHT = 1 / 3, 0.2
NOISE_PRIOR = 10.0  # the Beta prior on the share of noise has this many clean events for one noisy one
MOST_FIRST_NOISE = 0.1  # the largest share of noise that a chain starts with
SINGLETONS = 0.05  # if a smaller share of cells has one event, the chain has mixed and stops early
KEPT = 8  # draws of each lane
MOST_EVENTS = 300_000  # each case needs a path of its own, so equal cases save nothing here


class Draws(NamedTuple):
    """Counts of events that are not noise. `cell` is law × rows + row, and lists all that any draw has."""

    cell: Ints
    counts: Floats  # cells × draws × lanes
    events: Ints  # by law: how many were read


class _Prior(NamedTuple):
    mean: Floats  # (laws + 1) × 1 × lanes
    concentration: Floats  # by lane


def sample(
    model: EmissionModel, starts: Sequence[tuple[Floats, Floats]], rng: np.random.Generator, *, quick: bool
) -> Draws:
    """Runs one chain in each lane, from the expected counts and the chances of a fit."""
    # The penalty on silent arcs served to choose the mode. Here it would bias counts towards idle actions.
    model, corpus = replace(model, chain=model.chain.unpenalised()), model.corpus
    if corpus.events > MOST_EVENTS:
        corpus = corpus.sampled(MOST_EVENTS / corpus.events, rng)
    sweeps = int(np.clip((not quick) * WORK // (model.work(len(corpus.laws)) + PATH_WORK * corpus.events), *SWEEPS))
    allowed, pseudocounts = model.allowed[..., None], model.pseudocounts[..., None]
    counts = np.stack([count for count, _ in starts], axis=-1) * allowed * (corpus.events / model.corpus.events)
    chances = np.stack([chance for _, chance in starts], axis=-1)
    noise = _first_noise(counts)
    # Leave-one-out counts free the single events that EM has overfitted to one row.
    own = np.maximum(counts - noise * counts.sum(axis=0), 0)
    prior = _Prior(_shares((own >= 1).sum(axis=1, keepdims=True) + 1.0), np.ones(LANES))
    emission = _shares((np.maximum(own - 1, 0) + pseudocounts + prior.mean) * allowed)
    draws: list[Floats] = []
    sweep = 0
    while len(draws) < KEPT:
        clean = emission * (1 - noise.sum(axis=0))
        clean[NO_LAW] = emission[NO_LAW]
        noisy = (clean + noise * (1 - emission[NO_LAW])).astype(np.float32)
        (counts, usage), silent = model.trellis(noisy, chances, len(corpus.laws)).draw(corpus, rng)
        unseen, counts[NO_LAW] = counts[NO_LAW] - silent, silent
        cells = np.nonzero(counts)
        real = np.zeros_like(counts)
        real[cells] = rng.binomial(counts[cells].astype(np.int64), np.minimum(clean[cells] / noisy[cells], 1))
        noise = _draw_noise(counts - real, real[:NO_LAW].sum(axis=(0, 1)), rng)
        sweep += 1
        if sweep == SWEEPS[0] // 2 and np.count_nonzero(real == 1) < SINGLETONS * np.count_nonzero(real):
            sweeps = SWEEPS[0]
        if sweep > sweeps // 2 and not sweep % (sweeps // (2 * KEPT)):
            draws.append(real.reshape(-1, LANES).copy())
        is_tempered = SWEEPS[0] // 2 <= sweep < TEMPERED_SHARE * sweeps
        prior = prior if is_tempered else _draw_prior(prior, real, rng)
        real[NO_LAW] += np.maximum(unseen, 0)
        if is_tempered:
            real *= TEMPERED_WEIGHT
        emission = _shares(_gammas((real + pseudocounts + prior.concentration * prior.mean) * allowed, rng) * allowed)
        chances = model.chain.choices.draw(usage, model.drift, rng)
    cell = np.flatnonzero(np.any([draw.any(axis=1) for draw in draws], axis=0))
    events = np.bincount(corpus.laws, np.repeat(corpus.cases, corpus.lengths), len(corpus.frequency))
    return Draws(cell, np.stack([draw[cell] for draw in draws], axis=1), events)


def _first_noise(counts: Floats) -> Floats:
    """(Laws + 1) × 1 × lanes: each law's initial rate as noise, a trimmed mean over the rows where it is minor."""
    by_row = counts.sum(axis=0)
    minor = counts < MINOR * by_row
    share = (counts * minor).sum(axis=1, keepdims=True) / ((by_row * minor).sum(axis=1, keepdims=True) + 1)
    shown = (np.minimum(counts, 2 * share * by_row) * minor).sum(axis=1, keepdims=True)
    noise: Floats = shown / ((by_row * minor).sum(axis=1, keepdims=True) + 1)
    noise[NO_LAW] = 0
    noise *= np.minimum(1, MOST_FIRST_NOISE / (noise.sum(axis=0) + 1e-9))
    return noise


def _draw_noise(noisy: Floats, real: Floats, rng: np.random.Generator) -> Floats:
    """A Dirichlet draw of each law's rate as noise. The prior's one noisy event is shared evenly between the laws."""
    by_law = _gammas(noisy.sum(axis=1, keepdims=True) + 1 / len(noisy), rng)
    by_law[NO_LAW] = 0
    shares: Floats = by_law / (by_law.sum(axis=0) + rng.standard_gamma(real + NOISE_PRIOR))
    return shares


def _draw_prior(prior: _Prior, counts: Floats, rng: np.random.Generator) -> _Prior:
    """The auxiliary-variable update of Escobar and West (1995), with the Chinese restaurant's expected table counts."""
    law, row, lane = np.nonzero(counts)
    weight = prior.concentration[lane] * prior.mean[law, 0, lane] + 1e-9
    tables = weight * (digamma(weight + counts[law, row, lane]) - digamma(weight))
    by_law = np.bincount(law * LANES + lane, tables, len(counts) * LANES).reshape(-1, 1, LANES)
    by_row = counts.sum(axis=0)
    split = np.where(by_row > 0, rng.beta(prior.concentration, np.maximum(by_row, 1)), 1)
    rate = 1 - np.log(split + 1e-300).sum(axis=0)
    return _Prior(_shares(_gammas(by_law + 1.0, rng)), rng.standard_gamma(1 + by_law.sum(axis=(0, 1))) / rate)


def _gammas(shape: Floats, rng: np.random.Generator) -> Floats:
    return rng.standard_gamma(shape.astype(np.float32), dtype=np.float32) + np.float32(1e-20)


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / (weights.sum(axis=0) + 1e-30)
    return shares
