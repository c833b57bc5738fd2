import numpy as np
import pytest

from kinemap.alignment.paper.adversarial import Discriminator, energy_distance
from kinemap.alignment.paper.aligner import fit_paper
from kinemap.alignment.paper.controls import score_paper
from kinemap.alignment.paper.method import in_paper_order
from kinemap.alignment.paper.scores import Triangles, chance, places, recovery, regularities
from kinemap.alignment.paper.settings import PaperSettings
from kinemap.core.arrays import unit_rows
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.core.space import Partition

PLAIN = PaperSettings()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def perfect_world(rng, count=200):
    """Every law exactly at its midpoint, with no two laws between the same states."""
    states = unit_rows(rng.normal(size=(100, 10)))
    ends = np.column_stack(np.triu_indices(100, 1))[rng.choice(4950, count, replace=False)]
    return states, states[ends].mean(axis=1), Triangles(np.arange(count), *ends.T)


def test_the_rotation_is_fitted_on_the_first_n_laws_and_applied_to_all(rng):
    states, rotation = rng.normal(size=(12, 5)), np.linalg.qr(rng.normal(size=(5, 5)))[0]
    rare = rng.normal(size=(9, 5))
    laws = np.vstack([states, rare]) @ rotation
    mapped = fit_paper(states, laws, PLAIN, rng).law_map(laws)
    np.testing.assert_allclose(mapped, unit_rows(np.vstack([states, rare])), atol=1e-5)


def test_states_come_by_appearance_or_frequency_and_laws_by_frequency():
    log = Log.from_sequences([["a", "b", "c", "c", "x"], ["c", "b"]])
    vectors = Partition(["b", "c", "a", "other"], np.eye(4))
    states, laws = in_paper_order(log, log, vectors, vectors, PLAIN)
    assert (states.tokens, laws.tokens) == (["a", "b", "c"], ["c", "b", "a"])
    np.testing.assert_array_equal(states.vectors, np.eye(4)[[2, 0, 1]])
    assert in_paper_order(log, log, vectors, vectors, PaperSettings(state_order="frequency"))[0].tokens == laws.tokens


@pytest.mark.parametrize(("norm", "order"), [("l2", 2), ("l1", 1)])
def test_places_equal_a_plain_reading_of_equation_16(rng, norm, order):
    states, _, triangles = perfect_world(rng, 40)
    laws = unit_rows(rng.normal(size=(40, 10)))
    ranks = []
    for law, first, second in zip(triangles.law, triangles.source, triangles.target, strict=True):
        side = np.linalg.norm(laws[law] - states[first], order)
        ranked = sorted(range(40), key=lambda other: abs(np.linalg.norm(laws[other] - states[second], order) - side))
        ranks.append(ranked.index(law) + 1)
    expected = [100 * np.mean(np.array(ranks) <= top) for top in (4, 12, 20)] + [100 * np.mean(ranks) / 40]
    assert places(states, laws, laws, triangles, PaperSettings(norm=norm)) == pytest.approx(expected)


def test_laws_that_all_tie_score_chance_unless_told_otherwise(rng):
    states, _, triangles = perfect_world(rng, 21)
    same = np.ones((21, 10))
    assert chance(21) == pytest.approx([100 * 2 / 21, 100 * 6 / 21, 100 * 10 / 21, 100 * 11 / 21])
    assert places(states, same, same, triangles, PLAIN) == pytest.approx(chance(21))
    assert places(states, same, same, triangles, PaperSettings(ties="best")).top10 == 100
    assert places(states, same, same, triangles, PaperSettings(ties="worst")) == (0, 0, 0, 100)


def test_laws_at_their_midpoints_obey_the_equations_and_shuffled_ones_do_not(rng):
    states, laws, triangles = perfect_world(rng)
    everything = np.arange(200)
    obeying = regularities(states, laws, triangles, everything, PLAIN)
    assert (obeying.midpoint, obeying.isosceles) == (100, 100)
    assert obeying.analogy > 80
    assert recovery(states, laws, triangles, everything, PLAIN) == 100
    shuffled = regularities(states, rng.permutation(laws), triangles, everything, PLAIN)
    assert shuffled.midpoint_or_analogy < 8
    assert shuffled.isosceles < 50


def test_equation_14_holds_for_laws_displaced_alike_where_12_fails(rng):
    states, laws, triangles = perfect_world(rng)
    states = np.column_stack([states, np.zeros(100)])
    displaced = np.column_stack([laws, np.sqrt(1 - np.sum(laws**2, axis=1))])
    decoys = np.column_stack([laws, np.zeros(200)])
    obeying = regularities(states, np.vstack([displaced, decoys]), triangles, np.arange(200), PLAIN)
    assert obeying.midpoint == 0
    assert obeying.analogy > 90


def test_controls_show_that_neighbouring_states_alone_raise_the_score(rng):
    states = unit_rows(rng.normal(size=(150, 10))).repeat(2, axis=0) + 0.05 * rng.normal(size=(300, 10))
    triangles = Triangles(np.arange(300), np.arange(300), np.arange(300) ^ 1)
    laws = rng.normal(size=(300, 10))
    scores = {s.name: s for s in score_paper(states, laws, triangles, fit_paper(states, laws, PLAIN, rng), PLAIN, rng)}
    for name in "paper", "laws_shuffled", "random_rotation", "random_rotation_centred":
        assert scores[name].places.average < 20
        assert scores[name].recovery < 3
    assert scores["candidates_shuffled"].places.average == pytest.approx(scores["chance"].places.average, abs=5)


def test_an_outlier_is_left_out_of_the_fit_and_the_scores(rng):
    states, laws, triangles = perfect_world(rng)
    states[triangles.source[0]] *= 50
    settings = PaperSettings(remove_outliers=True)
    fit = fit_paper(states, laws, settings, rng)
    assert not fit.kept_states[triangles.source[0]]
    assert fit.kept_states.sum() > 90
    states[triangles.source[0]] *= -3
    again = fit_paper(states, laws, settings, rng)
    np.testing.assert_allclose(again.law_map.matrix, fit.law_map.matrix)
    assert next(score_paper(states, laws, triangles, again, settings, rng)).name == "paper"


def test_translation_matches_the_centroids(rng):
    states, laws = rng.normal(size=(30, 4)) + 2, rng.normal(size=(70, 4))
    mapped = fit_paper(states, laws, PaperSettings(translate=True), rng).law_map(laws)
    np.testing.assert_allclose(mapped.mean(axis=0), unit_rows(states).mean(axis=0), atol=1e-5)


def test_the_adversarial_aligner_brings_the_clouds_together_by_a_rigid_map(rng):
    states, laws = (rng.normal(size=(count, 4)) * [3, 1, 0.3, 0.1] for count in (200, 400))
    laws = laws @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    plain, trained = (fit_paper(states, laws, PaperSettings(adversarial=flag), rng).law_map for flag in (False, True))
    assert energy_distance(unit_rows(states), trained(laws)) < 0.5 * energy_distance(unit_rows(states), plain(laws))
    np.testing.assert_allclose(trained.matrix @ trained.matrix.T, np.eye(4), atol=1e-9)


def test_the_discriminators_gradients_match_finite_differences(rng):
    discriminator, points, labels = Discriminator(3, rng), rng.normal(size=(6, 3)), np.array([1.0, 0] * 3)

    def loss():
        first, first_bias, second, second_bias = discriminator.parameters
        drive = points @ first + first_bias
        logits = np.maximum(drive, 0.2 * drive) @ second + second_bias
        return np.mean(np.logaddexp(0, logits) - labels * logits)

    by_parameter, by_point = discriminator.gradients(points, labels)
    for array, gradient in zip([*discriminator.parameters, points], [*by_parameter, by_point], strict=True):
        before, step = loss(), 1e-7 * rng.normal(size=array.shape)
        array += step
        assert loss() - before == pytest.approx(np.sum(gradient * step), rel=1e-3)


def test_unequal_dimensions_are_refused(rng):
    with pytest.raises(InvalidInput, match="states have 3 dimensions and laws 4"):
        fit_paper(np.eye(3), np.eye(4), PLAIN, rng)
