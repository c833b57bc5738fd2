"""Guesses for EM: fresh ones, and changes to a fit that can lift it out of a local optimum."""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.recovery.decipher.chain import Chain
from kinemap.alignment.recovery.decipher.fitting import Fit, Guess, Problem
from kinemap.alignment.recovery.decipher.lanes import LANES
from kinemap.alignment.recovery.decipher.symmetry import exchange, exchanged
from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints

BLUR = 0.03  # the share of flat emission mixed into a changed fit, so that its other rows can follow
PRUNED_SHARES = 0.0, 0.1, 0.3, 0.6, 1.0  # of a row's commonest law
SINGLE_PRUNINGS = LANES - len(PRUNED_SHARES)
MOVED_SILENCES = 8
LARGEST_PATCH = 12  # states


def fresh(problem: Problem, rng: np.random.Generator) -> Guess:
    """Nearly flat emissions. Half of the time, rows into one state start alike, as real actions often are."""
    chain, laws = problem.chain, len(problem.allowed)
    spread = rng.choice([0.1, 0.3, 1.0])
    noise = rng.normal(0, spread, problem.allowed.shape)
    if chain.form.idle and rng.random() < 0.5:
        noise = np.where(chain.source == chain.target, noise, rng.normal(0, 1, (laws, chain.states))[:, chain.target])
    emission = problem.frequency * np.exp(noise)
    emission = emission / emission.sum(axis=0) + problem.favour * rng.choice([0.1, 1.0])
    return Guess(emission / emission.sum(axis=0), chain.choices.prior, sharpen=rng.random() < 0.5)


def blended(problem: Problem, fits: Sequence[Fit], rng: np.random.Generator) -> Guess:
    """The mean of a few fits: what they share stays, and what they dispute is open again. Of none, a flat guess."""
    flat = problem.frequency * rng.lognormal(0, 0.1, problem.allowed.shape)
    if fits:
        chosen: list[int] = rng.permutation(len(fits)).tolist()[: int(rng.choice([2, 3, 5, 8]))]
        flat = BLUR * flat + (1 - BLUR) * np.mean([fits[i].emission for i in chosen], axis=0)
    return Guess(flat, problem.chain.choices.prior)


def changed(best: Fit, others: Sequence[Fit], rng: np.random.Generator) -> Guess:
    """One random change, most often where the fit uses the chain differently from the state log."""
    problem, chain = best.problem, best.problem.chain
    flat, other = fresh(problem, rng).emission, others[int(rng.integers(len(others)))].emission
    suspicion = _suspicion(best)
    state = int(rng.choice(chain.states, p=suspicion))
    moves = ["reseed", "graft", "average", "exchange", "shift" if chain.form.idle else "exchange"]
    move = rng.choice(moves + ["silence"] * chain.form.silent)
    if move == "reseed":
        emission = np.where(_patch(chain, state, suspicion, rng), flat, best.emission)
    elif move == "graft":
        emission = np.where(_patch(chain, state, suspicion, rng), other, best.emission)
    elif move == "average":
        emission = (best.emission + other) / 2
    elif move == "exchange":
        partner = int(rng.choice(chain.states, p=suspicion))
        emission = exchanged(best.emission, exchange(chain, state, partner, depth=int(rng.integers(3))))
    elif move == "silence":
        weight = np.sqrt(chain.transitions.count)
        row = int(rng.choice(len(weight), p=weight / weight.sum()))
        emission = silenced(chain, best.emission, flat, row, earlier=rng.random() < 0.5)
    else:
        emission = shifted(best, state, earlier=rng.random() < 0.5)
    return Guess((1 - BLUR) * emission + BLUR * flat, chain.choices.prior, sharpen=rng.random() < 0.5)


def prunings(best: Fit) -> list[Guess]:
    """Lowers minor laws to their level elsewhere, all together and a few at a time. EM restores those it needs.

    The first guess lowers none.
    """
    emission, low = best.emission, lowered(best.emission)
    share = emission / (emission.max(axis=0) + 1e-30)
    masks = [share < bound for bound in PRUNED_SHARES]
    minor = (share > PRUNED_SHARES[1] / 2) & (share < PRUNED_SHARES[-2]) & (best.counts > 1)
    turn = np.cumsum(minor).reshape(minor.shape) % SINGLE_PRUNINGS
    masks += [minor & (turn == number) for number in np.unique(turn[minor])]
    return [Guess(np.where(mask, low, emission), best.chances) for mask in masks]


def lowered(emission: Floats) -> Floats:
    """Each law no likelier than it is on a row that it does not serve."""
    low: Floats = np.minimum(emission, np.quantile(emission, 0.4, axis=1, keepdims=True))
    return low


def shifted(best: Fit, state: int, *, earlier: bool) -> Floats:
    """Moves the changes into a state by one action: an idle action beside them becomes the change, and they idle."""
    chain, emission = best.problem.chain, best.emission.copy()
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
    if chain.form.idle:
        passing, last = _idle_rows(chain)
        before, after = chain.source[rows], chain.target[rows]
        idle = passing[before] if earlier else np.append(passing[after], last[after])
        emission[:, idle] = (emission[:, idle] + emission[:, [row]]) / 2
    emission[:, rows] *= BLUR
    emission[NO_LAW, rows] = 1 - BLUR
    return emission


def silencings(problem: Problem, guesses: Sequence[Guess]) -> list[Guess]:
    """Silences one of the busiest transitions in each guess."""
    chain, ways = problem.chain, 1 + problem.chain.form.idle
    rows = np.resize(np.argsort(-chain.transitions.count, kind="stable").repeat(ways), len(guesses)).tolist()
    return [
        guess._replace(emission=silenced(chain, guess.emission, guess.emission, row, earlier=number % 2 == 0))
        for number, (guess, row) in enumerate(zip(guesses, rows, strict=True))
    ]


def silence_moved(best: Fit) -> list[Guess]:
    """Each silent transition trades places with the busiest before it, and with the busiest after it."""
    chain, guesses = best.problem.chain, []
    used = best.counts.sum(axis=0) * (chain.source != chain.target) * (chain.source != NO_STATE)
    for key in np.unique(chain.keys[np.argsort(-best.counts[NO_LAW])[:MOVED_SILENCES]]).tolist():
        rows = np.flatnonzero(chain.keys == key)
        row = rows[used[rows].argmax()]
        for beside in chain.target == chain.source[row], chain.source == chain.target[row]:
            if best.emission[NO_LAW, row] > 0.5 and (used * beside).any():
                other, emission = int(np.argmax(used * beside)), best.emission.copy()
                emission[:, rows] = best.emission[:, [other]]
                emission[:, chain.keys == chain.keys[other]] = best.emission[:, [row]]
                flat = best.problem.frequency
                guesses.append(Guess((1 - BLUR) * emission + BLUR * flat, chain.choices.prior))
    return guesses


def carried(best: Fit, problem: Problem, rng: np.random.Generator) -> Guess:
    """A fit's emissions on the rows that another form shares with it, and fresh ones on the rest."""
    emission = fresh(problem, rng).emission
    ours, theirs = (2 * chain.keys + chain.last for chain in (problem.chain, best.problem.chain))
    kinds, kind = np.unique(theirs, return_inverse=True)
    counts = np.zeros((len(kinds), len(emission)))
    np.add.at(counts, kind, (best.counts + BLUR * best.emission).T)
    here = np.flatnonzero(np.isin(ours, kinds))
    shares = counts[np.searchsorted(kinds, ours[here])].T
    emission[:, here] = (1 - BLUR) * shares / (shares.sum(axis=0) + 1e-30) + BLUR * emission[:, here]
    return Guess(emission, problem.chain.choices.prior, sharpen=rng.random() < 0.5)


def _idle_rows(chain: Chain) -> tuple[Ints, Ints]:
    """By state: its row for visits that lead on, and for last visits."""
    last = np.flatnonzero(chain.last)
    return last - chain.states, last


def _suspicion(best: Fit) -> Floats:
    """By state, summing to 1: an even share, and a share by how far the counts of its rows are from the state log's."""
    chain = best.problem.chain
    transitions = chain.transitions
    used = best.counts.sum(axis=0)[: len(transitions.count)]
    expected = transitions.count * (used.sum() + 1) / (transitions.count.sum() + 1)
    misfit = np.abs(used - expected) / np.sqrt(used + expected + 1)
    by_state = sum(np.bincount(end, misfit**2, chain.states) for end in (transitions.source, transitions.target))
    weight = np.sqrt(by_state + 1e-9)
    shares: Floats = 0.25 / chain.states + 0.75 * weight / weight.sum()
    shares /= shares.sum()
    return shares


def _patch(chain: Chain, state: int, suspicion: Floats, rng: np.random.Generator) -> Bools:
    """The rows that touch a connected set of states, grown from one."""
    inside = np.zeros(chain.states + 1, bool)  # the last stands for NO_STATE
    inside[state] = True
    for _ in range(int(np.exp(rng.uniform(0, np.log(min(LARGEST_PATCH, chain.states / 2) + 1)))) - 1):
        crossing = (inside[chain.source] != inside[chain.target]) & (chain.source != NO_STATE)
        beyond = np.where(inside[chain.source], chain.target, chain.source)[crossing]
        if len(beyond):
            inside[rng.choice(beyond, p=suspicion[beyond] / suspicion[beyond].sum())] = True
    touching: Bools = inside[chain.source] | inside[chain.target]
    return touching
