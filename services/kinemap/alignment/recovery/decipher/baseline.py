"""An n-gram baseline for the law log, against which a fit's likelihood is measured."""

from dataclasses import dataclass, replace

import numpy as np

from kinemap.alignment.recovery.decipher.corpus import Corpus, corpus_of
from kinemap.alignment.recovery.decipher.fitting import Fit, in_lanes
from kinemap.alignment.recovery.decipher.transitions import LEAST_HAZARD
from kinemap.alignment.recovery.decipher.trellis import Trellis
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log

HISTORY = 3  # laws of context
SMOOTHINGS = 0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 1e9  # Dirichlet smoothing towards the next shorter context
SAMPLE_CASES = 10_000
SAMPLE_EVENTS = 50_000
MOST_ALLOWANCE = 0.2  # of the law log's order; tuned on the design systems of benchmarks.apart
LEAST_ORDER = 0.01  # nats an event; less order than this is none


@dataclass(frozen=True, eq=False)
class Baseline:
    """Leave-one-out log-likelihoods of the laws and the ends of cases."""

    corpus: Corpus
    unordered: float  # from frequencies alone
    markov: float  # from the token before
    ordered: float  # from the best interpolated n-gram model
    allowance: float  # nats an event that a first-order chain cannot gain; see `memory_of`

    @property
    def order(self) -> float:
        """The gain of the n-gram model over the unigram one, in nats an event."""
        return (self.ordered - self.unordered) / self.corpus.events

    def explained(self, found: Fit) -> float:
        """0 for a fit that predicts laws no better than their frequencies, 1 for one as good as the n-gram model.

        The right chain can pass 1, as it remembers further back. Like the n-gram model, the fit is told neither
        times nor the ages of cases, and it pays a nat for each number fitted (Akaike 1974) in place of held-out data.
        """
        chain, corpus = found.model.chain, self.corpus.untimed()
        aged = corpus.cases @ corpus.closes - found.usage[chain.stop].sum()  # the ends that no state accounts for
        steady = np.append(0, np.full(len(chain.hazard) - 1, np.clip(aged / corpus.events, LEAST_HAZARD, 0.99)))
        plain = replace(chain.unpenalised(), hazard=steady)
        likelihood = Trellis(plain, *in_lanes(found.model, [found.as_start()])).likelihood(corpus)[:, 0]
        laws_a_row = (found.counts / (1 + found.counts)).sum(axis=0)
        fitted = np.maximum(laws_a_row - 1, 0).sum() + (1 - chain.choices.prior) @ (found.usage > 1) / 2
        gain = corpus.cases @ likelihood - fitted - self.unordered + self.allowance * corpus.events
        return float(gain / (max(self.order, LEAST_ORDER) * corpus.events))


def memory_of(states: Log, rng: np.random.Generator) -> float:
    """The state log's own n-gram gain over a bigram model, in nats an event. A first-order chain must lose as much."""
    sample = states.take(rng.permutation(len(states))[:SAMPLE_CASES])
    own = baseline_of(corpus_of(sample, np.zeros_like(sample.tokens)).thinned(SAMPLE_EVENTS, rng), 0)
    return max(own.ordered - own.markov, 0) / own.corpus.events


def baseline_of(corpus: Corpus, memory: float) -> Baseline:
    laws = len(corpus.frequency)
    end, begin, unknown = laws, laws + 1, laws + 2
    lengths = corpus.lengths + corpus.closes
    symbols = np.insert(corpus.laws.astype(np.int64), corpus.offsets[1:][corpus.closes], end)
    weight = np.repeat(corpus.cases.astype(np.float64), lengths)
    position = np.arange(len(symbols)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    before_piece = np.repeat(np.where(corpus.position == 0, begin, unknown), lengths)

    context = np.zeros_like(symbols)
    chance = _interpolated(context, symbols, weight, np.full(len(symbols), 1 / (laws + 1)))
    likelihoods = [float(weight @ np.log(chance))]
    for back in range(1, HISTORY + 1):
        earlier = np.where(position >= back, np.roll(symbols, back), before_piece)
        context = np.unique(context * (laws + 3) + earlier, return_inverse=True)[1]
        chance = _interpolated(context, symbols, weight, chance)
        likelihoods.append(float(weight @ np.log(chance)))
    unordered, markov, *_, ordered = likelihoods
    allowance = min(memory, MOST_ALLOWANCE * max(ordered - unordered, 0) / corpus.events)
    return Baseline(corpus, unordered, markov, ordered, allowance)


def gain_from(context: Ints, extra: Ints, symbols: Ints) -> float:
    """The leave-one-out gain in log-likelihood from predicting symbols from `extra` as well as their context."""
    context, symbols = (np.unique(values, return_inverse=True)[1] for values in (context, symbols))
    weight = np.ones(len(symbols))
    plain = _interpolated(context, symbols, weight, np.bincount(symbols)[symbols] / len(symbols))
    fuller = _interpolated(
        np.unique(context * (extra.max() + 1) + extra, return_inverse=True)[1], symbols, weight, plain
    )
    return max(float(np.log(fuller / plain).sum()), 0)


def _interpolated(context: Ints, symbols: Ints, weight: Floats, shorter: Floats) -> Floats:
    """Each event's leave-one-out probability given its context, under the best of SMOOTHINGS."""
    gram = np.unique(context * (symbols.max() + 1) + symbols, return_inverse=True)[1]
    alike, total = np.bincount(gram, weight)[gram] - 1, np.bincount(context, weight)[context] - 1
    options = ((alike + smoothing * shorter) / (total + smoothing) for smoothing in SMOOTHINGS)
    best: Floats = max(options, key=lambda chance: float(weight @ np.log(chance)))
    return best
