"""The report on an alignment, in a browser. One page serves every test, as loading it is the slow part."""

import csv
import shlex
import struct
from xml.etree import ElementTree

import pytest

from kinemap.report import bounds
from tests.report.awkward import CLOSER, EDGES, FORMULA, LAWS, SCRIPT, SETTLED, SLASHES, STATES
from tests.report.browser import Viewer

SVG = "{http://www.w3.org/2000/svg}"
ARROWS = "#machine .edge[id^=arrow]"
FIGURES = "#space-first", "#space-second", "#space-before", "#space-after"


@pytest.fixture(scope="module")
def loaded(view, alignment):
    return view(alignment)


@pytest.fixture
def report(loaded):
    yield loaded
    loaded.reset()


def arrows(report):
    """Each arrow's first law, with its width and whether it is dashed."""
    read = """edges => edges.map(edge => [
        document.querySelector(`#${edge.id.replace("arrow", "label")} text`).textContent,
        [Number(edge.querySelector("path").getAttribute("stroke-width") ?? 1),
         edge.querySelector("path").hasAttribute("stroke-dasharray")]])"""
    return dict(report.page.locator(ARROWS).evaluate_all(read))


def test_the_verdict_leads_with_its_meaning_and_the_amount_in_doubt(report, client, alignment):
    rows = client.dictionary(alignment)
    assert report.texts("h1") == ["report <b>&"]
    assert report.text("body").count("A law is an action") == 1
    assert report.text(".verdict").startswith(
        "Reliable The logs describe the same system. You can use the settled rows."
    )
    assert report.text("#doubt").startswith(f"{len(SETTLED)} of {len(rows)} rows are settled")
    assert report.text("#doubt").endswith(f"The other {len(rows) - len(SETTLED)} are in doubt.")
    assert report.text("#reason") == alignment.verdict.reason
    shown = dict(zip(report.texts(".score h4"), report.texts(".score .value"), strict=True))
    assert len(shown) == len(alignment.verdict.evidence)
    assert all(float(shown[s.title]) == pytest.approx(s.value, abs=0.5) for s in alignment.verdict.evidence if s.title)
    assert report.page.locator("#join, [name=colour]").count() == 0


def test_a_folded_list_of_scores_looks_folded(report):
    read = "titles => titles.map(title => getComputedStyle(title, '::before').content)"
    assert report.page.locator("#evidence summary b").evaluate_all(read) == ['"▾"', '"▸"']


def test_the_machine_shows_names_counts_and_doubt(report):
    assert set(report.texts("#machine .node text")) == STATES
    drawn = arrows(report)
    assert {law for law, (_, dashed) in drawn.items() if not dashed} == {law for law, _, _ in SETTLED}
    assert set() < {law for law, (_, dashed) in drawn.items() if dashed} <= {"left?", "right?"}
    assert report.page.locator(ARROWS).count() == len(EDGES)
    assert drawn[SCRIPT][0] > drawn[FORMULA][0] > drawn["back"][0]


def test_clicking_a_state_shows_its_surroundings(report):
    report.page.locator("#machine .node", has_text="Done").click()
    assert set(report.texts("#machine .node text")) == {SCRIPT, "Done", "Twin A", "Twin B"}
    report.page.fill("#state", SLASHES)
    assert set(report.texts("#machine .node text")) == {"New", CLOSER, SLASHES, SCRIPT}
    report.page.click("#machine .reset")
    assert set(report.texts("#machine .node text")) == STATES


def test_fewer_arrows_keep_the_most_frequent(report):
    report.page.select_option("#machine select", "10")
    count, drawn, status = report.page.locator(ARROWS).count(), arrows(report), report.texts("#machine .status")[0]
    assert count == 10
    assert "back" not in drawn
    assert "10 of 11 transitions" in status


def laid_out(report, rows):
    """Each state's position from the left, and the arrows' labels, for other rows than the page's own."""
    draw = """async (rows) => {
        const transitions = transitionsOf({columns: [], rows});
        const states = [...statesOf(transitions)];
        const svg = bestLayout(await Viz.instance(), machineGraph(states, transitions, plainLook(null)), 1100);
        const x = (i) => Number(svg.querySelector(`#state${i} text`).getAttribute("x"));
        return [Object.fromEntries(states.map((state, i) => [state, x(i)])),
                [...svg.querySelectorAll(".edge text, .node text + text")].map(text => text.textContent.trim())];
    }"""
    return report.page.evaluate(draw, rows)


def test_a_rare_way_back_does_not_turn_the_main_path_around(report):
    steps = [("a", "c", 90), ("c", "d", 95), ("a", "b", 80), ("b", "c", 70), ("d", "b", 2)]
    left, _ = laid_out(report, [["law", source, target, count, 1] for source, target, count in steps])
    assert sorted(left, key=left.get) == ["a", "b", "c", "d"]


def test_a_hub_has_leaves_on_both_sides(report):
    pairs = [pair for i in range(8) for pair in (("hub", f"leaf{i}"), (f"leaf{i}", "hub"))]
    left, _ = laid_out(report, [["law", *pair, 10, 1] for pair in pairs])
    assert sum(x < left["hub"] for x in left.values()) == 4


def test_opening_idle_shared_and_unmatched_laws(report):
    unmatched = ["lost", None, None, 9, 0]
    rows = [["open", None, "a", 99, 1], ["note", "a", "a", 60, 1], ["call", "a", "a", 30, 0.6], ["x", "a", "a", 1, 1]]
    assert sorted(laid_out(report, [*rows, unmatched])[1]) == ["open", "↻ +1 more", "↻ call?", "↻ note"]
    assert laid_out(report, [unmatched]) == [{}, []]


def test_the_dictionary_is_searched_and_sorted(report):
    assert {tuple(row[:3]) for row in report.rows("#dictionary")} >= SETTLED
    for sign in 1, -1:
        report.page.click("#dictionary th:has-text('events')")
        counts = [sign * int(row[3].split()[0].replace(",", "")) for row in report.rows("#dictionary")]
        assert counts == sorted(counts)
    report.page.fill("#dictionary input", "new ALERT(1)")
    assert sorted(row[1] for row in report.rows("#dictionary")) == sorted(["New", SCRIPT])
    report.page.fill("#dictionary input", "no such thing")
    assert report.texts("#dictionary .status") == ["No rows"]


def test_the_dictionary_downloads_as_the_export_spells_it(report, client, alignment, tmp_path):
    client.export_dictionary(alignment, tmp_path / "rows.csv")
    downloaded, exported = report.download("#dictionary", "csv"), (tmp_path / "rows.csv").read_bytes()
    assert downloaded.splitlines()[0] == exported.splitlines()[0]  # with its byte-order mark
    names = [sorted(row[:3] for row in csv.reader(file.decode().splitlines())) for file in (downloaded, exported)]
    assert names[0] == names[1]
    assert b"\r\n'=1+1,New," in downloaded


def test_an_inferred_count_has_no_range_and_the_page_says_that_it_may_be_far_off(report, client, alignment):
    assert not [row for row in client.dictionary(alignment) if row.HasField("count_low") or row.HasField("count_high")]
    assert not {"count_low", "count_high"} & set(client.dictionary_frame(alignment))
    notes = " ".join(report.texts(".terms dd"))
    assert "can be far off" in notes and "range" not in notes


def test_answers_survive_back_and_a_second_round(report, browser, kinemap, client, tmp_path, monkeypatch):
    report.page.locator("#machine .node", has_text="Done").click()
    question = report.page.locator(".question").first
    law = question.locator("h4").inner_text().split()[2]
    question.locator("li", has_text="Done → Twin A").locator("select").select_option("no")
    report.back()
    assert report.page.input_value("#state") == ""
    assert report.text("#questions .status") == "1 answer so far."
    sheet = list(csv.reader(report.download("#questions", "csv", "answers.csv").decode("utf-8-sig").splitlines()))
    assert [row[1:4] for row in sheet if row[-1] == "no"] == [[law, "Done", "Twin A"]]

    # An answer that settles nothing, so that there is a second round.
    rows = sheet[0], ["", FORMULA, "New", SLASHES, "", "yes"], ["", "finish", "New", "Done", "", "no"]
    with (tmp_path / "answers.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    monkeypatch.chdir(tmp_path)

    def follow_the_steps(page):
        for step in "#align-again", "#report-again":
            program, *arguments = shlex.split(page.text_content(step))
            arguments = ["answered" if word == "report <b>&" else word for word in arguments]  # other tests share it
            assert (program, kinemap(*arguments).code) == ("kinemap", 0)

    follow_the_steps(report.page)
    second = Viewer(browser, tmp_path / "report.html")
    assert second.text("#questions .status") == "2 answers so far."
    question = second.page.locator(".question", has_text=law).first
    law = question.locator("h4").inner_text().split()[2]
    question.locator("li", has_text="Done → Twin B").locator("select").select_option("yes")
    question.locator("li", has_text="Anywhere else").locator("select").select_option("nowhere")
    (tmp_path / "answers.csv").write_bytes(second.download("#questions", "csv", "answers.csv"))
    follow_the_steps(second.page)
    assert {(row.law, row.source, row.target, row.forbidden) for row in client.answers("answered")} == {
        (FORMULA, "New", SLASHES, False),
        ("finish", "New", "Done", True),
        (law, "Done", "Twin B", False),
        (law, "", "", False),
    }
    settled = client.dictionary("answered", law=law, min_confidence=0.9)
    assert [(row.source, row.target) for row in settled] == [("Done", "Twin B")]
    kinemap("review", "answered", "--out", "third.csv")
    assert (tmp_path / "third.csv").read_text("utf-8").count("Answered earlier.") == 4


def test_a_question_counts_only_the_events_of_its_own_law(report, client, alignment):
    text = report.page.locator(".question").first.inner_text()
    rows = client.dictionary(alignment, law=text.split()[2])
    wrong = sum(row.count * (1 - row.confidence) for row in rows)
    assert f"Events that an answer may correct: about {wrong:,.0f}. It also bears on 1 other action." in text


def test_the_laws_that_are_called_placed_have_a_settled_row(report):
    assert f"{len(SETTLED)} of {len(LAWS)} laws placed among {len(STATES)} states, and 2 more only guessed" in (
        report.text("header")
    )


@pytest.mark.parametrize("arrow", [" → ", "->"])
def test_a_transition_is_found_by_its_arrow(report, arrow):
    report.page.fill("#dictionary input", f"new{arrow}{SLASHES}")
    assert [row[:3] for row in report.rows("#dictionary")] == [[FORMULA, "New", SLASHES]]
    report.page.fill("#dictionary input", f"{arrow}New")
    assert {row[0] for row in report.rows("#dictionary")} == {law for _, law, to, _ in EDGES if to == "New"}
    report.page.fill("#state", f"new{arrow}{SLASHES}")
    assert (set(report.texts("#machine .node text")), list(arrows(report))) == ({"New", SLASHES}, [FORMULA])


def test_long_names_break_between_words_and_stay_apart(report):
    stem = "com.example.orders.fulfilment.warehouse.international.PickingAndPackingStep"
    names = [f"{stem}{end}" for end in ("One", "Two", "Two" + "x" * 90 + "a", "Two" + "x" * 90 + "b")]
    names += [f"{stem}.{middle}.{stem}" for middle in ("Left", "Right")]
    forms = report.page.evaluate("names => (nameApart(names), names.map(one => [shortened(one), wrapped(one)]))", names)
    labels, boxes = zip(*forms, strict=True)
    assert len(set(labels)) == len({"".join(lines) for lines in boxes}) == len(names)
    assert [label[-7:] for label in labels[:2]] == ["StepOne", "StepTwo"]
    assert "Left" in labels[4] and "Right" in labels[5]
    wrap = "name => wrapped(name)"
    assert report.page.evaluate(wrap, "AWAITING_CUSTOMER_CONFIRMATION_OF_DELIVERY") == [
        "AWAITING_CUSTOMER_",
        "CONFIRMATION_OF_DELIVERY",
    ]
    lines = """name => {
        const box = document.body.appendChild(element("div", {style: "width: 130px"}, link(name, null)));
        const broken = [...box.firstChild.childNodes].filter(node => {
            const range = new Range();
            range.selectNodeContents(node);
            return range.getClientRects().length > 1;
        });
        box.remove();
        return broken.length;
    }"""
    assert report.page.evaluate(lines, stem) == 0


def test_a_command_wraps_only_at_its_spaces_and_is_copied_whole(report):
    read = """command => {
        const [broken, walker] = [new Set(), document.createTreeWalker(command, NodeFilter.SHOW_TEXT)];
        while (walker.nextNode())
            for (const word of walker.currentNode.data.matchAll(/\\S+/g)) {
                const range = new Range();
                range.setStart(walker.currentNode, word.index);
                range.setEnd(walker.currentNode, word.index + word[0].length);
                for (let letters = 26; letters < 50; letters++) {
                    command.style.width = `${letters}ch`;
                    if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.add(word[0]);
                }
            }
        getSelection().selectAllChildren(command);
        return [[...broken], getSelection().toString()];
    }"""
    assert report.page.locator("#align-again").evaluate(read) == [[], report.page.text_content("#align-again")]


def test_each_figure_draws_its_tokens_as_text(report):
    for figure, tokens in zip(FIGURES, (STATES, LAWS, [*STATES, *LAWS], [*STATES, *LAWS]), strict=True):
        hovered = report.plot(figure).evaluate("plot => plot.data.slice(0, 2).flatMap(trace => trace.hovertext)")
        assert len(hovered) == len(tokens)
        assert set(report.labels(figure)) <= set(tokens)
    for law in LAWS:
        report.page.fill("#token", f"{law} (law)")
        assert law in report.labels("#space-after")
    assert report.page.locator("main a, main img, main script").count() == 0


def test_clicking_a_law_shows_its_neighbours_and_its_triangle(report, client, alignment):
    position = """(plot, law) => {
        const trace = plot.data.find(trace => trace.name === "law");
        const point = [...plot.querySelectorAll(".trace")][plot.data.indexOf(trace)].querySelectorAll(".point")[
            trace.customdata.indexOf(pointOf("law", law).number)];
        const box = point.getBoundingClientRect();
        return [box.x + box.width / 2, box.y + box.height / 2];
    }"""
    x, y = report.plot("#space-after").evaluate(position, SCRIPT)
    report.page.mouse.move(x, y)
    # Plotly finds the point under the mouse by a timer, and a click goes to the point that it last found.
    assert report.page.text_content("#space-after .hovertext") == SCRIPT
    report.page.mouse.click(x, y)
    assert report.page.text_content("#chosen h4") == SCRIPT

    assert report.texts("#chosen ul:nth-of-type(1) li > :first-child") == [f"New → {CLOSER}"]
    nearest = client.nearest(alignment, SCRIPT, token_kind="law", kind="state", k=5)
    listed = report.texts("#chosen h5:has-text('Nearest states') + ul button")
    assert listed == [neighbour.token for neighbour in nearest]
    corners = report.plot("#space-after").evaluate("plot => plot.data.find(trace => trace.name === 'triangle').x")
    tokens = [("law", SCRIPT), ("state", "New"), ("state", CLOSER)]
    assert corners[:3] == report.page.evaluate(
        "keys => keys.map(key => pointOf(...key)).map(p => figures.after.xy[p.side][p.rank][0])", tokens
    )

    report.page.locator("#chosen h5:has-text('Nearest states') + ul button").first.click()
    assert report.texts("#chosen h4") == [listed[0]]


def test_dragging_zooms_and_a_double_click_only_zooms_out(report):
    def width():
        return report.plot("#space-after").evaluate("({layout: {xaxis}}) => xaxis.range[1] - xaxis.range[0]")

    whole, box = width(), report.plot("#space-after").bounding_box()
    report.page.mouse.move(box["x"] + 35, box["y"] + 15)
    report.page.mouse.down()
    report.page.mouse.move(box["x"] + 400, box["y"] + 400, steps=3)
    report.page.mouse.up()
    zoomed = width()
    assert zoomed < whole / 2
    label = report.plot("#space-after").locator(".annotation-text-g").first.bounding_box()
    report.page.mouse.dblclick(label["x"] + 3, label["y"] + 3)
    report.page.wait_for_function("() => !document.querySelector('#chosen h4')")
    assert width() == whole


def test_a_double_click_chooses_what_was_under_its_first_click(report):
    report.page.fill("#token", "New")
    neighbour = report.page.locator("#chosen h5:has-text('Nearest states') + ul button").first
    token = neighbour.text_content()
    neighbour.dblclick()
    assert report.texts("#chosen h4") == [token]
    report.back()
    assert report.texts("#chosen h4") == ["New"]


@pytest.mark.parametrize("part", ["#machine", "#space-after"])
def test_pictures_download_as_svg_and_png(report, part):
    report.page.fill("#token", f"{SCRIPT} (law)")
    drawing = ElementTree.fromstring(report.download(part, "svg"))
    texts = ["".join(text.itertext()).strip() for text in drawing.iter(f"{SVG}text")]
    assert SCRIPT in texts
    assert texts[0].startswith("report <b>&: ") and texts[1].startswith("Verdict: reliable. The logs describe")
    assert {"#machine": "in doubt, as is a law with a question mark", "#space-after": "law"}[part] in texts[-5:]
    assert not {f"{SVG}script", f"{SVG}a", f"{SVG}image"} & {node.tag for node in drawing.iter()}
    picture = report.download(part, "png")
    assert picture.startswith(b"\x89PNG")
    assert struct.unpack(">I", picture[16:20])[0] > 800


def test_the_policy_forbids_requests_and_other_scripts(report):
    assert report.page.evaluate("fetch('data:text/plain,x').then(() => 'allowed', () => 'refused')") == "refused"
    report.page.evaluate("document.body.append(element('script', {}, 'window.ran = true'))")
    assert report.page.evaluate("window.ran") is None
    assert all("Content Security Policy" in fault for fault in report.faults)
    report.faults.clear()


def test_a_large_run_is_cut_and_says_so(view, alignment, monkeypatch):
    monkeypatch.setattr(bounds, "ROWS", 4)
    monkeypatch.setattr(bounds, "POINTS", 3)
    report = view(alignment)
    notes = " ".join(" ".join(report.texts(".note, .status")).split())
    assert len(report.rows("#dictionary")) == 4
    assert "the 4 rows with the most events" in notes
    assert "in the dictionary's first 4 rows" in notes
    assert f"The 3 most frequent of {len(LAWS)} laws are drawn" in notes
    assert report.faults == []
