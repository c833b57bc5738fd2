"""The report command, and the parts of a report that need no browser."""

import json
import re
import webbrowser

import numpy as np
import pytest

from kinemap.report import bounds
from kinemap.report.projection import project
from kinemap.report.tables import table_of
from tests.report.awkward import SCRIPT


def data_of(path):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text("utf-8"), re.DOTALL)[1])


def test_it_writes_one_file_and_opens_it_on_request(kinemap, alignment, tmp_path, monkeypatch):
    opened, out = [], tmp_path / "a #1.html"
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or True)
    assert kinemap("report", alignment.name, "--out", out, "--json").json == {"out": str(out)}
    first = out.read_bytes()
    assert (opened, list(tmp_path.iterdir())) == ([], [out])
    assert SCRIPT.encode() not in first
    assert kinemap("report", alignment.name, "--out", out, "--open").code == 0
    assert opened == [out.as_uri()]
    assert out.read_bytes() == first


def test_the_map_brings_laws_between_their_states(kinemap, alignment, tmp_path):
    assert kinemap("report", alignment.id, "--out", tmp_path / "r.html").code == 0
    data = data_of(tmp_path / "r.html")
    states, laws = (kind["tokens"] for kind in data["spaces"]["kinds"])
    rows = [[laws.index(law), states.index(a), states.index(b)] for law, a, b, *_ in data["dictionary"]["rows"]]

    def gap(figure):
        (law, *ends), (state_xy, law_xy) = np.transpose(rows), map(np.array, data["spaces"]["figures"][figure]["xy"])
        return np.linalg.norm(law_xy[law] - state_xy[ends].mean(axis=0), axis=1).mean()

    assert gap("after") < gap("before") / 2


def test_refusals_name_the_fix_and_write_nothing(kinemap, alignment, tmp_path):
    for run, file, words in (
        (alignment.id, "r.pdf", "end 'r.pdf' in .html"),
        (alignment.inputs["states"], "r.html", "name an alignment, a map or a knowledge base"),
        ("no-such-run", "r.html", "no-such-run"),
        (alignment.id, "missing/r.html", "cannot write"),
    ):
        refused = kinemap("report", run, "--out", tmp_path / file)
        assert refused.code == 1
        assert words in refused.err
    assert not list(tmp_path.iterdir())


def test_long_tokens_cannot_swell_a_table():
    table = table_of(["law", "count"], (["x" * 4096, 1.0] for _ in range(5000)), total=5000)
    assert len(table["rows"]) == bounds.CHARACTERS // 4096
    assert len(json.dumps(table)) < 3 * bounds.CHARACTERS


def test_a_plane_keeps_its_distances_when_projected():
    rng = np.random.default_rng(0)
    flat = rng.standard_normal((20, 2)) * [3, 1]
    projection = project(flat @ np.linalg.qr(rng.standard_normal((9, 2)))[0].T + 5)
    xy = np.array(projection["xy"])
    np.testing.assert_allclose(*(np.linalg.norm(p[:, None] - p, axis=2) for p in (xy, flat)), atol=1e-3)
    assert sum(projection["variance"]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (3, 1), (4, 4)])
def test_points_with_no_spread_lie_at_the_origin(shape):
    assert project(np.ones(shape)) == {"xy": [[0, 0]] * shape[0], "variance": [0, 0]}


def test_a_page_carries_the_licence_of_each_library_in_it(kinemap, alignment, tmp_path):
    assert kinemap("report", alignment.id, "--out", tmp_path / "r.html").code == 0
    footer = (tmp_path / "r.html").read_text("utf-8").partition("<footer>")[2].partition("</footer>")[0]
    assert "plotly.js, Viz.js, Graphviz, Expat" in footer
    assert footer.count("Permission is hereby granted") == 3
    for words in (
        "Plotly Technologies",
        "Michael Daines",
        "Eclipse Public License - v 2.0",
        "gitlab.com/graphviz",
    ):
        assert words in footer
