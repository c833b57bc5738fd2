"""Matches two logs of one level, token against token, as when activities were renamed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.criticism import rates_check, variation, variety_check
from kinemap.alignment.recovery.matching.annealing import (
    CONVERGED,
    EXCLUDED,
    LEAST_BELIEF,
    NEIGHBOURS,
    NOISE_RATE,
    annealed,
    restart_settings,
    schedule,
    slacks,
    voters_of,
)
from kinemap.alignment.recovery.matching.confidence import LEAST_DRIFT, TEMPERING, link_odds, reconciled
from kinemap.alignment.recovery.matching.counts import Counts, Sample, Transitions, positions
from kinemap.alignment.recovery.matching.features import Features
from kinemap.alignment.recovery.matching.fit import GoodnessOfFit, measure
from kinemap.alignment.recovery.matching.likelihood import CountLikelihood
from kinemap.alignment.recovery.matching.pairing import assign, entries, sinkhorn, top_columns
from kinemap.alignment.recovery.matching.propagation import Labels, propagate
from kinemap.alignment.recovery.matching.symmetry import orbits
from kinemap.alignment.recovery.matching.verdict import RENAMED, checks_of, lack_of_power
from kinemap.alignment.recovery.types import number_of, numbers_in
from kinemap.alignment.recovery.verdict import LEAST_LISTED, judge
from kinemap.core.alignment import Verdict
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import distinct
from kinemap.core.log import Log
from kinemap.core.progress import Progress, portion, silent

PROPOSALS = 8  # new candidates for a token in each round
RIVALS = 4  # counterparts of each token that are weighed for its confidence
VOTE_WEIGHT = 2.0  # a token's own counts are less distinctive than a law's


@dataclass(frozen=True, eq=False)
class Renaming:
    """Row i says that token `source[i]` is token `target[i]`. Best first; a token in doubt has several rows."""

    source: Ints
    target: Ints
    confidence: Floats
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class Pairs:
    """Candidates sorted by `left`, with their probabilities; and each left token's partner, or -1."""

    left: Ints
    right: Ints
    belief: Floats
    partner: Ints


def match_renamed(
    source: Log, target: Log, pairs: Sequence[tuple[str, str]] = (), seed: int = 0, progress: Progress = silent
) -> Renaming:
    """Spelling plays no part. `pairs` are (source, target) names known to be the same."""
    for side, log in ("source", source), ("target", target):
        if len(log.tokens) == len(log):
            raise InvalidInput(f"every case of the {side} log has one event; check its case column")
    ours, theirs = (
        log.shuffled(rng) for log, rng in zip((source, target), np.random.default_rng(seed).spawn(2), strict=True)
    )
    known = _numbered(pairs, ours, theirs)
    left, right = (Sample.of(log.tokens, log.unbroken, len(log.vocabulary)) for log in (ours, theirs))
    restarts = []
    for number, (tolerance, grow) in enumerate(restart_settings(len(left.whole), len(known) > 0)):
        part = portion(progress, 1 - 0.5**number, 1 - 0.5 ** (number + 1))
        features = Features.of(left, right, tolerance)
        found = _search(CountLikelihood(left.whole, right.whole, tolerance), features, known, part, grow)
        restarts.append((_fit(left.whole, right.whole, found.partner), found, features))
        if restarts[-1][0].is_close:
            break
    fit, found, features = min(restarts, key=lambda restart: restart[0].loss)
    likelihood = CountLikelihood(left.whole, right.whole, max(fit.drift, LEAST_DRIFT))
    _, twins = orbits(Transitions.of(theirs), known[:, 1], likelihood.drift)
    one, other, sure = _confidence(likelihood, features, found, known, twins)
    is_match = found.partner[one] == other
    settled = float(left.whole.events[one[is_match]] @ sure[is_match] / len(source.tokens))
    paired = np.bincount(found.partner + 1, left.whole.events, len(right.whole) + 1)
    rates = rates_check(variation(paired, np.append(0, right.whole.events)))
    low_power = lack_of_power(fit, float(np.average(twins > 1, weights=right.whole.events)), RENAMED)
    verdict, belief = judge([*checks_of(fit, RENAMED), rates, variety_check(ours)], settled, low_power)
    sure = np.where(np.isin(one, known[:, 0]), is_match, sure * belief)
    rows = np.flatnonzero(is_match | (sure >= LEAST_LISTED))
    rows = rows[np.argsort(-sure[rows], kind="stable")]
    return Renaming(
        numbers_in(source.vocabulary, ours.vocabulary)[one[rows]],
        numbers_in(target.vocabulary, theirs.vocabulary)[other[rows]],
        sure[rows],
        verdict,
    )


def _numbered(pairs: Sequence[tuple[str, str]], source: Log, target: Log) -> Ints:
    ours, theirs = ({name: number for number, name in enumerate(log.vocabulary)} for log in (source, target))
    rows = {(number_of("source token", a, ours), number_of("target token", b, theirs)) for a, b in pairs}
    known = np.array(sorted(rows), np.int64).reshape(-1, 2)
    for side, log in enumerate((source, target)):
        uses = np.bincount(known[:, side], minlength=1)
        if uses.max() > 1:
            raise InvalidInput(
                f"{log.vocabulary[int(uses.argmax())]!r} is in two pairs; give each token one counterpart"
            )
    return known


def _allowed(left: Ints, right: Ints, known: Ints, size: int) -> tuple[Ints, Ints]:
    free = ~np.isin(left, known[:, 0]) & ~np.isin(right, known[:, 1])
    return np.divmod(distinct(left[free] * size + right[free], known[:, 0] * size + known[:, 1]), size)


def _search(likelihood: CountLikelihood, features: Features, known: Ints, progress: Progress, grow: bool) -> Pairs:
    """Anneals as the search for transitions does. A pair's votes come from paired tokens that stand next to both."""
    ours, theirs = likelihood.left, likelihood.right
    shape = len(ours), len(theirs)
    voters = voters_of(ours.bigrams.T.tocsr()), voters_of(ours.bigrams)
    lifts = _log_lift(theirs.bigrams), _log_lift(theirs.bigrams.T.tocsr())
    alone, unused = slacks(likelihood)
    alone[known[:, 0]] = 2 * EXCLUDED
    left, right = known.T if grow else features.neighbours(NEIGHBOURS)
    votes = paired = sparse.csr_array(shape)
    stages = schedule(grow)
    for number, stage in enumerate(stages):
        progress(number / len(stages), "matching tokens")
        proposed = top_columns(votes, PROPOSALS)
        voted = np.nonzero(proposed >= 0)
        left, right = _allowed(np.append(left, voted[1]), np.append(right, proposed[voted]), known, len(theirs))
        score = annealed(
            stage,
            features.similarity(left, right),
            likelihood.of_tokens(left, right),
            VOTE_WEIGHT * entries(votes, left, right),
        )
        belief = sinkhorn(left, right, score, alone, unused)
        kept = belief > LEAST_BELIEF
        left, right, belief = left[kept], right[kept], belief[kept]
        before, paired = paired, sparse.csr_array((belief, (left, right)), shape=shape)
        if number and stage == 1 and np.average(abs(paired - before).sum(axis=1), weights=ours.events) < CONVERGED:
            break
        votes = voters[0] @ paired @ lifts[0] + voters[1] @ paired @ lifts[1]
        votes.sort_indices()
    chosen = assign(left, right, belief)
    partner = np.full(len(ours), -1)
    partner[left[chosen]] = right[chosen]
    return Pairs(left, right, belief, partner)


def _log_lift(bigrams: sparse.csr_array) -> sparse.csr_array:
    """Each bigram's log-likelihood ratio against noise: a softened pointwise mutual information."""
    lift = bigrams.tocoo(copy=True)
    chance = bigrams.sum(axis=1)[lift.row] * bigrams.sum(axis=0)[lift.col] / lift.data.sum()
    lift.data = np.log1p(lift.data / (NOISE_RATE * chance))
    return lift.tocsr()


def _fit(ours: Counts, theirs: Counts, partner: Ints) -> GoodnessOfFit:
    bigrams = ours.bigrams.tocoo()
    paired = np.flatnonzero((partner[bigrams.row] >= 0) & (partner[bigrams.col] >= 0))
    shown = np.zeros(len(bigrams.data))
    shown[paired] = entries(theirs.bigrams, partner[bigrams.row[paired]], partner[bigrams.col[paired]])
    matched = np.flatnonzero(partner >= 0)
    leads, follows = (
        np.bincount(partner[matched], (ours.events - ends)[matched], len(theirs)) / bigrams.data.sum()
        for ends in (ours.last, ours.first)
    )
    chance = float(leads @ ((theirs.bigrams > 0) @ follows))
    return measure(ours, theirs, partner, shown > 0, chance, np.zeros(len(theirs), bool))


def _confidence(
    likelihood: CountLikelihood, features: Features, found: Pairs, known: Ints, twins: Ints
) -> tuple[Ints, Ints, Floats]:
    """Belief propagation over each token's few likeliest counterparts, with its bigrams as the links."""
    ours, theirs = likelihood.left, likelihood.right
    size = len(theirs)
    near, nearby = features.neighbours(RIVALS)
    left, right = _allowed(np.append(found.left, near), np.append(found.right, nearby), known, size)
    score = TEMPERING * likelihood.of_tokens(left, right)
    score[np.isin(left, known[:, 0])] = -EXCLUDED
    searched = np.zeros(len(left))
    searched[positions(left * size + right, found.left * size + found.right)] = found.belief

    # Each token's leading labels, by position in `left`; a link's candidates join those of its two tokens.
    ranking = sparse.csr_array(
        (searched + np.exp(np.minimum(score, 0)) / 100 + 1e-300, (left, np.arange(len(left)))),
        shape=(len(ours), len(left)),
    )
    leading = top_columns(ranking, RIVALS)
    bigrams = ours.bigrams.tocoo()
    tails, heads = np.broadcast_arrays(leading[:, None, bigrams.row], leading[None, :, bigrams.col])
    listed = np.nonzero((tails >= 0) & (heads >= 0))
    link, ends = listed[2], np.stack([tails[listed], heads[listed]])
    shown = entries(theirs.bigrams, right[ends[0]], right[ends[1]])
    link, ends, shown = link[shown > 0], ends[:, shown > 0], shown[shown > 0]
    unseen = likelihood.of_absence(bigrams.data, theirs.bigrams.data, size**2)
    log_odds = link_odds(likelihood.of_counts(bigrams.data[link], shown), unseen[link], size)
    grouped, _ = propagate(Labels(left, score, size), link, ends, log_odds)
    return left, right, reconciled(left, found.partner[left] == right, searched, np.minimum(grouped, 1 / twins[right]))
