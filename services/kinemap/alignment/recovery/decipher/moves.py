"""Starting points for EM: random ones, and perturbations of a fit that can leave a local optimum."""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.recovery.decipher.chain import Chain
from kinemap.alignment.recovery.decipher.fitting import EmissionModel, Fit, Start
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.symmetry import exchange, exchanged
from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
BLUR = 0.03  # smoothing: the mass that a move leaves on other laws, as EM cannot leave a zero
PRUNED_SHARES = 0.0, 0.1, 0.3, 0.6, 1.0  # of a row's commonest law
DOUBTFUL_SHARES = 0.05, 0.6  # of the same; laws in this range are also pruned a few at a time
SINGLE_PRUNINGS = LANES - len(PRUNED_SHARES)
MOVED_SILENCES = 8
LARGEST_PATCH = 12  # states


def random_start(model: EmissionModel, rng: np.random.Generator) -> Start:
    """Nearly flat emissions. Half of the time, rows into one state start alike, as real actions often are."""
    chain, laws = model.chain, len(model.allowed)
    spread = rng.choice([0.1, 0.3, 1.0])
    noise = rng.normal(0, spread, model.allowed.shape)
    if chain.structure.idle and rng.random() < 0.5:
        noise = np.where(chain.source == chain.target, noise, rng.normal(0, 1, (laws, chain.states))[:, chain.target])
    emission = model.frequency * np.exp(noise)
    emission = emission / emission.sum(axis=0) + model.pseudocounts * rng.choice([0.1, 1.0])
    return Start(emission / emission.sum(axis=0), chain.choices.prior, sharpen=rng.random() < 0.5)


def blended(model: EmissionModel, fits: Sequence[Fit], rng: np.random.Generator) -> Start:
    """Parameter averaging: EM keeps what a few fits share, and refits the rest. Flat if there are none."""
    flat = model.frequency * rng.lognormal(0, 0.1, model.allowed.shape)
    if fits:
        chosen: list[int] = rng.permutation(len(fits)).tolist()[: int(rng.choice([2, 3, 5, 8]))]
        flat = BLUR * flat + (1 - BLUR) * np.mean([fits[i].emission for i in chosen], axis=0)
    return Start(flat, model.chain.choices.prior)


def perturbed(best: Fit, others: Sequence[Fit], rng: np.random.Generator) -> Start:
    """One random perturbation, most often at the states whose counts have the largest residuals."""
    model, chain = best.model, best.model.chain
    flat, other = random_start(model, rng).emission, others[int(rng.integers(len(others)))].emission
    weights = _state_weights(best)
    state = int(rng.choice(chain.states, p=weights))
    moves = ["reseed", "graft", "average", "exchange", "shift" if chain.structure.idle else "exchange"]
    move = rng.choice(moves + ["silence"] * chain.structure.silent)
    if move == "reseed":
        emission = np.where(_patch(chain, state, weights, rng), flat, best.emission)
    elif move == "graft":
        emission = np.where(_patch(chain, state, weights, rng), other, best.emission)
    elif move == "average":
        emission = (best.emission + other) / 2
    elif move == "exchange":
        partner = int(rng.choice(chain.states, p=weights))
        emission = exchanged(best.emission, exchange(chain, state, partner, depth=int(rng.integers(3))))
    elif move == "silence":
        weight = np.sqrt(chain.transitions.count)
        row = int(rng.choice(len(weight), p=weight / weight.sum()))
        emission = silenced(chain, best.emission, flat, row, earlier=rng.random() < 0.5)
    else:
        emission = shifted(best, state, earlier=rng.random() < 0.5)
    return Start((1 - BLUR) * emission + BLUR * flat, chain.choices.prior, sharpen=rng.random() < 0.5)


def prunings(best: Fit) -> list[Start]:
    """Backward elimination: lowers minor laws to their background, all or a few. EM restores those it needs.

    The first start lowers none.
    """
    emission, low = best.emission, lowered(best.emission)
    share = emission / (emission.max(axis=0) + 1e-30)
    masks = [share < bound for bound in PRUNED_SHARES]
    minor = (share > DOUBTFUL_SHARES[0]) & (share < DOUBTFUL_SHARES[1]) & (best.counts > 1)
    turn = np.cumsum(minor).reshape(minor.shape) % SINGLE_PRUNINGS
    masks += [minor & (turn == number) for number in np.unique(turn[minor])]
    return [Start(np.where(mask, low, emission), best.chances) for mask in masks]


def lowered(emission: Floats) -> Floats:
    """Caps each law at its background level: a low quantile of its emissions over all rows."""
    low: Floats = np.minimum(emission, np.quantile(emission, 0.4, axis=1, keepdims=True))
    return low


def shifted(best: Fit, state: int, *, earlier: bool) -> Floats:
    """Moves the changes into a state by one action: an idle action beside them becomes the change, and they idle."""
    chain, emission = best.model.chain, best.emission.copy()
    passing, last = _idle_rows(chain)
    alike = np.flatnonzero(chain.transitions.original == chain.transitions.original[state])
    entering = np.flatnonzero(
        np.isin(chain.target, alike) & (chain.source != chain.target) & (chain.source != NO_STATE)
    )
    if not len(entering):
        return emission
    counts, before = best.counts + 1e-6, passing[chain.source[entering]]
    after = np.append(passing[alike], last[alike])
    if earlier:
        emission[:, entering] = best.emission[:, before]
        counts[:, before] *= BLUR
        counts[:, after] += counts[:, entering].sum(axis=1, keepdims=True)
    else:
        emission[:, entering] = (counts[:, after].sum(axis=1) / counts[:, after].sum())[:, None]
        counts[:, after] *= BLUR
        counts[:, before] += counts[:, entering]
    idle = np.append(passing, last)
    emission[:, idle] = counts[:, idle] / counts[:, idle].sum(axis=0)
    return emission


def silenced(chain: Chain, emission: Floats, flat: Floats, row: int, *, earlier: bool) -> Floats:
    """Makes a transition silent, and its laws idle before or after it; or gives a silent one laws again."""
    emission, rows = emission.copy(), np.flatnonzero(chain.keys == chain.keys[row])
    if emission[NO_LAW, row] > 0.5:
        emission[:, rows] = np.append(flat[:NO_LAW, row], 0)[:, None]
        return emission
    if chain.structure.idle:
        passing, last = _idle_rows(chain)
        before, after = chain.source[rows], chain.target[rows]
        idle = passing[before] if earlier else np.append(passing[after], last[after])
        emission[:, idle] = (emission[:, idle] + emission[:, [row]]) / 2
    emission[:, rows] *= BLUR
    emission[NO_LAW, rows] = 1 - BLUR
    return emission


def silencings(model: EmissionModel, starts: Sequence[Start]) -> list[Start]:
    """Silences one of the busiest transitions in each start."""
    chain, ways = model.chain, 1 + model.chain.structure.idle
    rows = np.resize(np.argsort(-chain.transitions.count, kind="stable").repeat(ways), len(starts)).tolist()
    return [
        start._replace(emission=silenced(chain, start.emission, start.emission, row, earlier=number % 2 == 0))
        for number, (start, row) in enumerate(zip(starts, rows, strict=True))
    ]


def silence_moved(best: Fit) -> list[Start]:
    """Each silent transition trades places with the busiest before it, and with the busiest after it."""
    chain, starts = best.model.chain, []
    used = best.counts.sum(axis=0) * (chain.source != chain.target) * (chain.source != NO_STATE)
    for key in np.unique(chain.keys[np.argsort(-best.counts[NO_LAW], kind="stable")[:MOVED_SILENCES]]).tolist():
        rows = np.flatnonzero(chain.keys == key)
        row = rows[used[rows].argmax()]
        for beside in chain.target == chain.source[row], chain.source == chain.target[row]:
            if best.emission[NO_LAW, row] > 0.5 and (used * beside).any():
                other, emission = int(np.argmax(used * beside)), best.emission.copy()
                emission[:, rows] = best.emission[:, [other]]
                emission[:, chain.keys == chain.keys[other]] = best.emission[:, [row]]
                flat = best.model.frequency
                starts.append(Start((1 - BLUR) * emission + BLUR * flat, chain.choices.prior))
    return starts


def warm_start(best: Fit, model: EmissionModel, rng: np.random.Generator) -> Start:
    """A fit's emissions on the rows that another structure shares with it, and fresh ones on the rest."""
    emission = random_start(model, rng).emission
    ours, theirs = (2 * chain.keys + chain.last for chain in (model.chain, best.model.chain))
    kinds, kind = np.unique(theirs, return_inverse=True)
    counts = np.zeros((len(kinds), len(emission)))
    np.add.at(counts, kind, (best.counts + BLUR * best.emission).T)
    here = np.flatnonzero(np.isin(ours, kinds))
    shares = counts[np.searchsorted(kinds, ours[here])].T
    emission[:, here] = (1 - BLUR) * shares / (shares.sum(axis=0) + 1e-30) + BLUR * emission[:, here]
    return Start(emission, model.chain.choices.prior, sharpen=rng.random() < 0.5)


def _idle_rows(chain: Chain) -> tuple[Ints, Ints]:
    """By state: its row for visits that lead on, and for last visits."""
    last = np.flatnonzero(chain.last)
    return last - chain.states, last


def _state_weights(best: Fit) -> Floats:
    """A proposal distribution over states: a mixture of uniform, and of their rows' Pearson residuals."""
    chain = best.model.chain
    transitions = chain.transitions
    used = best.counts.sum(axis=0)[: len(transitions.count)]
    expected = transitions.count * (used.sum() + 1) / (transitions.count.sum() + 1)
    misfit = np.abs(used - expected) / np.sqrt(used + expected + 1)
    by_state = sum(np.bincount(end, misfit**2, chain.states) for end in (transitions.source, transitions.target))
    weight = np.sqrt(by_state + 1e-9)
    shares: Floats = 0.25 / chain.states + 0.75 * weight / weight.sum()
    shares /= shares.sum()
    return shares


def _patch(chain: Chain, state: int, weights: Floats, rng: np.random.Generator) -> Bools:
    """The rows that touch a connected set of states, grown from one."""
    inside = np.zeros(chain.states + 1, bool)  # the last stands for NO_STATE
    inside[state] = True
    for _ in range(int(np.exp(rng.uniform(0, np.log(min(LARGEST_PATCH, chain.states / 2) + 1)))) - 1):
        crossing = (inside[chain.source] != inside[chain.target]) & (chain.source != NO_STATE)
        beyond = np.where(inside[chain.source], chain.target, chain.source)[crossing]
        if len(beyond):
            inside[rng.choice(beyond, p=weights[beyond] / weights[beyond].sum())] = True
    touching: Bools = inside[chain.source] | inside[chain.target]
    return touching
