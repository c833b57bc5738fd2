"""An alignment that grows by exports ends as one of the whole logs does."""

import random
from itertools import pairwise

import numpy as np
import pytest

from kinemap.core.errors import InvalidInput, WrongState
from kinemap.v1.linking_pb2 import KnownLink
from tests.updating.exports import (
    DAY,
    HOUR,
    UNCOMPARED,
    assert_alike,
    assert_counted,
    merged,
    result,
    rightly_merged,
    tickets,
    without,
)
from tests.updating.shapes import SHAPES

PERIODS = (-1, 56), (54, 60), (59, 999)  # the later ones are too short for a model to be outgrown


@pytest.mark.parametrize("shape", SHAPES)
def test_overlapping_exports_that_cut_through_cases_end_as_the_whole(client, exports, name, shape):
    logs = SHAPES[shape](*tickets())
    ignore = UNCOMPARED * (len(logs) > 1)
    client.align(*exports.of(logs, PERIODS[0]), ignore=ignore, name=name)
    for period in PERIODS[1:]:
        run = client.update(name, *exports.of(logs, period))
    summary = result(run).update
    assert summary.logs[0].known_rows == sum(59 <= row["at"] / DAY < 60 for row in logs[0])
    assert summary.logs[0].new_rows == sum(row["at"] / DAY >= 60 for row in logs[0])
    assert (client.get_run(name).id, summary.refitted, summary.misfit, summary.overturned) == (run.id, False, False, 0)
    assert_alike(client, name, client.align(*exports.of(logs), ignore=ignore), 0.97 if shape == "no cases" else 0.99)
    assert_counted(client, run)


def test_a_long_history_is_shared_and_its_dictionary_is_still_that_of_the_whole(client, exports, name):
    logs = tickets(12_000, days=300, wait=4 * HOUR)
    logs[1].append(stray := {"case": "", "at": DAY, "action": "comment", "truth": "", "ref": "stray"})
    client.align(*exports.of(logs, (-1, 296)), ignore=UNCOMPARED, name=name)
    first = client.update(name, *exports.of(logs, (295, 298)))
    assert result(client.update(name, None, exports.write([stray]))).update.logs[1].known_rows == 1
    run = client.update(name, *exports.of(logs, (297, 999)))
    whole = client.align(*exports.of(logs), ignore=UNCOMPARED)
    assert_alike(client, run, whole, 0.999)
    assert_counted(client, run)
    segments = [{file.name: file.size for file in own.artifacts if "segment" in file.name} for own in (first, run)]
    assert len(segments[0]) > 2
    assert sum(size for file, size in segments[1].items() if file not in segments[0]) < 0.03 * sum(segments[0].values())

    (ours, machine), (theirs, fitted) = client.machine(run), client.machine(whole)
    dwells = [{rows.named(row): rows.dwell[row] for row in np.flatnonzero(rows.count > 100)} for rows in (ours, theirs)]
    assert dwells[0] == pytest.approx(dwells[1], rel=0.03, nan_ok=True)
    assert sorted(machine.probability) == pytest.approx(sorted(fitted.probability), abs=1e-3)


def test_exports_may_come_late_and_for_one_log_only(kinemap, client, exports, name):
    statuses, actions = logs = tickets()
    client.align(*exports.of(logs, (15, 30)), ignore=UNCOMPARED, name=name)
    for files in [
        ["", exports.write(actions, (30, 999))],
        [exports.write(statuses, (45, 999)), ""],
        [exports.write(statuses, (30, 45)), exports.write(actions, (0, 0))],
        exports.of(logs, (-1, 15)),
    ]:
        printed = kinemap("update", name, *files)
        assert printed.code == 0, printed.err
    new = len({row["case"] for row in statuses} - {row["case"] for row in statuses if row["at"] >= 15 * DAY})
    assert f"{new} new cases, " in printed.out
    assert_alike(client, name, client.align(*exports.of(logs), ignore=UNCOMPARED))
    assert_counted(client, client.get_run(name))


def test_the_same_update_twice_changes_nothing(client, exports, name):
    """Though its rows are numbered afresh, and say who has the ticket now."""
    statuses, actions = tickets()
    statuses += [dict(row) for row in statuses if row["status"] == "Waiting"]  # two equal rows are two events

    def files(period, owner):
        rows = sorted((row for row in statuses if period[0] <= row["at"] / DAY < period[1]), key=lambda row: row["at"])
        numbered = [{"n": number, "owner": owner + row["case"][-1], **row} for number, row in enumerate(rows)]
        return exports.write(without(numbered, "ref")), exports.write(actions, period)

    client.align(*files((-1, 30), "ann"), ignore=["truth"], name=name)
    once = client.update(name, *files((25, 999), "bob"))
    twice = client.update(name, *files((20, 999), "cy"))
    assert [log.new_rows for log in result(twice).update.logs] == [0, 0]
    assert sorted(file.sha256 for file in twice.artifacts) == sorted(file.sha256 for file in once.artifacts)
    assert client.events_frame(name)["state:status"].count() == len(statuses)


def test_an_export_is_read_as_the_first_was(client, exports, name):
    """Its dates could be month first, it has a better time column, and its headers have other capitals."""
    statuses, actions = tickets(days=55)
    form, period = "%d/%m/%Y %H:%M:%S", (51, 56)  # 3 to 7 March
    client.align(exports.write(statuses, (-1, 51), form=form), exports.write(actions, (-1, 51)), name=name)
    later = [{"timestamp": "2030-01-01 00:00:00", "REF": row["ref"], **without([row], "ref")[0]} for row in statuses]
    client.update(name, exports.write(later, period, form=form), exports.write(actions, period))
    assert rightly_merged(client, name) > 0.98
    assert merged(client, name)["state:ref"].count() == sum(row["at"] < 56 * DAY for row in statuses)


@pytest.mark.parametrize(
    "ahead",
    [
        lambda day: HOUR * (day > 58),
        lambda day: -437 * (day > 57),
        lambda day: 2 * day,
        lambda day: 3 * max(day - 56, 0),
    ],
    ids=["summer time", "a reset", "drift", "new drift"],
)
def test_the_clock_is_followed(client, exports, name, ahead):
    statuses, actions = tickets()

    def files(period):
        return exports.write(statuses, period), exports.write(actions, period, clock=lambda at: at + ahead(at / DAY))

    client.align(*files(PERIODS[0]), ignore=UNCOMPARED, name=name)
    for period in PERIODS[1:]:
        assert not result(client.update(name, *files(period))).update.refitted
    assert rightly_merged(client, name) > 0.98
    assert merged(client, name)["lag"].between(-5, 8).sum() > 0.97 * len(statuses)


def test_a_drift_is_carried_back_to_an_export_of_earlier_days(client, exports, name):
    statuses, actions = tickets(wait=HOUR)

    def files(period):
        return exports.write(statuses, period), exports.write(actions, period, clock=lambda at: at + 20 * at / DAY)

    client.align(*files((9, 999)), ignore=UNCOMPARED, name=name)
    assert not result(client.update(name, *files((-1, 9)))).update.refitted
    assert rightly_merged(client, name) > 0.98
    assert merged(client, name)["lag"].between(-5, 8).sum() > 0.97 * len(statuses)


def test_a_model_that_no_longer_fits_says_so_and_is_refitted(kinemap, client, exports, name):
    """Actions come to take up to ten minutes, where they took seconds."""
    statuses, actions = tickets(wait=HOUR)
    rng = random.Random(0)
    client.align(*exports.of((statuses, actions), (-1, 51)), ignore=UNCOMPARED, name=name)
    noisy = exports.write(actions, (51, 999), clock=lambda at: at - rng.uniform(0, 600))
    printed = kinemap("update", name, exports.write(statuses, (51, 999)), noisy)
    assert "no longer fits" in printed.out
    assert "--refit" in printed.out
    assert rightly_merged(client, name) < 0.9
    assert kinemap("update", name, "--refit", "--json").json["verdict"] == "reliable"
    assert rightly_merged(client, name) > 0.97
    assert_counted(client, client.get_run(name))


def test_a_model_from_a_short_history_is_learned_again_as_that_grows(client, exports, name):
    """Later actions take longer than any that it has seen."""
    statuses, actions = tickets(wait=HOUR)
    rng = random.Random(0)
    client.align(*exports.of((statuses, actions), (-1, 20)), ignore=UNCOMPARED, name=name)
    slow = exports.write(actions, (20, 999), clock=lambda at: at - rng.uniform(0, 600))
    run = client.update(name, exports.write(statuses, (20, 999)), slow)
    assert (result(run).update.refitted, result(run).update.overturned, result(run).update.misfit) == (True, 0, False)
    assert rightly_merged(client, name) > 0.9


def busy_and_sparse(count):
    statuses, actions = tickets(count, days=600, wait=HOUR)
    rare = [row for row in actions if row["action"] == "resolve"][::10]
    refs = {row["ref"] for row in rare}
    return statuses, [row for row in actions if row["ref"] not in refs], without(rare, "case")


def test_a_sparse_log_is_learned_again_from_all_its_history_beside_a_busy_one(client, exports, name):
    """An update of this history reads only its last segments, which hold too few of the sparse log to show growth."""
    logs = busy_and_sparse(24_000)
    client.align(*exports.of(logs, (-1, 440)), ignore=UNCOMPARED, name=name)
    runs = [client.update(name, *exports.of(logs, period)) for period in pairwise((440, 500, 520, 590, 600))]
    assert [result(run).update.refitted for run in runs] == [False, False, True, False]
    assert result(runs[-1]).linked_logs[1].actions == sum(row["at"] < 600 * DAY for row in logs[2])


def test_a_long_history_is_not_loaded_to_learn_a_sparse_log_again(client, exports, name):
    """The windows' sample had only part of that log, and the history need not fit in memory."""
    logs = busy_and_sparse(35_000)
    first = client.align(*exports.of(logs, (-1, 597)), ignore=UNCOMPARED, window_events=150_000, name=name)
    run = client.update(name, *exports.of(logs, (597, 598)))
    assert (result(first).windows > 1, result(run).update.refitted) == (True, False)


def test_a_link_that_new_evidence_overturns_is_listed(kinemap, client, exports, name):
    """A record opens with one ticket, and then goes through every step of another that was exported late."""
    statuses, actions = tickets()
    steps = [("open", "New"), ("assign", "Assigned"), ("start_work", "In Progress"), ("resolve", "Resolved")]
    steps += [("close", "Closed"), ("archive", "Archived")]
    times = [29 * DAY + 555, *(31 * DAY + 7001 * step for step in range(5))]
    true = [
        {"case": "true", "at": at, "status": state, "ref": f"t{at}"}
        for at, (_, state) in zip(times, steps, strict=True)
    ]
    actions += [
        {"case": "x", "at": at - 2, "action": law, "truth": "true", "ref": f"x{at}"}
        for at, (law, _) in zip(times, steps, strict=True)
    ]
    first = [*statuses, true[0] | {"case": "false", "ref": "f"}]
    client.align(*exports.of((first, actions), (-1, 30)), ignore=UNCOMPARED, name=name)
    printed = kinemap("update", name, *exports.of((statuses + true, actions), (28, 999)))
    (link,) = result(client.get_run(name)).update.overturned_links
    assert (link.state_case, link.law_case, link.new_state_case) == ("false", "x", "true")
    assert link.after < 0.1 < 0.9 < link.before
    assert "overturned 1 confident link" in printed.out


def test_answers_are_kept_and_more_can_be_given(client, exports, name, tmp_path):
    statuses, actions = logs = tickets()
    early = [row for row in actions if row["action"] == "open" and 27 < row["at"] / DAY < 30]
    (known := tmp_path / "known.csv").write_text(
        f"state_case,law_case,known\n{early[0]['truth']},{early[0]['case']},forbidden\n"
    )
    client.align(*exports.of(logs, (-1, 30)), ignore=UNCOMPARED, known=known, name=name)
    client.update(
        name, known=[KnownLink(state_case=early[0]["truth"], law_case=early[1]["case"]), ("comment", "New", "Closed")]
    )
    run = client.update(name, *exports.of(logs, (30, 999)))
    links = client.cases_frame(name).query("merged").set_index("law_case")
    assert early[0]["case"] not in links.index
    assert links.loc[early[1]["case"], ["state_case", "confidence"]].tolist() == [early[0]["truth"], 1]
    assert any(row.law == "comment" and row.confidence == 1 for row in client.dictionary(run))
    assert len(statuses) == merged(client, name)["state:ref"].count()


def test_new_states_and_actions_are_learned_and_every_reader_follows(client, exports, name):
    statuses, actions = tickets()
    statuses = [
        row | {"status": "Frozen"} if row["status"] == "Archived" and row["at"] > 30 * DAY else row for row in statuses
    ]
    actions = [
        row | {"action": "freeze"} if row["action"] == "archive" and row["at"] + 3 > 30 * DAY else row
        for row in actions
    ]
    client.align(*exports.of((statuses, actions), (-1, 30)), ignore=UNCOMPARED, name=name)
    run = client.update(name, *exports.of((statuses, actions), (30, 999)))
    assert (result(run).update.new_states, result(run).update.new_laws) == (["Frozen"], ["freeze"])
    assert client.between(name, "Closed", "Frozen")[0].law == "freeze"
    last = max((row for row in actions if row["action"] == "open"), key=lambda row: row["at"])
    assert client.explain(name, last["truth"]).link.law_case == last["case"]
    assert "Frozen" in {row.state for row in client.waits(name).states}
    assert client.similar(name, last["truth"]).answers[0].precedents
    assert last["truth"] not in {found.token for found in client.nearest(name, last["truth"], kind="case")}


def test_a_word_links_a_new_action_to_a_case_of_long_ago(client, exports, name):
    statuses, _ = tickets()
    opened = [row for row in statuses if row["status"] == "New"]
    rng = random.Random(0)
    notes = [
        {
            "at": row["at"] + rng.uniform(0, 40 * DAY),
            "action": "note",
            "text": f"about {row['case']} again",
        }
        | {"truth": row["case"], "ref": row["ref"]}
        for row in opened
    ]
    client.align(*exports.of((statuses, notes), (-1, 40)), ignore=UNCOMPARED, name=name)
    client.update(name, *exports.of((statuses, notes), (40, 999)))
    assert rightly_merged(client, name) > 0.99
    named = client.cases_frame(name).query("merged")["law_case"].str.rpartition(":")[2].astype(int)
    assert named.is_unique
    assert named.max() == len(notes)


def test_the_sources_are_read_again(kinemap, client, exports, name):
    logs = tickets()
    for period, month in ((-1, 30), "january"), ((29, 999), "february"):
        for rows, folder in zip(logs, ("statuses", "audit"), strict=True):
            exports.write(rows, period, f"{folder}/{month}.csv")
        folders = exports.folder / "statuses", exports.folder / "audit"
        printed = kinemap(*(["align", *folders, "--name"] if month == "january" else ["update"]), name)
    known = sum(row["at"] < 30 * DAY for rows in logs for row in rows)
    assert f"; {known:,} rows were there already" in printed.out
    assert merged(client, name)["state:ref"].count() == len(logs[0])
    assert "0 new cases, 0 went on" in kinemap("update", name).out


def test_what_cannot_be_updated_is_refused_and_loses_nothing(client, exports, name):
    statuses, actions = logs = tickets(100)
    run = client.align(*exports.of(logs, (-1, 30)), name=name)
    with pytest.raises(InvalidInput, match="takes 2 logs"):
        client.update(name, exports.write(actions))
    with pytest.raises(InvalidInput, match="no column 'status'"):
        client.update(name, exports.write(without(statuses, "status")), None)
    with pytest.raises(InvalidInput, match="no column 'status'"):
        client.update(name, *exports.of((actions, statuses)))
    assert client.get_run(name).id == run.id
    with pytest.raises(WrongState, match="name an alignment"):
        client.update(run.inputs["states"], None, None)
    cut = client.align(*exports.of(logs), law_columns={"gap": 9 * DAY})
    with pytest.raises(WrongState, match="no ids that a later export would repeat"):
        client.update(cut, *exports.of(logs))


def test_logs_that_share_no_case_grow_too_until_they_do(client, exports, name):
    (statuses, actions), others = tickets(), [row | {"ref": f"o{row['ref']}"} for row in tickets(seed=1)[1]]
    client.align(*exports.of((statuses, others), (-1, 20)), ignore=UNCOMPARED, name=name)
    apart = client.update(name, *exports.of((statuses, others), (15, 30)))
    assert (result(apart).linked_cases, result(apart).update.refitted) == (0, True)
    assert len(client.events_frame(name)) == sum(row["at"] < 30 * DAY for row in others)
    assert client.similar(name, min(statuses, key=lambda row: row["at"])["case"]).answers
    run = client.update(name, *exports.of((statuses, actions)))
    assert result(run).linked_cases > 390
    assert_counted(client, run)
