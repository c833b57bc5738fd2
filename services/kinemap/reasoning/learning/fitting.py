"""Making a learned geometry satisfy the theory: repair its truth tables, refit it to them, and patch what is left."""

from dataclasses import replace

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.reasoning.learning.beliefs import UNSAID, Beliefs
from kinemap.reasoning.learning.examples import Examples
from kinemap.reasoning.learning.geometry import PAPER_SCALE, Geometry, Mapped, Optimiser
from kinemap.reasoning.logic.closure import Closure
from kinemap.reasoning.logic.consistency import Footing
from kinemap.reasoning.logic.repair import Repaired, repair
from kinemap.reasoning.logic.satisfying import OutOfTime
from kinemap.reasoning.logic.solver import Deadline
from kinemap.reasoning.logic.tables import NOTHING
from kinemap.reasoning.models.model import Affine, Listed, Meaning, Patch, Translation, VectorModel
from kinemap.reasoning.models.probabilities import Probabilities

MARGIN = 0.1  # a larger one undoes what was learned
CLEAR = 1e-6  # nearer the boundary than this, rounding could decide an atom
FREE_WEIGHT = 0.1  # of an atom that no statement turns on
WITNESS_DOUBT = 4.0  # each member draws its doubt below this, so some choose a witness where others choose a term
ONE_HOT = 2.0**-10  # the length of a one-hot axis: too short to disturb the distances between terms
# Rounds, steps a round and Adam's rate. The paper's model cannot be patched, so refitting is all that it has.
AFFINE_REFIT = 2, 15, 0.004
DISTANCE_REFIT = 8, 60, 0.03
REFIT_CELLS = 300_000_000  # atoms visited by one round's steps; a large model gets fewer steps and more patches


def fit(
    geometry: Geometry, beliefs: Beliefs, examples: Examples, footing: Footing, seconds: float, rng: np.random.Generator
) -> tuple[VectorModel, Probabilities]:
    """Changes the geometry. The model is only a candidate until it has been verified."""
    rounds, steps, rate = AFFINE_REFIT if geometry.subspace is None else DISTANCE_REFIT
    doubt = rng.uniform(0, WITNESS_DOUBT)

    def targets(margins: Floats) -> tuple[Repaired, Ints, Floats]:
        repaired = _repaired(footing, examples, _open_to_witnesses(margins, footing.closure, doubt), seconds, rng)
        return repaired, *_targets(repaired, footing.closure, examples, margins.shape)

    repaired, signs, weights = targets(beliefs.margins)
    for left in range(rounds, -1, -1):
        margins = Mapped(replace(geometry, points=geometry.points.astype(np.float64))).margins()
        if geometry.subspace is not None and left < rounds:  # with no patches, free atoms have to follow the geometry
            repaired, signs, weights = targets(margins)
        wrong = (signs != 0) & (margins * signs < CLEAR)
        if not (left and wrong.any()):
            break
        wanted = _wanted_margins(margins, signs, examples) if geometry.subspace is None else MARGIN
        _refit(geometry, signs, weights, wanted, min(steps, 1 + REFIT_CELLS // margins.size), rate)
    model = as_model(geometry, examples, footing.closure, repaired)
    if geometry.subspace is None:
        model = _patched(model, examples, (margins - MARGIN * signs) * wrong)
    return model, _after_repair(beliefs, signs, examples, footing.closure)


def _after_repair(beliefs: Beliefs, signs: Ints, examples: Examples, closure: Closure) -> Probabilities:
    """What the rules made false has no chance. Of what they made true, held-out facts say nothing."""
    found = {}
    for p, name in enumerate(examples.names):
        believed, true = (each[examples.region(p)].ravel() > 0 for each in (beliefs.margins, signs))
        values = np.zeros(len(true), np.float32)
        values[beliefs.probabilities[name][0]] = beliefs.probabilities[name][1]
        values[believed & ~true], values[true & ~believed] = 0, np.nan
        keys = np.flatnonzero(values) if name not in closure.closed else NOTHING
        found[name] = keys, values[keys]
    return found


def as_model(geometry: Geometry, examples: Examples, closure: Closure, repaired: Repaired | None = None) -> VectorModel:
    tables = repaired.tables if repaired else closure.tables
    listed = ((name, arity) for name, arity in closure.theory.arities.items() if arity not in (1, 2))
    meanings: dict[str, Meaning] = {name: Listed(arity, tables.tuples(name, arity)) for name, arity in listed}
    scale = 1.0 if geometry.subspace is None else PAPER_SCALE
    for p, (name, arity) in enumerate(zip(examples.names, examples.arities, strict=True)):
        delta = float(geometry.reach[p]) ** 0.5 / scale
        if geometry.subspace is None:
            meanings[name] = Affine(arity, geometry.head[p], geometry.tail[p], geometry.vector[p], delta)
        else:
            axes = np.flatnonzero(geometry.subspace[p])
            meanings[name] = Translation(arity, "distance", axes, geometry.vector[p, axes] / scale, delta)
    return VectorModel(list(closure.theory.terms), geometry.points[:-1] / scale, meanings)


def _open_to_witnesses(margins: Floats, closure: Closure, doubt: float) -> Floats:
    """No fact names a witness, so training is sure that nothing holds of it. That is ignorance, not evidence."""
    beliefs, witnesses = margins.copy(), slice(len(closure.theory.terms), -1)
    for about_one in beliefs[:, witnesses], beliefs[:, :, witnesses]:
        about_one[about_one == UNSAID] /= 10  # so that `exists` takes a witness before it invents a fact about a term
        np.maximum(about_one, -doubt, out=about_one)
    return beliefs


def _repaired(
    footing: Footing, examples: Examples, margins: Floats, seconds: float, rng: np.random.Generator
) -> Repaired:
    assert footing.model
    by_key = {name: margins[examples.region(p)].ravel() for p, name in enumerate(examples.names)}
    try:
        return repair(footing.closure, by_key, rng, Deadline(seconds)) or footing.model
    except OutOfTime:
        return footing.model  # further from what was learned, but known to satisfy the theory


def _targets(repaired: Repaired, closure: Closure, examples: Examples, shape: tuple[int, ...]) -> tuple[Ints, Floats]:
    """For each cell: 1 if true, −1 if false, 0 if it is no atom; and how much it matters."""
    signs, weights = np.zeros(shape, np.int8), np.zeros(shape, np.float32)
    for p, name in enumerate(examples.names):
        own_signs, own_weights = signs[examples.region(p)], weights[examples.region(p)]
        own_signs[:], own_weights[:] = -1, FREE_WEIGHT
        own_signs.flat[repaired.tables.true[name]] = 1
        own_weights.flat[np.concatenate([closure.tables.true[name], repaired.involved.get(name, NOTHING)])] = 1
    return signs, weights


def _wanted_margins(margins: Floats, signs: Ints, examples: Examples) -> Floats:
    """A guess keeps its learned margin: it is ranked by that, and mending other atoms would wear it down."""
    guesses = signs > 0
    guesses[examples.take(examples.weight == 1).cells] = False
    wanted = np.full(margins.shape, MARGIN, np.float32)
    wanted[guesses] = np.maximum(margins[guesses], MARGIN)
    return wanted


def _refit(geometry: Geometry, signs: Ints, weights: Floats, wanted: Floats | float, steps: int, rate: float) -> None:
    """Descends the hinge loss Σ weight × max(0, wanted − sign × margin)."""
    optimiser, slopes = Optimiser(geometry), -weights * signs
    for step in range(steps):
        mapped = Mapped(geometry)
        short = mapped.margins() * signs < wanted
        optimiser.step(mapped.backward(slopes * short), rate * min(1, 2 * (1 - step / steps)))
        np.maximum(geometry.reach, 0, out=geometry.reach)


def _patched(model: VectorModel, examples: Examples, excess: Floats) -> VectorModel:
    """Gives a one-hot axis to each element of a wrong atom, and uses those axes to lower each margin by its excess."""
    size, learned = model.points.shape
    predicates, heads, tails = np.nonzero(excess)
    marked = np.union1d(heads[heads < size], tails)
    one_hot = np.zeros((size, len(marked)), np.float32)
    one_hot[marked, np.arange(len(marked))] = ONE_HOT
    meanings = dict(model.predicates)
    for p in np.unique(predicates).tolist():
        meaning = meanings[examples.names[p]]
        assert isinstance(meaning, Affine)
        patch, constant = _patch(excess[p])
        patch = replace(patch, axes=learned + np.searchsorted(marked, patch.axes))
        meanings[examples.names[p]] = replace(meaning, delta=(meaning.delta**2 + constant) ** 0.5, patch=patch)
    return VectorModel(model.terms, np.hstack([model.points, one_hot]), meanings, len(marked))


def _patch(excess: Floats) -> tuple[Patch, float]:
    """Rows that add `excess[h, t]` plus a constant to each squared distance. The patch's axes are elements, as yet.

    Each head goes to a point b and each tail to a point a on a sphere of radius R, so |a − b|² = 2R² − 2a·b. A head
    with an excess has a direction of its own, and the others share one with the origin. A tail's coordinate in
    a head's direction is −excess / 2R, and one last direction makes up its length.
    """
    heads, tails = np.flatnonzero(excess[:-1].any(1)), np.flatnonzero(excess.any(0))
    elements = np.union1d(heads, tails)
    wanted = excess[np.ix_(np.append(heads, -1), elements)]
    radius = float(np.linalg.norm(wanted, axis=0).max() ** 0.5)
    tail = -wanted / (2 * radius)
    tail = np.vstack([tail, np.sqrt(radius**2 - (tail**2).sum(0)) - radius])
    head, vector = np.zeros_like(tail), np.zeros(len(tail))
    columns = np.searchsorted(elements, heads)
    head[np.arange(len(heads)), columns], head[-2, columns] = radius, -radius
    vector[-2:] = radius, -radius
    return Patch(elements, head / ONE_HOT, tail / ONE_HOT, vector), 2 * radius**2
