"""The report on a long process with doubtful rows, in a browser, on a desktop and on a phone."""

import csv

import pytest

from kinemap import Client
from tests.report.browser import PHONE

STEPS = 120
STATES = [f"S{i}" for i in range(STEPS + 1)]
LONG_LAW = "reconciliation"
# A chain, with ways back that cross it. One transition has 2 events, shared by five laws.
ROWS = [(LONG_LAW if i == 1 else f"L{i}", STATES[i], STATES[i + 1], 504.9934997558594 - i, 0.999) for i in range(STEPS)]
ROWS[-1] = (*ROWS[-1][:3], 2.0, 0.999)
ROWS += [(f"L{i}", STATES[i + 3], STATES[i], 500.0 - i, 0.8996) for i in range(2, 12)]
ROWS += [(f"L{i}", STATES[-1], STATES[50], 0.4, 0.2) for i in range(20, 25)]
ROWS += [("L30", "S60", "S70", 0.004, 0.001)]
ROWS.sort(key=lambda row: -row[3])


@pytest.fixture(scope="module")
def opened(view, client):
    """A real alignment of these tokens, whose page is given the rows above."""
    laws = [LONG_LAW if i == 1 else f"L{i}" for i in range(STEPS)]
    run = client.align([STATES] * 5, [laws] * 5, method="matching")

    def opening(device=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Client, "_dictionary_table", lambda *_: (["law", "from", "to", "count", "confidence"], ROWS))
            return view(run, device)

    return opening


@pytest.fixture(scope="module")
def loaded(opened):
    return opened()


@pytest.fixture
def report(loaded):
    yield loaded
    loaded.reset()


@pytest.fixture(scope="module")
def loaded_on_phone(opened):
    return opened(PHONE)


@pytest.fixture
def phone(loaded_on_phone):
    yield loaded_on_phone
    loaded_on_phone.reset()


def test_small_rows_are_summed_before_a_transition_is_left_out(report):
    report.page.fill("#state", "S120")
    assert set(report.texts("#machine .node text")) == {"S119", "S120", "S50"}
    assert report.text("#machine .status").startswith("All 2 transitions from or to S120")


def test_the_machine_finds_a_state_in_any_case_and_says_when_there_is_none(report):
    report.page.fill("#state", "s45")
    assert set(report.texts("#machine .node text")) == {"S44", "S45", "S46"}
    report.page.fill("#state", "S455")
    assert "S45" not in report.texts("#machine .node text")
    assert report.text("#state-message") == "No state, law or transition on this page is named “S455”."


def test_a_law_in_the_table_leads_to_its_transitions(report):
    report.page.locator("#dictionary tbody button:text-is('L2')").first.click()
    assert set(report.texts("#machine .node text")) == {"S2", "S3", "S5"}
    assert sorted(report.texts("#machine .label text")) == ["L2", "L2?"]
    assert report.is_in_window("#machine .drawing")
    assert report.texts("#chosen h4") == ["L2"]


def test_clicking_a_state_low_in_a_tall_picture_keeps_the_picture_in_the_window(report):
    assert report.page.locator("#machine .drawing").bounding_box()["height"] > 1000
    lowest = max(report.page.locator("#machine [id^=state].node").all(), key=lambda node: node.bounding_box()["y"])
    lowest.evaluate("node => node.scrollIntoView({block: 'center'})")
    lowest.click()
    assert report.is_in_window("#machine .drawing")


def test_a_state_is_chosen_by_keyboard_and_keeps_the_focus(report):
    report.page.locator("#machine .node[aria-label=S3]").press("Enter")
    assert report.page.input_value("#state") == "S3"
    assert report.page.evaluate("document.activeElement.ariaLabel") == "S3"


def test_no_arrow_shows_through_a_label(report):
    """Graphviz crosses a label only now and then, so this bends the last arrow through each."""
    on_top = """svg => [...svg.querySelectorAll("g:not(.node) > text")].map(text => {
        const [path, {x, y, width, height}] = [[...svg.querySelectorAll(".edge path")].at(-1), text.getBBox()];
        path.setAttribute("d", `M${x - 20},${y + height / 2} h${width + 40}`);
        text.scrollIntoView({block: "center"});
        const box = text.getBoundingClientRect();
        const stack = document.elementsFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return stack.filter(node => node === path || node.getAttribute("fill") === "white" || node === text)
            .map(node => node.tagName).slice(0, 3).join();
    })"""
    report.page.fill("#state", "S45")
    assert report.page.locator("#machine .drawing svg").evaluate(on_top) == ["text,rect,path"] * 2


def test_exact_matches_come_first(report):
    report.page.fill("#dictionary input", "s12")
    assert ["S12" in row[1:3] for row in report.rows("#dictionary")[:4]] == [True, True, True, False]
    report.page.click("#dictionary th:nth-child(4)")
    report.page.fill("#dictionary input", "L3")
    assert [row[0] for row in report.rows("#dictionary")[:3]] == ["L3", "L3", "L30"]


def test_no_count_is_shown_as_0_and_no_doubtful_row_as_settled(report):
    report.page.fill("#dictionary input", "S120 S50")
    assert {row[3] for row in report.rows("#dictionary")} == {"0.4"}
    report.page.fill("#dictionary input", "L30 S70")
    assert [row[3] for row in report.rows("#dictionary")] == ["<0.1"]
    report.page.fill("#dictionary input", "L2")
    report.page.select_option("#dictionary select", "doubtful")
    assert {row[4] for row in report.rows("#dictionary")} == {"0.899", "0.200"}


def test_the_download_holds_the_rows_as_they_are_searched_sorted_and_rounded(report):
    report.page.fill("#dictionary input", "0")
    for _ in range(2):
        report.page.click("#dictionary th:nth-child(1)")
    _, *rows = csv.reader(report.download("#dictionary", "csv").decode("utf-8-sig").splitlines())
    assert len(rows) == sum("0" in "".join(row[:3]) for row in ROWS)
    assert [row[:3] for row in rows[:15]] == [row[:3] for row in report.rows("#dictionary")]
    assert rows[-1] == ["L0", "S0", "S1", "505", "0.999", ""]


def test_after_back_the_controls_and_the_results_agree(report):
    report.page.fill("#state", "S45")
    report.page.fill("#token", "S7 (state)")
    report.page.fill("#dictionary input", LONG_LAW)
    report.page.select_option("#machine select", "10")
    report.page.goto("about:blank")
    report.page.go_back()
    report.wait_until_drawn()
    boxes = [report.page.input_value(box) for box in ("#state", "#token", "#dictionary input", "#machine select")]
    assert boxes == ["S45", "S7 (state)", LONG_LAW, "10"]
    assert set(report.texts("#machine .node text")) == {"S44", "S45", "S46"}
    assert report.texts("#chosen h4") == ["S7"]
    assert [row[0] for row in report.rows("#dictionary")] == [LONG_LAW]
    report.page.fill("#state", "")
    assert report.page.locator("#machine [id^=arrow]").count() == 10


def test_on_a_phone_no_word_breaks_and_every_number_is_on_screen(phone):
    faults = """() => {
        const found = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
        while (walker.nextNode()) {
            const node = walker.currentNode;
            if (node.parentElement.closest("svg, select, noscript")) continue;
            for (const word of node.data.matchAll(/\\w+/g)) {
                const range = new Range();
                range.setStart(node, word.index);
                range.setEnd(node, word.index + word[0].length);
                const boxes = [...range.getClientRects()];
                const isBroken = new Set(boxes.map(box => box.top)).size > 1;
                if (isBroken || boxes.some(box => box.right > 390)) found.push(word[0]);
            }
        }
        return found;
    }"""
    assert LONG_LAW in phone.text("#dictionary")
    assert phone.page.evaluate(faults) == []
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 390


def test_on_a_phone_a_picture_that_is_cut_says_so(phone):
    phone.page.fill("#state", "L0")
    assert not phone.page.is_visible("#machine .overflow")
    phone.page.evaluate("document.querySelector('.drawing svg').style.minWidth = '600px'")
    phone.page.evaluate("dispatchEvent(new Event('resize'))")
    assert phone.page.is_visible("#machine .overflow")


def test_on_a_phone_a_swipe_scrolls_and_a_tap_chooses(phone):
    plot = phone.plot("#space-after")
    box, view = plot.bounding_box(), "plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]"
    before, top = plot.evaluate(view), phone.page.evaluate("scrollY")
    phone.swipe(box["x"] + 100, box["y"] + 60, right=40, down=150)
    assert top - phone.page.evaluate("scrollY") > 50
    assert (phone.plot("#space-after").evaluate(view), phone.texts("#chosen h4")) == (before, [])
    label = plot.locator(".annotation-text-g").first
    token = label.text_content()
    label.tap()
    assert phone.page.text_content("#chosen h4") == token
