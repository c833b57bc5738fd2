"""Logs that are linked in windows of time give what they give when linked whole."""

import random
import shlex

import pandas as pd
import pytest

from kinemap.core.errors import InvalidInput, WrongState
from kinemap.core.settings import Settings
from kinemap.report.questions import align_again
from kinemap.runs.windows import choose_windows
from kinemap.v1.runs_pb2 import RunPipelineRequest
from tests.updating.exports import DAY, HOUR, Exports, assert_counted, merged, result, tickets, without

EVENTS = 3000


@pytest.fixture(scope="module")
def rows():
    """Cases last about five days, and a window about two weeks."""
    return tickets(1200, days=100)


@pytest.fixture
def exports(tmp_path):
    return Exports(tmp_path)


def links(client, run):
    pairs = client.cases_frame(run)
    return set(pairs[pairs["merged"]][["state_case", "law_case"]].itertuples(index=False, name=None))


def planted(actions):
    return {(row["truth"], row["case"]) for row in actions}


@pytest.fixture(scope="module")
def folders(rows, tmp_path_factory):
    """Exports that overlap by two days, with the actions' clock two hours ahead."""
    exports = Exports(tmp_path_factory.mktemp("folders"))
    for name, own, ahead in ("states", rows[0], 0), ("actions", without(rows[1], "truth"), 2 * HOUR):
        for start in range(0, 150, 30):
            period = start - 2, start + 30 if start < 120 else 1e9
            exports.write(own, period, f"{name}/{start:03}.csv", lambda at, ahead=ahead: at + ahead)
    return exports.folder / "states", exports.folder / "actions"


@pytest.fixture(scope="module")
def windowed(client, folders):
    return client.align(*folders, window_events=EVENTS)


def test_windows_give_the_links_the_rows_and_the_dictionary_of_one_machine(client, rows, folders, windowed):
    whole = client.align(*folders)
    assert (result(windowed).windows, result(whole).windows) == (7, 0)
    assert windowed.verdict.trust == whole.verdict.trust and windowed.verdict.reason == whole.verdict.reason
    assert links(client, windowed) == links(client, whole) == planted(rows[1])
    assert result(windowed).clock_offset == pytest.approx(result(whole).clock_offset, abs=2)
    ours, theirs = merged(client, windowed), merged(client, whole)
    pd.testing.assert_frame_equal(
        *(own.filter(regex=":|^case|^law|^state|^from|^to").astype(object) for own in (ours, theirs))
    )
    counts = [client.dictionary_frame(run).set_index(["law", "from", "to"])["count"] for run in (windowed, whole)]
    pd.testing.assert_series_equal(*(own.sort_index() for own in counts))
    assert_counted(client, windowed)


def test_the_merged_log_is_exported_as_it_is_stored(client, kinemap, windowed, tmp_path):
    assert kinemap("export", "events", windowed.id, "--out", f"{tmp_path}/merged/").code == 0
    parts = [pd.read_parquet(path) for path in sorted((tmp_path / "merged").iterdir())]
    assert len(parts) == 7 and sum(part["case"].nunique() for part in parts) == result(windowed).state_cases
    assert [part["time"].median() for part in parts] == sorted(part["time"].median() for part in parts)
    assert len(pd.read_parquet(tmp_path / "merged")) == len(client.events_frame(windowed, min_confidence=0.01))
    assert "not an empty folder" in kinemap("export", "events", windowed.id, "--out", f"{tmp_path}/merged/").err


def test_it_is_an_alignment_like_any_other(client, kinemap, rows, windowed, exports, tmp_path):
    assert client.between(windowed, "New", "Assigned")[0].law == "assign"
    assert client.explain(windowed, rows[1][0]["case"]).link.state_case == rows[1][0]["truth"]
    assert kinemap("report", windowed.id, "--out", tmp_path / "report.html").code == 0
    statuses, actions = ([row | {"at": row["at"] + 150 * DAY} for row in own] for own in tickets(50, 10, seed=1))
    later = exports.write(statuses), exports.write(without(actions, "truth"), clock=lambda at: at + 2 * HOUR)
    assert links(client, client.update(windowed, *later)) == planted([*rows[1], *actions])


def test_its_logs_serve_no_other_alignment(client, windowed):
    with pytest.raises(WrongState, match="in windows; give its files"):
        client.align(windowed.inputs["states"], windowed.inputs["laws"])


def test_the_command_for_answers_runs(client, kinemap, windowed, tmp_path):
    (answers := tmp_path / "answers.csv").write_text("law,from,to\nassign,New,Assigned\n")
    _, *arguments = shlex.split(align_again(client, windowed, str(answers)))
    assert [row.law for row in client.answers(kinemap(*arguments, "--json").json["id"])] == ["assign"]


def test_periods_that_only_one_log_covers_keep_their_rows(client, rows, exports):
    files = exports.write(rows[0], (0, 70)), exports.write(without(rows[1], "truth"), (35, 1e9))
    windowed, whole = (client.align(*files, window_events=events) for events in (1000, 0))
    ours, theirs = merged(client, windowed), merged(client, whole)
    assert all(sorted(ours[name].dropna()) == sorted(theirs[name].dropna()) for name in ("state:ref", "law:ref"))
    assert links(client, windowed) <= planted(rows[1])
    assert len(links(client, windowed) ^ links(client, whole)) <= 0.02 * len(links(client, whole))
    assert_counted(client, windowed)


@pytest.mark.parametrize(
    ("clock", "given"),
    [(lambda at: at + 400 * DAY, 400 * DAY), (lambda at: at + 20 * at / DAY + HOUR * (at > 47 * DAY), None)],
    ids=["shifted", "drift and summer time"],
)
def test_a_sample_finds_the_clock_of_the_whole_time(client, rows, exports, clock, given):
    files = exports.write(rows[0]), exports.write(without(rows[1], "truth"), clock=clock)
    assert links(client, client.align(*files, window_events=6000, clock_offset=given)) == planted(rows[1])


def test_actions_without_cases_join_cases_that_began_windows_earlier(client, rows, exports):
    late = [row for row in rows[1] if row["action"] in ("close", "solve") and row["at"] > 30 * DAY]
    early = [row for row in rows[1] if row["action"] not in ("close", "solve") or row["at"] <= 30 * DAY]
    files = (
        exports.write(rows[0]),
        exports.write(without(early, "truth")),
        exports.write(without(late, "truth", "case")),
    )
    windowed, whole = (merged(client, client.align(*files, window_events=events)) for events in (EVENTS, 0))
    truth = {row["ref"]: row["truth"] for row in late}
    found = [own.dropna(subset="law:ref").set_index("law:ref")["state_case"][list(truth)] for own in (windowed, whole)]
    right = [(own == pd.Series(truth)).mean() for own in found]
    assert right[0] >= right[1] - 0.005 > 0.95


def test_columns_link_cases_and_those_that_share_a_partner_stay_together(client, rows, exports):
    """Every tenth ticket is in the state log twice, with the same times and the same order number."""
    order = {case: f"PO-{7919 * number % 10**6}" for number, case in enumerate({row["case"]: 0 for row in rows[0]})}
    twins = {case: f"{case}b" for case in list(order)[::10]}
    statuses = [row | {"order": order[row["case"]]} for row in rows[0]]
    statuses += [
        row | {"case": twins[row["case"]], "ref": f"{row['ref']}b"} for row in statuses if row["case"] in twins
    ]
    actions = [row | {"purchase": order[row["truth"]]} for row in rows[1]]
    actions.append(actions[0] | {"case": "stray", "at": 50.5 * DAY, "ref": "stray", "purchase": "PO-none"})
    files = exports.write(statuses), exports.write(without(actions, "truth"))
    run = client.align(*files, window_events=6000, match={"order": "purchase"})
    assert links(client, run) == {
        (own, unit) for case, unit in planted(rows[1]) for own in (case, twins.get(case, case))
    }
    assert "order" in [one.state_column for one in result(run).linked_logs[0].comparisons]
    assert "may not have been compared" in " ".join(run.verdict.warnings)


def test_a_period_in_which_the_clock_is_far_out_makes_it_uncertain(client, rows, exports):
    actions = [row | {"at": row["at"] + 40_000 * (50 * DAY < row["at"] < 72 * DAY)} for row in rows[1]]
    run = client.align(exports.write(rows[0]), exports.write(without(actions, "truth")), window_events=EVENTS)
    assert "does not fit all the time" in run.verdict.reason


@pytest.mark.parametrize(
    ("memory", "name", "events"), [(4096, "a.csv", 0), (1024, "a.csv", 261_724), (4096, "a.gz", 1_550_214)]
)
def test_the_files_size_and_a_job_s_memory_decide(memory, name, events):
    log = {"import_log": {"file": {"name": name, "upload_id": "u"}}}
    request = RunPipelineRequest(states=log, laws=log)
    choose_windows(request, Settings(job_memory_mb=memory, cluster="any"), lambda upload: 100 << 20)
    assert request.alignment.window_events == request.states.import_log.bucket_events == events


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda own: tickets(300, seed=5)[1], "no sample of the logs shows a shared case"),
        (lambda own: [{"user": row.pop("case")[:2]} | row for row in map(dict, own)], "which column holds the case"),
    ],
)
def test_logs_that_windows_cannot_link_are_refused(client, rows, exports, change, words):
    files = exports.write(rows[0], (0, 30)), exports.write(without(change(rows[1]), "truth"), (0, 30))
    with pytest.raises(InvalidInput, match=words):
        client.align(*files, window_events=1000)
    with pytest.raises(InvalidInput, match="windows need the method `linking`"):
        client.align(*files, window_events=1000, method="matching")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"laws": {"run": "imported"}}, "no imported logs"),
        ({"laws": {"import_log": {"gap": 60}}}, "no --gap"),
        ({"alignment": {"one_table": True}}, "separate files"),
        ({"alignment": {"known_links": [{"state_case": "a", "law_case": "b"}]}}, "no known links"),
    ],
)
def test_some_logs_are_read_whole_at_any_size_and_refuse_windows(given, words):
    log = {"import_log": {"file": {"name": "a.csv", "upload_id": "u"}}}
    request = RunPipelineRequest(**{"states": log, "laws": log} | given)
    choose_windows(request, Settings(), lambda upload: 100 << 30)
    assert request.alignment.window_events == request.states.import_log.bucket_events == 0
    request.alignment.window_events = EVENTS
    with pytest.raises(InvalidInput, match=f"windows need .*{words}"):
        choose_windows(request, Settings(), lambda upload: 0)


@pytest.mark.parametrize("events", [999, 100_000_001])
def test_a_window_size_out_of_range_is_refused(client, folders, events):
    with pytest.raises(InvalidInput, match="must be from 1,000 to 100,000,000"):
        client.align(*folders, window_events=events)


def test_a_known_file_with_links_is_refused(client, rows, exports, tmp_path):
    (answers := tmp_path / "answers.csv").write_text("state_case,law_case\n{truth},{case}\n".format(**rows[1][0]))
    with pytest.raises(InvalidInput, match="no known links"):
        client.align(*exports.of((rows[0], without(rows[1], "truth")), (0, 10)), window_events=1000, known=answers)


def test_logs_that_only_their_ids_link_are_refused(client, rows, exports):
    other = random.Random(0)
    moved = [row | {"case": row["truth"], "at": other.uniform(0, 100 * DAY)} for row in rows[1]]
    with pytest.raises(InvalidInput, match="do not fit the state log's, as windows need"):
        client.align(*exports.of((rows[0], without(moved, "truth"))), window_events=100_000)
