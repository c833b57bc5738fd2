"""New actions find their cases from the stored model."""

import random
from datetime import UTC, datetime

import pytest

from kinemap.core.errors import InvalidInput, NotFound, WrongState
from kinemap.v1.linking_pb2 import KnownLink
from kinemap.v1.updates_pb2 import NewAction
from tests.updating.exports import DAY, HOUR, START, result, rightly_merged, tickets, without

UNCOMPARED = ["truth", "ref"]


def live(row, ahead=0, **columns):
    time = datetime.fromtimestamp(START + round(row["at"] + ahead), UTC)
    return NewAction(law=row["action"], time=time, case=row.get("case", ""), columns=columns)


def likeliest(results):
    return [
        (found.candidates[0].state_case, found.candidates[0].confidence) if found.candidates else ("", 0)
        for found in results
    ]


@pytest.mark.parametrize("has_cases", [True, False], ids=["cases", "no cases"])
def test_times_link_actions_that_the_action_log_has_yet_to_export(client, exports, name, has_cases):
    statuses, actions = tickets()
    actions = actions if has_cases else without(actions, "case")
    audit = exports.write(actions, (-1, 50), clock=lambda at: at + HOUR)
    client.align(exports.write(statuses, (-1, 55)), audit, ignore=UNCOMPARED, name=name)
    client.update(name, exports.write(statuses, (55, 58)), None)
    runs = len(list(client.list_runs()))

    opened = [row for row in actions if row["action"] == "open" and 50 < row["at"] / DAY < 58]
    found = likeliest(client.link(name, [live(row, HOUR) for row in opened]))
    assert [case for case, _ in found] == [row["truth"] for row in opened]
    assert min(confidence for _, confidence in found) > 0.5
    # At another time, and after the state log's end, they have no case that it holds.
    for ahead in 5 * HOUR, 30 * DAY:
        assert max(own for _, own in likeliest(client.link(name, [live(row, ahead) for row in opened]))) < 0.5
    assert len(list(client.list_runs())) == runs
    if has_cases:
        first = min(actions, key=lambda row: row["at"])
        (known,) = client.link(name, [live(first, 99 * DAY)])
        assert (known.stored, known.candidates[0].state_case) == (True, first["truth"])


def test_a_drift_is_carried_on_and_a_link_that_was_ruled_out_stays_out(client, exports, name):
    def ahead(at):
        return HOUR + 20 * at / DAY

    statuses, actions = tickets()
    opened = [row for row in actions if row["action"] == "open" and 50 < row["at"] / DAY < 58]
    first = min(actions, key=lambda row: row["at"])
    files = exports.write(statuses, (-1, 58)), exports.write(actions, (-1, 50), clock=lambda at: at + ahead(at))
    denied = KnownLink(state_case=first["truth"], law_case=first["case"], forbidden=True)
    client.align(*files, ignore=UNCOMPARED, known=[denied], name=name)
    asked = [live(row, ahead(row["at"])) for row in (first, *opened)]
    ruled_out, *found = (case for case, _ in likeliest(client.link(name, asked)))
    assert found == [row["truth"] for row in opened]
    assert ruled_out != first["truth"]


def test_a_model_of_finished_cases_links_open_ones(client, exports, name):
    statuses, actions = tickets()
    last = {row["case"]: row["at"] / DAY for row in statuses}
    finished = (
        [row for row in statuses if last[row["case"]] < 55],
        [row for row in actions if last[row["truth"]] < 55],
    )
    client.align(*exports.of(finished), ignore=UNCOMPARED, name=name)
    client.update(name, exports.write(statuses, (-1, 55)), None)
    begun = [row for row in actions if last[row["truth"]] >= 55 > row["at"] / DAY]
    opened = [row for row in begun if row["action"] == "open"]
    found = likeliest(client.link(name, [live(row) for row in opened]))
    assert [case for case, confidence in found if confidence > 0.5] == [row["truth"] for row in opened]
    assert not result(client.update(name, None, exports.write(begun))).update.refitted
    assert rightly_merged(client, name) == 1


@pytest.mark.parametrize("marks", [".,", ",."])
def test_one_amount_links_though_it_cannot_show_its_decimal_mark(client, exports, name, marks):
    statuses, actions = tickets()
    rng, cases = random.Random(0), list(dict.fromkeys(row["case"] for row in statuses))
    cents = {case: rng.randrange(10**7) for case in cases} | {cases[0]: 120_000, cases[1]: 120}
    written = {case: f"{own / 100:,.2f} €".translate(str.maketrans(",.", marks)) for case, own in cents.items()}
    actions = [row for row in actions if row["truth"] not in cases[:2]]
    logs = (
        [row | {"amount": cents[row["case"]] / 100} for row in statuses],
        [row | {"total": written[row["truth"]], "at": rng.uniform(0, 60 * DAY)} for row in actions],
    )
    client.align(*exports.of(logs), ignore=UNCOMPARED, name=name)
    ((case, confidence),) = likeliest(
        client.link(name, [NewAction(law="open", columns={"total": f"1{marks[0]}200 €"})])
    )
    assert (case, confidence > 0.9) == (cases[0], True)


def test_words_and_values_route_an_action_as_it_happens(client, exports, name):
    statuses, audit = tickets()
    rng, words = (
        random.Random(0),
        [random.Random(n).randbytes(3).hex().translate(str.maketrans("0123456789", "ghijklmnop")) for n in range(500)],
    )
    about = {
        row["case"]: {"title": " ".join(rng.sample(words, 6)), "owner": f"u{rng.randrange(9)}"} for row in statuses
    }
    notes = [
        {"at": row["at"] + rng.choice([60, rng.uniform(0, 9 * DAY)]), "action": "note", "truth": row["case"]}
        | {"text": f"re {about[row['case']]['title'].upper()}", "by": "ABCDEFGHI"[int(about[row["case"]]["owner"][1])]}
        for row in statuses
        if row["status"] in ("New", "Resolved")
    ]
    files = exports.write([row | about[row["case"]] for row in statuses]), exports.write(audit, name="audit.csv")
    client.align(*files, exports.write(notes, name="notes.csv"), ignore=["truth", "ref"], name=name)
    later = [row | {"at": 200 * DAY} for row in notes[:20]]
    asked = [live(row, Text=f"{row['text']} once more", by=row["by"], other="x") for row in later]
    for actions in asked, [NewAction(law="note", columns=action.columns) for action in asked]:
        found = likeliest(client.link(name, actions, log="notes.csv"))
        assert [case for case, confidence in found if confidence > 0.5] == [row["truth"] for row in later]
    unknown = [live(later[0], text="nothing like it", by="Z"), NewAction(law="new law")]
    assert not any(found.candidates for found in client.link(name, unknown, log="notes.csv"))

    with pytest.raises(InvalidInput, match=r"audit\.csv, notes\.csv"):
        client.link(name, asked)
    with pytest.raises(NotFound, match=r"notes\.csv"):
        client.link(name, asked, log="note.csv")
    with pytest.raises(InvalidInput, match="has no law"):
        client.link(name, [NewAction(law=" ")], log="notes.csv")
    with pytest.raises(WrongState, match="name an alignment"):
        client.link(client.get_run(name).inputs["states"], asked)
