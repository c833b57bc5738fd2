import json

import numpy as np
import pytest

from kinemap.core.errors import InvalidInput
from kinemap.reasoning.language.kb import parse_query
from kinemap.reasoning.models.aggregate import aggregate, is_rigid_copy
from kinemap.reasoning.models.files import read_models
from kinemap.reasoning.models.semantics import Interpretation

# a, b and c lie one apart along the first axis; d is a little off their line, and the third axis is noise.
POINTS = {"terms": ["a", "b", "c", "d"], "points": [[0, 0, 5], [1, 0, -3], [2, 0, 8], [3, 0.1, 1]]}


def model_text(**meaning):
    return json.dumps(POINTS | {"predicates": {"p": {"axes": [0, 1], "vector": [1, 0]} | meaning}})


def true_pairs(**meaning):
    model = Interpretation(read_models(model_text(**meaning), "m.json")[0])
    return {x + y for x in "abcd" for y in "abcd" if model.holds(parse_query(f"p({x}, {y})"))}


def test_distance_mode_is_tail_minus_head_on_the_subspace():
    assert true_pairs(mode="distance") == {"ab", "bc"}
    assert true_pairs(mode="distance", delta=0.2) == {"ab", "bc", "cd"}
    assert true_pairs(mode="distance", axes=[0], vector=[1]) == {"ab", "bc", "cd"}


def test_direction_mode_is_transitive_and_irreflexive():
    assert true_pairs(mode="direction") == {"ab", "bc", "ac"}
    assert true_pairs(mode="direction", delta=0.04) == {"ab", "bc", "ac", "ad"}
    model = Interpretation(read_models(model_text(mode="direction"), "m.json")[0])
    assert model.holds(parse_query("forall x y z: (p(x, y) and p(y, z) -> p(x, z)) and not p(x, x)"))
    assert not model.holds(parse_query("forall x: exists y: p(x, y)"))


def test_the_default_mode_can_be_symmetric_and_irreflexive():
    mirror = {"mode": "affine", "head": [[[-1]]], "tail": [[[1]]], "vector": [3], "delta": 0.5}
    assert true_pairs(**mirror) == {"ad", "da", "bc", "cb"}


def test_a_unary_predicate_is_a_region():
    model = Interpretation(read_models(model_text(mode="distance", arity=1, vector=[1.5, 0], delta=1), "m.json")[0])
    assert model.holds(parse_query("forall x: p(x) <-> x = b or x = c"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "[" * 100_000,
        json.dumps(POINTS),
        model_text(mode="nearby"),
        model_text(mode="distance", axes=[0, 3]),
        model_text(mode="distance", axes=[0]),
        model_text(mode="distance", delta=float("nan")),
        model_text(mode="distance", vector=[1, None]),
        model_text(mode="direction", vector=[0, 0]),
        model_text(mode="affine", head=[[[1]]], tail=[[[1]]]),
        model_text(mode="listed", tuples=[[0, 9]]),
    ],
    ids=range(12),
)
def test_a_bad_model_file_is_refused(text):
    with pytest.raises(InvalidInput, match=r"m\.json, model 1"):
        read_models(text, "m.json")


def test_vagueness_finds_the_term_that_moves_between_turned_models():
    rng = np.random.default_rng(0)
    points, members = rng.normal(size=(40, 4)), []
    for _ in range(6):
        moved = points.copy()
        moved[7] += rng.normal(size=4)
        members.append(rng.uniform(1, 5) * moved @ np.linalg.qr(rng.normal(size=(4, 4)))[0] + rng.normal(size=4))
    vagueness = aggregate(members).vagueness
    assert vagueness[7] > 5 * np.delete(vagueness, 7).max()
    assert not is_rigid_copy(members[0], members[1])
    assert is_rigid_copy(points, 1 - 3 * points[:, ::-1])


@pytest.mark.parametrize("members", [3, 5])
def test_only_a_term_that_is_vaguer_beyond_chance_stands_out(members):
    def marked(seed, factor):
        rng, noise = np.random.default_rng(seed), np.r_[0.2 * factor, np.full(29, 0.2)][:, None]
        points = rng.normal(size=(30, 8))
        found = aggregate([points + noise * rng.normal(size=points.shape) for _ in range(members)])
        return np.flatnonzero(found.stands_out).tolist()

    assert sum(bool(marked(seed, 1)) for seed in range(100)) <= 9  # 5, and two standard errors
    assert sum(marked(seed, 4) == [0] for seed in range(100)) >= 90
