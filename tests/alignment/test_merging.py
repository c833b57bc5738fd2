"""The merged log and the explanations, from links written out by hand so that every cell is known.

They are written as format 2 stored them, so every test also passes through the migration.
"""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest

from kinemap.alignment.replies.explanation import LinkedLogs
from kinemap.alignment.replies.links import link_fields
from kinemap.core.alignment import Dictionary
from kinemap.core.errors import NotFound
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.core.source import Source
from kinemap.formats.logs import write_xes as xes
from kinemap.merged import others, rows, tables
from kinemap.merged.rows import Side, at_least, linked_rows
from kinemap.store.links import links_from

NAN = np.nan
AHEAD = 3600


def log_of(cases, ahead=0):
    log = Log.from_sequences([[token for token, _ in events] for events in cases.values()])
    times = np.array([time + ahead for events in cases.values() for _, time in events], float)
    return replace(log, cases=list(cases), times=times)


def side_of(log, other_cases=(), other_times=(), eventless=()):
    """The table has the events backwards, and then the other rows."""
    events, rows = len(log.tokens), len(log.tokens) + len(other_cases)
    others = np.arange(events, rows), np.array(other_cases, int), np.array(other_times, float), eventless
    return Side(log, Source(rows, ["ref"], np.arange(events)[::-1], *others), "log.csv")


STATES = log_of(
    {
        "A": [("New", 10), ("Booting", 21), ("Running", 25), ("Expired", 90)],  # events 0 to 3
        "B": [("Running", 210)],  # 4: the export began after it was opened
        "C": [("New", 300), ("Expired", 390)],  # 5 and 6: not in the law log
    }
)
LAWS = log_of(
    {
        "C": [("open", 9), ("boot", 500)],  # events 0 and 1: not in the state log, which has another C
        "x": [("open", 10), ("boot", 20), ("note", 30)],  # 2 to 4: is A
        "y": [("note", 200), ("boot", 208)],  # 5 and 6: is B
    },
    AHEAD,
)
FORMAT_2 = dict(  # noqa: C408
    basis="times",
    clock_times=np.array([AHEAD, AHEAD + 500.0]),
    clock_ahead=np.array([AHEAD, AHEAD], float),
    state_case=np.array([0, 0, 1, 1, 2]),
    law_case=np.array([1, 0, 2, 0, 0]),
    confidence=np.array([0.999, 0.001, 0.6, 0.3, 0.002]),
    id_evidence=np.zeros(5),
    event_evidence=np.array([14.0, -1, 2, 1.5, -4]),
    partner=np.array([1, 2, -1]),
    rival=np.array([0, 0, 0]),
    cause=np.array([2, 3, 3, -1, 6, -1, -1]),
    cause_confidence=np.array([0.99, 0.98, 0.97, 0.96, 0.6, NAN, NAN]),
    evidence=np.array([5.0, 7, 2, 0, 2, 0, 0]),
    rival_cause=np.array([0, -1, -1, -1, 1, -1, -1]),
    rival_evidence=np.array([4.0, -3.5, -1.5, 0, 1.5, -4, 0]),
    action_case=np.array([-1, -1, 0, 0, 0, 1, 1]),
    action_after=np.array([-1, -1, -1, 0, 2, -1, -1]),
    action_confidence=np.array([NAN, NAN, 0.99, 0.98, 0.95, 0.5, 0.6]),
)
LINKS = links_from(FORMAT_2, STATES, LAWS)
BOOT = Dictionary(STATES.vocabulary, LAWS.vocabulary, *np.array([[1], [0], [1]]), *np.array([[9.0], [1], [1.5]]))
MERGED = [  # case, state_case, law_case, time, law, from, to, lag, confidence, state:ref, law:ref
    ("A", "A", "x", 10, "open", None, "New", 0, 0.99, "s6", "l4"),
    ("A", "A", "x", 21, "boot", "New", "Booting", 1, 0.98, "s5", "l3"),
    ("A", "A", "x", 25, "boot", "Booting", "Running", 5, 0.97, "s4", "l3"),
    ("A", "A", "x", 30, "note", "Running", "Running", None, 0.95, None, "l2"),
    ("A", "A", "x", 90, None, "Running", "Expired", None, 0.96, "s3", None),
    ("B", "B", "y", 200, "note", None, None, None, 0.5, None, "l1"),
    ("B", "B", "y", 210, "boot", None, "Running", 2, 0.6, "s2", "l0"),
    ("C", "C", None, 300, None, None, "New", None, None, "s1", None),
    ("C", "C", None, 390, None, "New", "Expired", None, None, "s0", None),
    ("law:C", None, "C", 9, "open", None, None, None, None, None, "l6"),
    ("law:C", None, "C", 500, "boot", None, None, None, None, None, "l5"),
]


NO_PAIRS = dict.fromkeys(["state_case", "law_case", "confidence", "id_evidence", "event_evidence"], np.zeros(0, int))


def changed(laws=LAWS, **fields):
    return links_from(FORMAT_2 | fields, STATES, laws)


def merged(states, laws, links=LINKS):
    cells = {
        level: pa.table({"ref": pa.array([f"{level[0]}{row}" for row in range(side.source.rows)], pa.large_string())})
        for level, side in (("state", states), ("law", laws))
    }
    columns = tables.events_schema(states, laws).names
    batches = tables.event_batches(states, laws, links, linked_rows(states, laws, links), cells, columns)
    found = pa.concat_tables(batches).drop_columns(["link_confidence", "log"]).to_pylist()
    return [tuple((row | {"time": row["time"] and row["time"].timestamp()}).values()) for row in found]


@pytest.fixture(params=[2, 1000], ids=["many batches", "one batch"])
def _batches(request, monkeypatch):
    for module in rows, others:
        monkeypatch.setattr(module, "BATCH_ROWS", request.param)


@pytest.mark.usefixtures("_batches")
def test_each_kind_of_row_has_what_is_known_and_nothing_more():
    assert merged(side_of(STATES), side_of(LAWS)) == MERGED


@pytest.mark.usefixtures("_batches")
def test_rows_with_no_event_join_their_case_by_time():
    states = side_of(STATES, [3, 0, -1, 0], [5, NAN, 1, 22], ["D"])
    laws = side_of(LAWS, [2, 0], [AHEAD + 199, AHEAD + 100])
    expected = list(MERGED)
    for place, cases, time, refs in [
        (11, (None, None, None), 1, ("s9", None)),
        (10, ("law:C", None, "C"), 100, (None, "l8")),
        (9, ("D", "D", None), 5, ("s7", None)),
        (5, ("B", "B", "y"), 199, (None, "l7")),
        (5, ("A", "A", "x"), None, ("s8", None)),
        (2, ("A", "A", "x"), 22, ("s10", None)),
    ]:
        expected.insert(place, (*cases, time, *[None] * 5, *refs))
    assert merged(states, laws) == expected


def test_an_unlinked_law_case_keeps_its_id_unless_the_state_log_uses_it():
    def last_case(state_ids, law_ids):
        return merged(side_of(replace(STATES, cases=state_ids)), side_of(replace(LAWS, cases=law_ids)))[-1][0]

    assert last_case(["A", "B", "C"], ["z", "A", "B"]) == "z"
    assert last_case(["law:C", "B", "C"], ["C", "x", "y"]) == "law:law:C"
    assert last_case(None, None) == "law:1"


def test_actions_without_cases_take_the_case_of_their_change():
    laws = replace(LAWS, cases=None, offsets=np.array([0, 7]))
    found = merged(
        side_of(STATES), side_of(laws), changed(laws, basis="events", partner=np.full(3, UNLINKED), **NO_PAIRS)
    )
    assert found == [(row[1], row[1], None, *row[3:]) for row in MERGED]


def test_format_2_keeps_the_evidence_of_actions_without_cases():
    laws = replace(LAWS, cases=None, offsets=np.array([0, 7]))
    links = changed(laws, basis="events", partner=np.full(3, UNLINKED), **NO_PAIRS)
    assert links.weights[np.argsort(links.action), 0].tolist() == [5, 9, 0, 0, 2]
    assert links.anchor_weight[links.first_anchor[0] :][:3].tolist() == [5, 7, 2]


def test_an_action_after_the_state_log_was_cut_off_has_no_state():
    confidence = np.where(np.arange(7) == 4, NAN, LINKS.action_confidence)
    found = merged(side_of(STATES), side_of(LAWS), replace(LINKS, action_confidence=confidence))
    assert found[3] == ("A", "A", "x", 30, "note", None, None, None, None, None, "l2")


def test_links_below_a_confidence_are_undone_and_their_rows_kept():
    assert merged(side_of(STATES), side_of(LAWS), at_least(0.6, LINKS, STATES)) == MERGED
    assert merged(side_of(STATES), side_of(LAWS), at_least(0.9, LINKS, STATES)) == [
        *MERGED[:5],
        ("B", "B", None, 210, None, None, "Running", None, None, "s2", None),
        *MERGED[7:],
        ("law:y", None, "y", 200, "note", None, None, None, None, None, "l1"),
        ("law:y", None, "y", 208, "boot", None, None, None, None, None, "l0"),
    ]


def test_a_state_that_is_only_an_old_value_gets_no_row():
    states = side_of(STATES)
    states.source.event_row[5] = -1
    assert merged(states, side_of(LAWS)) == MERGED[:7] + MERGED[8:]


def test_each_case_lists_its_best_candidate_and_only_one_in_doubt_its_rivals():
    found = [
        tuple(row.values()) for row in tables.cases_table(STATES, side_of(LAWS), LINKS).drop_columns("log").to_pylist()
    ]
    assert found == [("A", "x", 0.999, True), ("B", "y", 0.6, True), ("B", "C", 0.3, False), ("C", "C", 0.002, False)]


def test_the_result_counts_the_links_and_describes_the_clock():
    knots, ahead = np.array([0, 864_000, 864_000, 8_640_000.0]), np.array([0, 20, 3620, 3800.0])
    result = link_fields(STATES, LAWS, changed(clock_times=knots, clock_ahead=ahead))
    assert (result.linked_cases, result.confident_links, result.automatic_changes) == (2, 1, 1)
    assert (result.clock_offset, result.clock_drift) == pytest.approx((3700, 2))
    assert [(step.time.seconds, step.seconds) for step in result.clock_steps] == [(864_000, 3600)]


def timeline(comparison):
    return [(row.state, row.law, row.weight) for row in comparison.rows]


def test_a_link_is_explained_beside_its_rival_from_either_id():
    linked = LinkedLogs(STATES, side_of(LAWS), LINKS, BOOT)
    reply = linked.explain("A")
    assert reply == linked.explain("x")
    assert "'A' of the state log is case 'x' of the law log, with confidence 0.999" in reply.summary
    assert timeline(reply.link) == [
        ("New", "open", "strongly for"),
        ("Booting", "boot", "strongly for"),
        ("Running", "boot", "for"),
        ("", "note", ""),
        ("Expired", "", "neutral"),
    ]
    boot = reply.link.rows[1]
    assert (boot.state_time.seconds, boot.law_time.seconds, boot.lag, boot.usual_lag) == (21, 20, 1, 1.5)
    assert timeline(reply.rival) == [
        ("New", "open", "strongly for"),
        ("Booting", "", "strongly against"),
        ("Running", "", "against"),
        ("Expired", "", "neutral"),
        ("", "boot", ""),
    ]
    assert reply.rival.reasons[-1] == (
        "The change to 'Booting' tells them apart best: 'x' has 'boot' 1 s before it, while 'C' has no action for it."
    )


def test_doubtful_unlinked_and_unknown_cases_are_explained():
    linked = LinkedLogs(STATES, side_of(LAWS), LINKS, BOOT)
    assert "may be case 'y'" in linked.explain("B").summary
    assert "fits about as well" in linked.explain("B").summary
    assert linked.explain("C").summary.startswith("Case 'C' of the state log is not linked. The closest case is 'C'")
    alone = linked.explain("C", "law")
    assert alone == linked.explain("law:C")
    assert alone.summary == "Case 'C' of the law log is not linked. The closest case is 'B', with confidence 0.300."
    assert timeline(alone.link) == [("", "open", ""), ("", "boot", "")]
    with pytest.raises(NotFound, match="no case 'x' in the state log; give an id such as 'A'"):
        linked.explain("x", "state")


def with_edges(state_case, law_case, confidence):
    edges = {"state_case": np.array(state_case), "law_case": np.array(law_case), "confidence": np.array(confidence)}
    evidence = dict.fromkeys(["id_evidence", "event_evidence"], np.zeros(len(confidence)))
    return LinkedLogs(STATES, side_of(LAWS), changed(**edges | evidence), BOOT)


def test_a_case_that_competes_for_the_partner_is_the_rival():
    reply = with_edges([0, 1, 1, 2], [1, 2, 0, 2], [0.999, 0.55, 1e-5, 0.45]).explain("B")
    assert (reply.rival.state_case, reply.rival.law_case, len(reply.rival.rows) > 0) == ("C", "y", True)
    assert "Case 'C' of the state log competes for 'y', with 0.450." in reply.summary


def test_a_rival_that_another_case_has_does_not_fit_as_well():
    summary = with_edges([0, 1, 1], [1, 2, 1], [0.999, 0.95, 1e-5]).explain("B").summary
    assert summary.endswith("rival is 'x', with under 0.001. But 'x' belongs to case 'A' of the state log, with 0.999.")


def test_doubt_that_no_rival_accounts_for_is_put_into_words():
    def summary(law_case, confidence):
        pairs = {"state_case": np.ones(3, int), "law_case": np.array(law_case), "confidence": np.array(confidence)}
        return (
            LinkedLogs(
                STATES,
                side_of(LAWS),
                changed(**NO_PAIRS | pairs | {"id_evidence": np.zeros(3), "event_evidence": np.zeros(3)}),
                BOOT,
            )
            .explain("B")
            .summary
        )

    assert summary([2, 0, 1], [0.33, 0.33, 0.33]).endswith("In all, 3 cases are about as likely.")
    assert "With probability 0.38 its partner is none of these" in summary([2, 0, 1], [0.6, 0.01, 0.01])
    assert "probability" not in summary([2, 0, 1], [0.95, 0.01, 0.01])


def test_xes_holds_any_text_and_keeps_a_trace_whole_across_batches():
    odd = '<a href="x">&amp;\'\t\r\né\uff1d'
    columns = {xes.CASE: [odd, odd, "2", None], xes.ACTIVITY: ["a", odd, "bell\a", "d"], odd: [None, "", "c", "d"]}
    table = pa.table({name: pa.array(cells, pa.large_string()) for name, cells in columns.items()})
    written = b"".join(xes.xes_bytes([table[:1], table[1:1], table[1:]]))
    traces = ElementTree.fromstring(written).findall("{*}trace")
    assert [trace[0].get("value") for trace in traces] == [odd, "2", "(no case)"]
    events = [{cell.get("key"): cell.get("value") for cell in event} for trace in traces[:2] for event in trace[1:]]
    key = "_a_href__x___amp_____é_"
    assert events == [{xes.ACTIVITY: "a"}, {xes.ACTIVITY: odd, key: ""}, {xes.ACTIVITY: "bell\ufffd", key: "c"}]
