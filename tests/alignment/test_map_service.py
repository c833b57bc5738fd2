"""Maps between two files of vectors, through the real server."""

import json

import numpy as np
import pytest

from kinemap.core.errors import InvalidInput, NotFound
from kinemap.core.space import Partition
from kinemap.formats.vectors.write import write_vectors
from kinemap.v1.common_pb2 import TRUST_RELIABLE
from tests.alignment.test_spaces import cloud, named, retrained


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two trainings of the same tokens, between which `s7` changed its meaning."""
    folder, changed = tmp_path_factory.mktemp("vectors"), cloud(0)
    changed[7] *= -1
    write_vectors(folder / "new.vec", {"token": named(cloud(0))})
    write_vectors(folder / "old.vec", {"token": retrained(changed, dimensions=16, prefix="s")})
    return folder / "new.vec", folder / "old.vec"


@pytest.fixture(scope="module")
def upgrade(client, files):
    return client.map(*files, shared_tokens=True)


def test_the_command_maps_from_nothing_and_exports_the_best_rows_first(kinemap, files, name, tmp_path):
    printed = kinemap("map", *files, "--name", name)
    assert "Verdict: reliable" in printed.out
    assert "from no pairs" in printed.out
    kinemap("export", "dictionary", name, "--out", tmp_path / "rows.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    assert sum(row["source"] == row["target"] for row in rows) >= 390
    assert f"{sum(row['confidence'] >= 0.9 for row in rows)} of {len(rows)} matches are settled" in printed.out
    assert [row["confidence"] for row in rows] == sorted((row["confidence"] for row in rows), reverse=True)


def test_the_token_that_changed_moved_most(client, upgrade):
    assert upgrade.verdict.trust == TRUST_RELIABLE
    first, second = client.matches(upgrade, by_movement=True, limit=2)
    assert (first.source, first.moved > 1.5, second.moved < 0.1) == ("s7", True, True)


def test_queries_cross_the_two_spaces(client, upgrade):
    assert client.nearest(upgrade, "s3", token_kind="source", kind="target", k=1)[0].token == "s3"


def test_transform_takes_any_number_of_new_vectors_to_either_space(client, upgrade):
    stored, old = client.space(upgrade)["source"], client.space(upgrade.inputs["target"])["token"]
    many = np.tile(cloud(0), (3, 1))
    np.testing.assert_allclose(client.transform(upgrade, many)[800:], stored.vectors, atol=1e-4)
    in_old = client.transform(upgrade, cloud(0)[3], map_name="source_to_target")
    assert old.tokens[np.linalg.norm(old.vectors - in_old, axis=1).argmin()] == "s3"


def test_pairs_come_from_a_file_and_sides_from_runs(kinemap, upgrade, tmp_path):
    (pairs := tmp_path / "pairs.tsv").write_text("".join(f"s{i}\ts{i}\n" for i in range(10, 70)) + "no\tsuch\n")
    mapped = kinemap("map", upgrade.inputs["source"], upgrade.inputs["target"], "--pairs", pairs, "--json").json
    assert (mapped["verdict"], mapped["pairs"]) == ("reliable", 60)
    assert "1 of 61 pairs" in mapped["warnings"][0]


def test_refusals(client, upgrade, files, tmp_path):
    with pytest.raises(InvalidInput, match="holds source and target vectors; choose with --source-kind"):
        client.map(upgrade, upgrade.inputs["target"])
    with pytest.raises(NotFound, match=r"no file 'missing\.vec'"):
        client.map("missing.vec", files[1])
    with pytest.raises(InvalidInput, match="add --logs"):
        client.map(*files, columns={"case": "id"})
    write_vectors(other := tmp_path / "other.vec", {"token": Partition(list("abcd"), np.eye(4, dtype=np.float32))})
    with pytest.raises(InvalidInput, match="no token is spelled alike"):
        client.map(upgrade.inputs["source"], other, shared_tokens=True)
