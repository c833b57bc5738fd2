"""From a theory to a diverse ensemble of verified, preferred models."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinemap.core.limits import at_most
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress, silent
from kinemap.reasoning import limits
from kinemap.reasoning.knowledge.base import KnowledgeBase, Status
from kinemap.reasoning.knowledge.settings import BLOCK, EnsembleSettings
from kinemap.reasoning.language.formula import atoms
from kinemap.reasoning.language.theory import Statement, Theory
from kinemap.reasoning.learning.beliefs import believe
from kinemap.reasoning.learning.calibration import probabilities_of
from kinemap.reasoning.learning.examples import Examples, examples_of
from kinemap.reasoning.learning.fitting import as_model, fit
from kinemap.reasoning.learning.geometry import Geometry
from kinemap.reasoning.learning.similarity import Disparity, Similarity, disparity, from_facts
from kinemap.reasoning.learning.training import train, typical_distances
from kinemap.reasoning.logic.consistency import Footing, find_footing
from kinemap.reasoning.models.aggregate import is_rigid_copy
from kinemap.reasoning.models.model import Listed, VectorModel
from kinemap.reasoning.models.probabilities import Probabilities, averaged
from kinemap.reasoning.models.semantics import Interpretation
from kinemap.reasoning.models.verification import false_statements

MEMBERS = 5
LARGE_MEMBERS = 1  # past the size that can be verified, where a member takes minutes
PREFERENCE_BOOSTS = (1, 10, 100)  # of the similarity weight, tried in turn until a member is preferred


@dataclass(frozen=True, eq=False)
class Learner:
    """A member that is trained, and has yet to meet the rules."""

    geometry: Geometry
    disparity: Disparity
    probabilities: Probabilities
    calibrated: Probabilities  # those of them that rest on held-out facts


@dataclass(frozen=True, eq=False)
class Member:
    model: VectorModel
    disparity: Disparity
    preferred: bool
    false: Sequence[Statement]  # by its geometry; empty if it was not checked
    probabilities: Probabilities

    @property
    def violates(self) -> bool:
        return any(statement.weight is None for statement in self.false)


@dataclass(frozen=True, eq=False)
class Generated:
    knowledge: KnowledgeBase
    members: Sequence[Member]
    derived_facts: int
    distinct_tables: int  # how many of the members' truth tables differ; 0 if they were not computed
    unrepresentable: Sequence[str]
    notes: Sequence[str]


def generate(
    told: Theory,
    settings: EnsembleSettings,
    seed: int = 0,
    similarity_of: Callable[[Mapping[str, int]], Similarity] | None = None,
    progress: Progress = silent,
) -> Generated:
    """`similarity_of` is given the terms' numbers. Without it, similarity comes from the facts."""
    large = _is_large(told)
    count = settings.members or (LARGE_MEMBERS if large else MEMBERS)
    coordinates = count * settings.dimensions * (len(told.terms) + 2 * BLOCK * len(told.arities))
    at_most("the number of coordinates in the ensemble", coordinates, limits.COORDINATES)
    checked = not (large or settings.ranking_only)
    progress(0, "checking for contradictions")
    footing = find_footing(told, settings.witnesses, settings.solver_seconds, search=checked)
    examples, terms = examples_of(footing.closure), footing.closure.theory.terms
    similarity = similarity_of(terms) if similarity_of else from_facts(examples, len(terms))
    settings, shares = replace(settings, ranking_only=not footing.model), [0.0] * count
    stated = {atom.predicate for fact in footing.closure.theory.facts for atom in atoms(fact.formula)}
    rngs = [np.random.default_rng([seed, number]) for number in range(count)]

    def learner(number: int) -> Learner:
        def advance(share: float, step: str) -> None:
            shares[number] = max(share, shares[number])
            progress(0.8 * sum(shares) / count, step)

        return _learner(examples, stated, similarity, settings, rngs[number], advance)

    # The first will be the most cautious, on which `plausible` rests, so it is the one least likely to be dropped.
    learners = sorted(in_parallel(learner, range(count)), key=lambda each: each.disparity.mean)
    # The mean is better than any member's own, and believing by it makes the votes agree with the probability given.
    shared = averaged([each.calibrated for each in learners])

    def member(number: int) -> Member:
        geometry, likely, false = learners[number].geometry, {}, []
        if footing.model:
            progress(0.8, "repairing and verifying")
            probabilities, boldness = {**learners[number].probabilities, **shared}, number / max(count - 1, 1)
            beliefs = believe(geometry, examples, stated, probabilities, boldness)
            model, repaired = fit(geometry, beliefs, examples, footing, settings.solver_seconds, rngs[number])
            likely = {name: repaired[name] for name in shared}
            false = false_statements(model, footing.closure.theory.statements)
        else:
            model = as_model(geometry, examples, footing.closure)
        measured = disparity(model.points, similarity)
        return Member(model, measured, _is_preferred(measured, settings), false, likely)

    members, notes = _selected(in_parallel(member, range(count)), len(terms))
    status, reasons = _status(footing, members, checked)
    unrepresentable = _cyclic(examples) if settings.mode == "distance" else []
    overruled = {each.fact: each.by for each in footing.overruled}
    failures = Counter(statement for each in members for statement in each.false)
    probabilities = averaged([each.probabilities for each in members]) if status == "verified" else {}
    knowledge = KnowledgeBase(told, [each.model for each in members], status, overruled, failures, probabilities)
    tables = len({_fingerprint(each.model) for each in members}) if footing.model else 0
    return Generated(knowledge, members, footing.closure.derived, tables, unrepresentable, [*reasons, *notes])


def _is_large(theory: Theory) -> bool:
    terms = len(theory.terms)
    return terms > limits.VERIFIED_TERMS or len(theory.arities) * terms**2 > limits.VERIFIED_ATOMS


def _learner(
    examples: Examples,
    stated: Set[str],
    similarity: Similarity,
    settings: EnsembleSettings,
    rng: np.random.Generator,
    progress: Progress,
) -> Learner:
    for boost in PREFERENCE_BOOSTS if settings.similarity_weight else [0]:
        boosted = replace(settings, similarity_weight=min(boost * settings.similarity_weight, limits.SIMILARITY_WEIGHT))
        geometry, curves = train(examples, similarity, boosted, rng, progress)
        if _is_preferred(measured := disparity(geometry.points, similarity), settings):
            break
    if settings.ranking_only:
        return Learner(geometry, measured, {}, {})
    found = probabilities_of(geometry, examples, stated, typical_distances(geometry, examples), curves)
    arities = dict(zip(examples.names, examples.arities, strict=True))
    calibrated = {name: found[name] for name in found if curves[arities[name] == 2].is_calibrated}
    return Learner(geometry, measured, found, calibrated)


def _is_preferred(measured: Disparity, settings: EnsembleSettings) -> bool:
    pairs_pass = settings.pair_disparity is None or measured.worst <= settings.pair_disparity
    return pairs_pass and measured.mean <= settings.mean_disparity


def _selected(members: list[Member], terms: int) -> tuple[list[Member], list[str]]:
    """Drops members that are no models, then those not preferred, then copies; but never all of them."""

    def is_copy(member: Member) -> bool:
        # Any two points are a rigid copy of any other two, so the test says nothing of so few.
        earlier = members[: members.index(member)] if terms > 2 else []
        return any(is_rigid_copy(member.model.learned_points, other.model.learned_points) for other in earlier)

    faults: dict[str, Callable[[Member], bool]] = {
        "broke a fact or a hard rule": lambda member: member.violates,
        "were past a disparity threshold": lambda member: not member.preferred,
        "were rigid copies of another": is_copy,
    }
    notes = []
    for fault, has_it in faults.items():
        if (kept := [member for member in members if not has_it(member)]) and len(kept) < len(members):
            notes.append(f"{len(members) - len(kept)} of {len(members)} members {fault}, and were dropped")
            members = kept
    if not members[0].preferred:
        notes.append("no member is within the disparity thresholds, so none is a preferred model; loosen them")
    return members, notes


def _status(footing: Footing, members: Sequence[Member], checked: bool) -> tuple[Status, list[str]]:
    if not checked:
        return "ranking-only", [
            "trained for ranking only: the models were not repaired or verified and do not vote, "
            "and only Horn rules were checked for contradictions"
        ]
    if not footing.model:
        return "undecided" if footing.timed_out else "no-model", [footing.why_none]
    if members[0].violates:
        return "violated", ["every member breaks a fact or a hard rule, so none votes; `kb rules` lists which"]
    return "verified", []


def _cyclic(examples: Examples) -> list[str]:
    """The predicates that the `distance` mode cannot represent without making them hold of every term with itself.

    The steps around a cycle sum to zero, so if each is within δ of v then |v| ≤ δ.
    """
    names = []
    for number, name in enumerate(examples.names):
        own = examples.take((examples.predicate == number) & (examples.weight == 1))
        graph = sparse.csr_array((own.weight, (own.head, own.tail)), shape=(own.origin + 1, own.origin + 1))
        loops = np.count_nonzero(own.head == own.tail)
        if loops < own.origin and (loops or connected_components(graph, connection="strong")[0] <= own.origin):
            names.append(name)
    return names


def _fingerprint(model: VectorModel) -> bytes:
    digest, interpretation = hashlib.sha256(), Interpretation(model)
    for name, meaning in model.predicates.items():
        digest.update((meaning.tuples if isinstance(meaning, Listed) else interpretation.table(name)).tobytes() + b"|")
    return digest.digest()
