import tracemalloc

import numpy as np
import pytest

from kinemap.alignment.spaces.conversion import Converter
from kinemap.alignment.spaces.maps import procrustes
from kinemap.alignment.spaces.match import match_spaces, shared_tokens
from kinemap.alignment.spaces.neighbours import csls
from kinemap.alignment.spaces.selection import pairs_alone, select
from kinemap.core.arrays import unit_rows
from kinemap.core.errors import InvalidInput
from kinemap.core.space import Partition


def cloud(seed, tokens=400, dimensions=12):
    """Clusters of unequal size along axes of unequal spread, as trained vectors have."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(25, dimensions)) * np.linspace(1.5, 0.5, dimensions)
    return centres[rng.choice(25, tokens, p=rng.dirichlet(np.ones(25)))] + 0.6 * rng.normal(size=(tokens, dimensions))


def retrained(vectors, noise=0.1, dimensions=12, kept=400, prefix="t"):
    rng = np.random.default_rng(99)
    rotation = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0][: vectors.shape[1]]
    order = rng.permutation(len(vectors))[:kept]
    moved = (vectors + noise * rng.normal(size=vectors.shape)) @ rotation
    return Partition([f"{prefix}{i}" for i in order], moved[order].astype(np.float32))


def named(vectors):
    return Partition([f"s{i}" for i in range(len(vectors))], vectors.astype(np.float32))


def right(match):
    source, target = match.common.space["source"].tokens, match.common.space["target"].tokens
    return np.array(
        [source[a][1:] == target[b][1:] for a, b in zip(match.matches.source, match.matches.target, strict=True)]
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_rotation_is_found_from_nothing_across_sizes_and_dimensions(seed):
    match = match_spaces(named(cloud(seed)), retrained(cloud(seed), dimensions=20, kept=380), seed=seed)
    assert match.verdict.level == "reliable"
    assert right(match).sum() >= 370


@pytest.mark.parametrize("seed", range(4))
def test_unrelated_spaces_are_never_reliable_or_confident(seed):
    match = match_spaces(named(cloud(seed)), retrained(cloud(seed + 10)), seed=seed)
    assert match.verdict.level != "reliable"
    assert match.matches.confidence.max() <= 0.5
    assert "--pairs" in match.verdict.advice[-1]


def test_a_symmetric_shape_is_not_reliable_though_it_fits_exactly():
    angles = np.arange(120) * 2 * np.pi / 120
    ring = np.column_stack([wave(k * angles) / k for k in range(1, 7) for wave in (np.sin, np.cos)])
    assert match_spaces(named(ring), retrained(ring, noise=0)).verdict.level != "reliable"


def test_a_mirror_image_that_fits_as_well_leaves_the_map_uncertain():
    vectors = np.vstack([cloud(0, 200), cloud(0, 200) * np.r_[-1, np.ones(11)]])
    verdict = match_spaces(named(vectors), retrained(vectors)).verdict
    assert (verdict.level, "a quite different map" in verdict.reason) == ("uncertain", True)


@pytest.mark.parametrize(("tokens", "dimensions"), [(30, 3), (120, 2)])
def test_spaces_too_small_or_too_flat_to_test_are_uncertain(tokens, dimensions):
    other = retrained(cloud(11, tokens, dimensions), dimensions=dimensions)
    verdict = match_spaces(named(cloud(1, tokens, dimensions)), other).verdict
    assert (verdict.level, "look alike" in verdict.reason) == ("uncertain", True)


def test_many_tokens_in_few_dimensions_are_matched_reliably():
    for vectors in (cloud(seed, 400, 3) for seed in range(3)):
        assert match_spaces(named(vectors), retrained(vectors, dimensions=3)).verdict.level == "reliable"


def test_tokens_with_equal_vectors_are_not_matched_reliably():
    vectors = np.repeat(cloud(0, 30), 10, axis=0)
    verdict = match_spaces(named(vectors), retrained(vectors, noise=0)).verdict
    assert (verdict.level, "land on a few" in verdict.reason) == ("uncertain", True)


def test_a_later_restart_finds_the_map_where_the_first_two_fail():
    match = match_spaces(named(cloud(0)), retrained(cloud(0), noise=0.3, kept=300))
    assert (match.verdict.level, right(match).sum() > 270) == ("reliable", True)


def test_too_few_tokens_for_their_dimension_do_not_refute_a_true_map():
    vectors = cloud(0, 120, 48)
    match = match_spaces(named(vectors), retrained(vectors, noise=0.3, dimensions=48))
    assert (match.verdict.level, right(match).mean() > 0.95) == ("uncertain", True)


def test_five_pairs_neither_confirm_nor_refute_a_map():
    pairs = [(f"s{i}", f"t{i}") for i in range(5)]
    for vectors in (cloud(seed, 40, 3) for seed in range(3)):
        assert match_spaces(named(vectors), retrained(vectors, dimensions=3), pairs).verdict.level == "uncertain"


def test_a_target_that_most_pairs_share_is_no_evidence_for_a_map():
    pairs = [(f"s{i}", f"t{i if i % 5 == 0 else 0}") for i in range(200)]
    assert match_spaces(named(cloud(0, 200)), retrained(cloud(10, 200)), pairs).verdict.level == "unrelated"


def test_confidence_is_sorted_and_tells_right_rows_from_those_with_no_counterpart():
    match = match_spaces(
        named(cloud(0)), retrained(cloud(0), noise=0.25, kept=300), [(f"s{i}", f"t{i}") for i in range(150)]
    )
    confidence, hits = match.matches.confidence, right(match)
    assert (np.diff(confidence) <= 0).all()
    assert hits[confidence > 0.9].mean() > 0.95
    assert hits[confidence < 0.3].mean() < 0.3
    assert abs(confidence.mean() - hits.mean()) < 0.1
    assert "pairs name a token with no vector" in match.verdict.warnings[0]


def test_noisy_matches_are_ranked_and_calibrated_where_their_neighbours_are_close():
    """As among words, each token has near synonyms, and many have no counterpart."""
    rng = np.random.default_rng(0)
    vectors = rng.permutation(np.repeat(cloud(0, 300), 4, axis=0) + 0.3 * rng.normal(size=(1200, 12)))
    pairs = [(f"s{i}", f"t{i}") for i in range(400)]
    match = match_spaces(named(vectors), retrained(vectors, noise=0.3, kept=800), pairs)
    unpaired = match.matches.source >= 400
    confidence, hits = match.matches.confidence[unpaired], right(match)[unpaired]
    assert confidence.min() > 0
    assert np.mean(confidence[hits][:, None] > confidence[~hits]) > 0.88
    for third in np.array_split(np.arange(len(hits)), 3):
        assert abs(confidence[third].mean() - hits[third].mean()) < 0.1


def test_a_few_pairs_are_enough_and_wrong_pairs_are_told():
    source, target = named(cloud(1)), retrained(cloud(1))
    seeded = match_spaces(source, target, [(f"s{i}", f"t{i}") for i in range(24)])
    assert seeded.verdict.level == "reliable"
    assert right(seeded).mean() > 0.97
    assert match_spaces(source, target, [(f"s{i}", f"t{i + 1}") for i in range(300)]).verdict.level == "unrelated"


def test_spelling_counts_only_when_asked_for():
    source, target = named(cloud(2)), retrained(cloud(2), prefix="s")
    renamed = match_spaces(source, retrained(cloud(2)))
    unasked = match_spaces(source, target)
    np.testing.assert_array_equal(unasked.matches.target, renamed.matches.target)
    assert "--shared-tokens" in unasked.verdict.advice[0]
    assert match_spaces(source, target, shared_tokens(source.tokens, target.tokens)).pairs == 400


def test_new_vectors_map_into_the_coordinates_the_target_was_trained_in():
    vectors = cloud(3)
    target = retrained(vectors, dimensions=20)
    match = match_spaces(named(vectors[:300]), target, [(f"s{i}", f"t{i}") for i in range(300)])
    mapped = match.common.maps["source_to_target"](vectors[300:])
    nearest = (unit_rows(mapped) @ unit_rows(target.vectors).T).argmax(axis=1)
    assert np.mean([target.tokens[row] == f"t{300 + i}" for i, row in enumerate(nearest)]) > 0.95


def two_models(texts, dimensions, noise, seed=0):
    """The same texts under two models, each with its own axes, offset and noise."""
    rng = np.random.default_rng(seed)
    meaning = cloud(seed, texts, dimensions) * np.arange(1, dimensions + 1) ** -0.5
    turns = (np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0] for _ in range(2))
    return [
        unit_rows((meaning + noise * rng.normal(size=meaning.shape)) @ turn + rng.normal(size=dimensions))
        for turn in turns
    ]


def migrated(new, old, sources, targets, shared):
    sides = (
        Partition([f"d{i}" for i in rows], v[rows].astype(np.float32)) for v, rows in ((new, sources), (old, targets))
    )
    return match_spaces(*sides, [(f"d{i}", f"d{i}") for i in range(shared)])


def first(converted, old):
    """Of the last texts, which no map has seen."""
    found = (unit_rows(converted) @ unit_rows(old).T).argmax(axis=1)
    return np.mean(found == np.arange(len(old) - len(converted), len(old)))


@pytest.mark.parametrize("seed", range(2))
def test_texts_with_no_counterpart_neither_spoil_the_map_nor_get_a_confident_match(seed):
    new, old = two_models(1400, 48, 0.12, seed)
    match = migrated(new, old, np.r_[:500], np.r_[:40, 500:960], 40)
    alone = migrated(new, old, np.r_[:40], np.r_[:40], 40)
    x, y = new[:40] - new[:40].mean(axis=0), old[:40] - old[:40].mean(axis=0)
    plain = first((new[1000:] - new[:40].mean(axis=0)) @ procrustes(x, y) + old[:40].mean(axis=0), old)
    found, from_pairs = (first(each.common.maps["source_to_target"](new[1000:]), old) for each in (match, alone))
    assert min(found, from_pairs) > plain
    assert found > from_pairs - 0.02
    sure = match.matches.confidence >= 0.9
    assert sure.sum() >= 20
    assert right(match)[sure].all()
    assert match.matches.confidence[match.matches.source >= 40].mean() < 0.1
    assert match.verdict.level == alone.verdict.level == "uncertain"
    assert "at least 49 pairs" in alone.verdict.advice[-1] and "about 192" in alone.verdict.advice[-1]


def with_wrong_pairs(new, old, pairs, wrong):
    """The first `wrong` sources are each paired with the next one's target."""
    target = Partition([f"t{i}" for i in range(pairs)], old[:pairs].astype(np.float32))
    given = [(f"s{i}", f"t{(i + 1) % wrong if i < wrong else i}") for i in range(pairs)]
    return match_spaces(named(new[:pairs]), target, given)


def test_wrong_pairs_that_a_map_of_many_dimensions_can_fit_are_not_confident():
    match = with_wrong_pairs(*two_models(80, 200, 0.2), pairs=80, wrong=20)
    sure, hits = match.matches.confidence >= 0.9, right(match)
    assert (~hits).sum() >= 15
    assert sure[~hits].mean() < 0.3 < 0.7 < sure[hits].mean()


def test_wrong_pairs_hardly_move_the_map_for_new_vectors():
    new, old = two_models(1000, 24, 0.1)
    match = with_wrong_pairs(new, old, pairs=200, wrong=70)
    assert first(match.common.maps["source_to_target"](new[200:]), old) > 0.93


def test_a_handful_of_pairs_cannot_show_that_two_models_are_unrelated():
    new, old = two_models(200, 48, 0.3)
    verdict = migrated(new, old, np.r_[:12], np.r_[:200], 12).verdict
    assert verdict.level == "uncertain"
    assert not any(score.passed for score in verdict.evidence)


def test_many_pairs_with_one_target_determine_no_map():
    match = match_spaces(named(cloud(0, 100)), retrained(cloud(0, 100)), [(f"s{i}", "t0") for i in range(60)])
    assert match.verdict.level == "uncertain"
    assert "at least 13 pairs" in match.verdict.advice[-1]


def test_unpaired_texts_that_do_have_counterparts_are_learned_from():
    new, old = two_models(900, 48, 0.05)
    match = migrated(new, old, np.r_[:600], np.r_[:600], 30)
    assert match.verdict.level == "reliable"
    assert first(match.common.maps["source_to_target"](new[600:]), old) > 0.95
    evidence = {score.name: score for score in match.verdict.evidence}
    assert evidence["held_out_first"].value > 0.9
    assert evidence["held_out_overlap"].value > 0.6 > 0.1 > evidence["held_out_overlap"].control


def test_a_step_that_does_harm_is_not_kept_and_never_sees_the_pairs_that_score_it():
    new, old = two_models(300, 12, 0.05)
    converter, given = Converter(new, old), np.tile(np.arange(40), (2, 1)).T

    def junk(pairs, barred):
        assert len(barred) and not np.isin(barred[:, 0], pairs[:, 0]).any()
        return np.vstack([pairs, np.column_stack([np.r_[100:200], np.r_[200:300]])])

    assert select(converter, given, [junk], np.random.default_rng(0)).step is pairs_alone


def test_a_map_found_from_nothing_in_hundreds_of_dimensions_is_reliable():
    new, old = two_models(900, 200, 0.03)
    match = migrated(new, old, np.r_[:900], np.random.default_rng(0).permutation(900), 0)
    assert (match.verdict.level, right(match).mean() > 0.99) == ("reliable", True)


def test_csls_equals_its_definition_without_holding_all_pairs():
    x, y = (unit_rows(cloud(seed, 2500)).astype(np.float32) for seed in (0, 1))
    tracemalloc.start()
    found = csls(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    cosines = x @ y.T
    scores = 2 * cosines - np.sort(cosines)[:, -10:].mean(axis=1)[:, None] - np.sort(cosines, axis=0)[-10:].mean(axis=0)
    np.testing.assert_allclose(found.target_scores[:, 0], scores.max(axis=1), atol=1e-5)
    np.testing.assert_allclose(found.source_scores[:, 0], scores.max(axis=0), atol=1e-5)
    assert peak < cosines.nbytes / 10


@pytest.mark.parametrize(("tokens", "dimensions"), [(4, 1), (4, 30), (5, 2), (30, 3), (120, 1)])
@pytest.mark.parametrize("pairs", [0, 1, 4])
def test_tiny_spaces_get_a_finite_answer_that_is_not_reliable(tokens, dimensions, pairs):
    vectors = np.random.default_rng(0).normal(size=(tokens, dimensions))
    vectors[1] = 0
    match = match_spaces(named(vectors), named(cloud(0, tokens)), [(f"s{i}", f"s{i}") for i in range(pairs)])
    assert match.verdict.level != "reliable"
    assert np.isfinite(match.matches.confidence).all()
    assert all(np.isfinite(partition.vectors).all() for partition in match.common.space.values())


def test_refusals():
    with pytest.raises(InvalidInput, match="order of the two columns"):
        match_spaces(named(cloud(0)), retrained(cloud(0)), [("t1", "s1")])
    with pytest.raises(InvalidInput, match=r"only 1 pair is .* 3 are the reverse"):
        match_spaces(named(cloud(0)), retrained(cloud(0)), [("s0", "t0"), *((f"t{i}", f"s{i}") for i in (1, 2, 3))])
    with pytest.raises(InvalidInput, match="target space needs at least 4 tokens"):
        match_spaces(named(cloud(0)), named(np.ones((9, 3))))
