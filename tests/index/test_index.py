import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kinemap.core.errors import Corrupt
from kinemap.core.space import Partition
from kinemap.index import clusters, files
from kinemap.index.search import Index

RNG = np.random.default_rng(0)
SCATTERED = RNG.normal(size=(6000, 16)).astype(np.float32)
CLUSTERED = (3 * RNG.normal(size=(60, 16))[RNG.integers(60, size=6000)] + SCATTERED).astype(np.float32)


def true_order(queries, vectors, metric="cosine"):
    distances = cdist(queries, vectors, {"cosine": "cosine", "l2": "euclidean", "l1": "cityblock"}[metric])
    ordered = np.sort(distances)
    return 1 - ordered if metric == "cosine" else ordered, distances.argsort()


@pytest.mark.parametrize("metric", ["cosine", "l2", "l1"])
@pytest.mark.parametrize("clustered", [False, True])
def test_exact_searches_equal_brute_force(metric, clustered):
    index = Index(SCATTERED, clusters.build(SCATTERED) if clustered else None)
    queries = CLUSTERED[:30]
    scores, rows = index.search(queries, 5, metric, exact=True)
    true_scores, true_rows = true_order(queries, SCATTERED, metric)
    assert np.array_equal(rows, true_rows[:, :5])
    assert scores == pytest.approx(true_scores[:, :5], rel=1e-4)


def test_probes_are_tuned_until_recall_holds_whatever_the_vectors():
    probes = []
    for vectors in CLUSTERED, SCATTERED:
        built = clusters.build(vectors)
        _, found = Index(vectors, built).search(vectors[:300], 11)
        truth = true_order(vectors[:300], vectors)[1][:, 1:11]
        assert np.mean([np.isin(true, rows) for true, rows in zip(truth, found, strict=True)]) >= 0.95
        probes.append(built.nprobe)
    assert 4 * probes[0] < probes[1] < built.nlist


def test_asking_for_more_than_the_probed_clusters_hold_gives_no_padding():
    built = clusters.build(CLUSTERED)
    built.nprobe = 1
    _, rows = Index(CLUSTERED, built).search(CLUSTERED[:3], 10_000)
    assert (np.sort(rows) == np.arange(6000)).all()


@pytest.mark.parametrize("metric", ["cosine", "l2", "l1"])
def test_zero_tiny_and_huge_vectors_give_real_rows_and_finite_scores(metric):
    vectors = np.array([[0, 0], [1e-40, 0], [3e38, 3e38], [-3e38, 1], [1, 2]], np.float32)
    for queries in vectors, np.tile(vectors, (100, 1)):  # FAISS takes another path for many queries
        scores, rows = Index(vectors).search(queries, 9, metric)
        assert (np.sort(rows) == np.arange(5)).all()
        assert np.isfinite(scores).all()
        assert rows[2, 0] == 2


def test_only_large_partitions_are_saved_and_a_mapped_index_answers_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLAT_CELLS", 1000)
    monkeypatch.setattr(files, "FLAT_TOKENS", 1000)
    files.write_indexes({"small": Partition([], CLUSTERED[:50]), "../large": Partition([], CLUSTERED)}, tmp_path)
    (path,) = tmp_path.iterdir()
    assert path.name == files.index_file(1)
    saved, built = (Index(CLUSTERED, found) for found in (clusters.mapped(path, CLUSTERED), clusters.build(CLUSTERED)))
    assert np.array_equal(saved.search(SCATTERED[:20], 10)[1], built.search(SCATTERED[:20], 10)[1])

    with pytest.raises(Corrupt, match="not that of these vectors"):
        clusters.mapped(path, CLUSTERED[:50])
    (tmp_path / "cut").write_bytes(path.read_bytes()[:100])
    with pytest.raises(Corrupt, match="cannot be read"):
        clusters.mapped(tmp_path / "cut", CLUSTERED)
