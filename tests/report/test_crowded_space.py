"""The report on a map with more tokens than it draws, in a browser."""

import numpy as np
import pytest
from scipy.spatial.distance import cosine

from kinemap.core.space import Partition
from kinemap.formats.vectors.write import write_vectors
from kinemap.report import bounds
from tests.report.awkward import SCRIPT
from tests.report.browser import DESKTOP

LONG = ("long " * 100).strip()
BELL = "bell\a"
TOKENS = [SCRIPT, LONG, BELL, "zero", "Crème", *(f"word{i}" for i in range(1000))]
SPARE = [f"spare{i}" for i in range(50)]  # targets that no source matches


@pytest.fixture(scope="module")
def matched(client, tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("vectors")
    old = rng.standard_normal((len(TOKENS), 8)).astype(np.float32)
    old[3] = 0
    new = np.pad(old, [(0, 0), (0, 4)]) @ np.linalg.qr(rng.standard_normal((12, 12)))[0].astype(np.float32)
    new[0] *= -1
    old = np.vstack([old, rng.standard_normal((len(SPARE), 8)).astype(np.float32)])
    for name, vectors in ("old", old), ("new", new):
        write_vectors(folder / f"{name}.jsonl", {"token": Partition((TOKENS + SPARE)[: len(vectors)], vectors)})
    return client.map(folder / "new.jsonl", folder / "old.jsonl", shared_tokens=True)


@pytest.fixture(scope="module")
def loaded(view, matched):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bounds, "POINTS", 200)
        return view(matched)


@pytest.fixture
def report(loaded):
    yield loaded
    loaded.reset()


def test_it_shows_the_token_that_moved_and_pages_through_the_rest(report, client, matched):
    assert report.texts(".verdict strong") == ["Reliable"]
    source, moved, counterpart, nearest, _ = report.rows("#moved")[0]
    assert source == counterpart == SCRIPT != nearest
    first, second = (client.vectors(matched, [SCRIPT], token_kind=kind)[0] for kind in ("source", "target"))
    assert float(moved) == pytest.approx(cosine(first, second), abs=1e-3)
    first_page = report.rows("#dictionary")
    report.page.click("#dictionary .next")
    assert report.texts("#dictionary .status")[0].startswith("Rows 16 to 30 of ")
    assert not [row for row in report.rows("#dictionary") if row in first_page]
    report.page.locator("#dictionary .previous").press("Enter")
    assert report.rows("#dictionary") == first_page
    assert report.focused() == ["BUTTON", "Previous"]


def test_without_pairs_no_column_repeats_the_target(view, client, matched):
    report = view(client.map(matched.inputs["source"], matched.inputs["target"]))
    assert report.texts("#dictionary th") == ["source", "target", "confidence", "moved"]
    assert report.texts("#moved th") == ["source", "moved", "from its counterpart", "confidence"]
    assert b"counterpart" in report.download("#dictionary", "csv")


def test_odd_tokens_get_a_label(report):
    for token, label in ("zero", "zero"), (LONG, LONG[:27] + "…"), (BELL, "bell\ufffd"):
        report.page.fill("#token", f"{token} (source)")
        assert label in report.labels("#space-after")


def test_clicking_a_label_chooses_its_own_token(report):
    for i in 10, 25, 40:
        label = report.plot("#space-after").locator(".annotation-text", has_text="word").nth(i)
        token, box = label.text_content(), label.bounding_box()
        report.page.mouse.click(box["x"] + 0.85 * box["width"], box["y"] + box["height"] / 2)
        assert report.page.text_content("#chosen h4") == token
        report.reset()


@pytest.mark.parametrize("token", ["word7", "word985"])
def test_every_listed_neighbour_is_drawn_with_its_label(report, token):
    report.page.fill("#token", f"{token} (source)")
    listed = report.texts("#chosen h5:has-text('Nearest') + ul li > :first-child")
    assert (len(listed), listed[5]) == (10, token)
    assert sorted(report.labels("#space-after")) == sorted([token, *listed])


def test_a_figure_outside_the_window_catches_up_when_it_is_scrolled_to(report):
    report.plot("#space-after").evaluate("() => scrollTo(0, 0)")
    report.page.locator("#token").evaluate("box => (box.value = 'word986', box.dispatchEvent(new Event('input')))")
    assert report.page.get_attribute("#space-after .plot", "aria-busy") == "true"
    assert "word986" not in report.texts("#space-after .annotation-text")
    assert "word986" in report.labels("#space-after")


def test_a_figure_that_leaves_the_window_for_less_than_a_frame_catches_up(report):
    report.plot("#space-after").evaluate("""async plot => {
        await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
        scrollTo(0, 0);
        await spaces.text.set("word987");
        plot.scrollIntoView();
    }""")
    assert "word987" in report.labels("#space-after")


def test_a_figure_follows_the_width_of_the_window(report):
    for size in {"width": 1000, "height": 900}, DESKTOP["viewport"]:
        report.page.set_viewport_size(size)
        report.page.wait_for_function("width => innerWidth === width", arg=size["width"])
        plot = report.plot("#space-after")
        plot.locator(f".main-svg[width='{plot.evaluate('plot => plot.clientWidth')}']").first.wait_for()
        assert report.page.evaluate("document.documentElement.scrollWidth") == size["width"]


def test_a_name_is_found_without_its_kind_its_case_or_its_accents(report):
    for typed, token in ("word7", "word7"), (" WORD545 ", "word545"), ("creme", "Crème"):
        report.page.fill("#token", typed)
        assert report.texts("#chosen h4") == [token]
    report.page.click("#token-message button:has-text('Crème (target)')")
    assert (report.texts("#chosen .kind"), report.page.input_value("#token")) == (["target"], "Crème (target)")


def test_typing_past_a_shorter_name_finds_the_longer_and_then_says_there_is_none(report):
    report.page.fill("#token", "word9")
    report.page.locator("#token").press_sequentially("85")
    assert report.texts("#chosen h4") == ["word985"]
    report.page.locator("#token").press_sequentially("5")
    assert report.texts("#chosen h4") == []
    assert report.text("#token-message") == "No token on this page is named “word9855”."
    report.page.fill("#token", "ord985")
    report.page.press("#token", "Enter")
    assert report.texts("#chosen h4") == ["word985"]


def test_a_rare_token_in_a_table_leads_to_its_point(report):
    report.page.fill("#dictionary input", "word999")
    report.page.locator("#dictionary tbody button").nth(1).click()
    assert (report.texts("#chosen .kind"), report.texts("#chosen h4")) == (["target"], ["word999"])
    assert report.is_in_window("#chosen h4")
    assert "word999" in report.labels("#space-after")


def test_following_a_neighbour_by_keyboard_keeps_the_focus_and_back_returns(report):
    report.page.fill("#token", "word7 (source)")
    neighbour = report.page.locator("#chosen h5:has-text('Nearest sources') + ul button").first
    token = neighbour.text_content()
    neighbour.press("Enter")
    assert report.focused() == ["H4", token]
    report.back()
    assert (report.texts("#chosen h4"), report.page.input_value("#token")) == (["word7"], "word7 (source)")


def test_the_buttons_zoom_about_the_chosen_point(report):
    report.page.fill("#token", "word7")
    read = """plot => [plot.layout.xaxis.range, plot.data.find(trace => trace.marker?.symbol === "circle-open").x[0]]"""
    whole, x = report.plot("#space-after").evaluate(read)
    report.page.click("#space-after [aria-label='Zoom in']")
    zoomed, _ = report.plot("#space-after").evaluate(read)
    assert zoomed == pytest.approx([x - np.ptp(whole) / 4, x + np.ptp(whole) / 4])
    report.page.click("#space-after [aria-label='Zoom out']")
    assert report.plot("#space-after").evaluate(read)[0] == whole


def test_every_token_has_the_neighbours_that_nearest_gives(report, client, matched):
    assert report.page.evaluate("points.filter(point => !point.near).length") == 0
    report.page.fill("#token", SPARE[-1])
    nearest = client.nearest(matched, SPARE[-1], token_kind="target", kind="source", k=5)
    assert report.texts("#chosen h5:has-text('Nearest sources') + ul button") == [one.token for one in nearest]


def test_a_zoomed_view_widens_to_hold_the_listed_neighbours(report):
    report.page.fill("#token", "word7 (source)")
    for _ in range(4):
        report.page.click("#space-after [aria-label='Zoom in']")
    report.page.fill("#token", "word7 (target)")
    listed = report.texts("#chosen h5:has-text('Nearest') + ul li > :first-child")
    assert set(report.labels("#space-after")) == {"word7", *listed}
