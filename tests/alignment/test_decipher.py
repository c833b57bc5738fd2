"""Plants a dictionary of shared laws, spoils the logs as real ones are spoiled, and demands it back."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from kinemap.alignment.decoding.decoder import Decoder
from kinemap.alignment.recovery.decipher.chain import Structure
from kinemap.alignment.recovery.decipher.fitting import in_lanes
from kinemap.alignment.recovery.decipher.inputs import inputs_of
from kinemap.alignment.recovery.decipher.moves import random_start
from kinemap.alignment.recovery.decipher.solve import decipher
from kinemap.alignment.recovery.decipher.splitting import split_states
from kinemap.alignment.recovery.decipher.trellis import Trellis
from kinemap.alignment.recovery.recover import recover
from kinemap.alignment.recovery.types import Change, Hints, Pair
from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.core.log import Log
from kinemap.core.world import World
from kinemap.world.generate import generate
from kinemap.world.settings import Clock, SimulationSettings, WorldSettings
from kinemap.world.simulate import simulate

EXPORTED = {"opening": True, "idle": 0.25, "changes_only": True}


def world_of(seed=0, states=10, laws=5):
    return generate(WorldSettings(states=states, laws=laws, connected=True), seed)


def drawn(*edges, start):
    """A world from (source, law, target) edges of equal weight, whose cases all start in one state."""
    states = sorted({state for source, _, target in edges for state in (source, target)})
    laws = sorted({law for _, law, _ in edges})
    source, law, target = np.array([(states.index(a), laws.index(x), states.index(b)) for a, x, b in edges]).T
    return World(states, laws, source, target, law, np.ones(len(edges)), (np.array(states) == start) * 1.0)


# Nothing in the order of events tells Paid from Voided.
EDGES = (
    ("New", "check", "Checked"),
    ("Checked", "return", "New"),
    ("Checked", "bill", "Billed"),
    ("Billed", "check", "Disputed"),
    ("Disputed", "bill", "Billed"),
    ("Billed", "paid it", "Paid"),
    ("Billed", "voided it", "Voided"),
)
FORK = drawn(*EDGES, start="New")


def logs_of(world, law_walks=None, **settings):
    """The state log and the law log of different walks, and the law log's truth."""
    settings = SimulationSettings(**{"walks": 1500, **settings})
    later = replace(settings, walks=law_walks or settings.walks, period=int(settings.drift > 0))
    second = simulate(world, later, 2)
    return simulate(world, settings, 1).states, second.laws, second.truth


def rows_of(found):
    """(count, confidence) by (law, (source, target))."""
    rows = found.dictionary
    names, laws = [*rows.states, None], [*rows.laws, None]
    columns = zip(rows.law, rows.source, rows.target, rows.count, rows.confidence, strict=True)
    return {(laws[law], (names[a], names[b])): (count, sure) for law, a, b, count, sure in columns}


def recovered(found, truth):
    """The share of the true events that the dictionary's counts put on the right row."""
    rows = rows_of(found)
    return sum(min(count, rows.get(key, (0,))[0]) for key, count in truth.items()) / truth.total()


def confidently_wrong(found, truth):
    return [key for key, (_, confidence) in rows_of(found).items() if confidence >= 0.9 and not truth[key]]


def evidence_of(found):
    return {item.name: item for item in found.verdict.evidence}


def test_shared_laws_are_recovered_with_a_sound_machine():
    states, laws, truth = logs_of(world_of(states=30, laws=8), walks=4000)
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.98
    assert not confidently_wrong(found, truth)
    assert (found.verdict.level, found.verdict.warnings, found.method) == ("reliable", [], "decipherment")
    missed = evidence_of(found)["order_missed"]
    assert missed.value == 0 < 0.2 < missed.control
    assert all(item.passed and item.title and item.better for item in found.verdict.evidence)
    rows = found.dictionary
    counts = np.array([truth[law, (source, target)] for law, source, target in map(rows.named, range(len(rows.law)))])
    assert np.abs(rows.count - counts).sum() < 0.05 * counts.sum()
    machine = found.machine
    assert not machine.changes_only
    assert machine.stop + np.bincount(machine.source, machine.probability, 30) == pytest.approx(1)


def test_a_mealy_machine_gets_several_laws_on_a_transition():
    rng = np.random.default_rng(3)
    edges = [
        (f"s{state}", f"in{signal}/out{rng.integers(3)}", f"s{state if rng.random() < 0.4 else rng.integers(6)}")
        for state in range(6)
        for signal in range(5)
    ]
    states, laws, truth = logs_of(replace(drawn(*edges, start="s0"), start=None), walks=3000)
    assert max(Counter(transition for _, transition in truth).values()) >= 3
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.9
    assert found.verdict.level == "reliable"


def test_an_opening_action_has_no_source():
    states, laws, truth = logs_of(world_of(), opening=True)
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.97
    assert {law for law, (source, _) in rows_of(found) if source is None} == {"open"}


@pytest.mark.parametrize("opening", [False, True])
def test_idle_actions_missing_from_the_status_log_become_loops(opening):
    states, laws, truth = logs_of(world_of(states=8, laws=6), **EXPORTED | {"opening": opening})
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.95
    assert found.machine.changes_only
    assert found.verdict.level == "reliable"


@pytest.mark.parametrize(("state_cases", "law_cases"), [(200, 200), (150, 6000), (6000, 150)])
def test_logs_may_be_small_or_of_very_different_sizes(state_cases, law_cases):
    states, laws, truth = logs_of(world_of(laws=6), walks=state_cases, law_walks=law_cases)
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.9
    assert found.verdict.level == "reliable"


def test_one_endless_trace_is_enough():
    ring = [(f"s{i}", "abc"[i % 3], f"s{(i + 1) % 7}") for i in range(7)]
    world = drawn(*ring, ("s0", "c", "s3"), ("s2", "a", "s6"), ("s4", "d", "s1"), start="s0")
    states, laws, truth = logs_of(world, walks=1, min_length=8000, max_length=8000)
    assert recovered(decipher(states, laws), truth) > 0.97


def test_drift_between_periods_is_allowed_for_and_reported():
    states, laws, truth = logs_of(world_of(2, states=12, laws=6), drift=0.5)
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.97
    assert found.verdict.level == "reliable"
    assert any("different rates" in warning for warning in found.verdict.warnings)


def test_cut_cases_are_reported_and_do_not_pass_for_openings():
    states, laws, truth = logs_of(world_of(1, states=8, laws=6), **EXPORTED, clock=Clock(period_days=30, cut=True))
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.93
    assert sum("cut off" in warning for warning in found.verdict.warnings) == 2
    assert {law for (law, (source, _)), (_, sure) in rows_of(found).items() if not source and sure > 0.5} == {"open"}


@pytest.mark.parametrize(
    ("cut", "days", "law_walks"),
    [("states", 14, None), ("laws", 90, None), ("laws", 14, 30), ("neither", 14, None)],
    ids=["the state log", "a few cases of the law log", "a small law log", "neither"],
)
def test_a_cut_in_either_log_is_reported_and_puts_openings_in_doubt(cut, days, law_walks):
    clocks = {"states": Clock(), "laws": Clock(), cut: Clock(period_days=days, cut=True)}
    states, _, _ = logs_of(FORK, **EXPORTED, clock=clocks["states"])
    _, laws, _ = logs_of(FORK, law_walks, **EXPORTED, clock=clocks["laws"])
    # "check" opens the cases too, which is then its lesser role.
    renamed = Log.from_sequences(["check" if law == "open" else law for law in case] for case in laws)
    found = decipher(states, replace(renamed, times=laws.times))
    assert any("cut off at the start" in warning for warning in found.verdict.warnings) == (cut != "neither")
    assert (rows_of(found)["check", (None, "New")][1] <= 0.5) == (cut != "neither")


def test_a_period_in_which_no_case_opens_is_not_reliable():
    states, laws, _ = logs_of(FORK, **EXPORTED, clock=Clock(), min_length=20)

    def unopened(log):
        """Drops each case's first event, and starts all cases together, as those left from an earlier period do."""
        times = log.times - np.repeat(log.times[log.offsets[:-1]], log.lengths)
        return replace(Log.from_sequences(case[1:] for case in log), times=np.delete(times, log.offsets[:-1]))

    whole = decipher(states, laws).verdict
    assert (whole.level, whole.warnings) == ("reliable", [])
    assert decipher(unopened(states), unopened(laws)).verdict.level != "reliable"


def test_noise_and_rare_tokens_give_no_confident_row():
    states, laws, truth = logs_of(world_of(laws=8), noise=0.05, rare_states=3, rare_laws=3)
    found = decipher(states, laws)
    assert recovered(found, truth) > 0.9
    assert not confidently_wrong(found, truth)
    assert set(found.dictionary.law) == set(range(len(laws.vocabulary)))
    assert found.verdict.level == "reliable"


def test_twins_share_their_confidence():
    states, laws, _ = logs_of(FORK)
    rows = rows_of(decipher(states, laws))
    shares = [rows["paid it", ("Billed", end)][1] for end in ("Paid", "Voided")]
    assert all(0.1 < share < 0.9 for share in shares)
    assert sum(shares) == pytest.approx(1, abs=0.25)  # both laws could also lead to both states
    assert rows["bill", ("Checked", "Billed")][1] > 0.95


def test_a_tie_in_a_large_world_is_not_broken_by_which_fit_was_searched_longer():
    world, twin = world_of(2, states=50, laws=12), {"Paid": "Voided", "Voided": "Paid"}
    names, fork = world.states, world.states[0]
    edges = [(names[a], world.laws[x], names[b]) for a, x, b in zip(world.source, world.law, world.target, strict=True)]
    states, laws, _ = logs_of(drawn(*edges, (fork, "pay", "Paid"), (fork, "void", "Voided"), start=fork))
    mirrored = Log.from_sequences([*states, *([twin.get(state, state) for state in case] for case in states)])
    rows = rows_of(decipher(mirrored, laws))
    assert [rows["pay", (fork, end)][1] for end in twin] == pytest.approx([0.5, 0.5], abs=0.12)


@pytest.mark.parametrize(
    ("hints", "end"),
    [
        (Hints(certain=[Pair("voided it", "Billed", "Voided")]), "Paid"),
        (Hints(certain=[Pair("voided it", "Billed", "Paid")]), "Voided"),
        (Hints(forbidden=[Pair("paid it", "Billed", "Voided")]), "Paid"),
        (Hints(forbidden=[Pair("paid it", "Billed", "Paid")]), "Voided"),
        (Hints(use_names=True), "Paid"),
    ],
)
def test_a_hint_settles_twins(hints, end):
    states, laws, _ = logs_of(FORK)
    rows = rows_of(decipher(states, laws, hints))
    assert rows["paid it", ("Billed", end)][1] > 0.9
    assert all(rows[law, (source, target)][1] == 1 for law, source, target in hints.certain)
    assert not any((law, (source, target)) in rows for law, source, target in hints.forbidden)


def test_a_certain_pair_is_kept_even_where_the_state_log_has_no_such_transition():
    states, laws, _ = logs_of(FORK)
    assert rows_of(decipher(states, laws, Hints([Pair("return", "Paid", "New")])))["return", ("Paid", "New")][1] == 1


def waiting(log, seed, slow):
    """Stamps cases that each start on their own day; the wait before a `slow` token is the longer."""
    rng = np.random.default_rng(seed)
    waits = np.where(np.isin(np.array(log.vocabulary)[log.tokens], slow), 9000, 300) * rng.lognormal(
        0, 0.5, len(log.tokens)
    )
    return replace(log, times=np.cumsum(waits) + np.repeat(86_400 * np.arange(len(log)), log.lengths))


@pytest.mark.parametrize("end", ["Paid", "Voided"])
def test_durations_settle_twins(end):
    states, laws, _ = logs_of(FORK)
    found = decipher(waiting(states, 1, [end]), waiting(laws, 2, ["paid it"]))
    assert rows_of(found)["paid it", ("Billed", end)][1] > 0.9
    assert evidence_of(found)["times"].value < 0.05


def test_times_that_contradict_the_order_are_not_reliable():
    states, laws, _ = logs_of(FORK)
    found = decipher(waiting(states, 1, ["Billed", "New"]), waiting(laws, 2, ["check", "paid it", "voided it"]))
    assert found.verdict.level != "reliable"


def test_only_times_tell_a_change_from_an_idle_action_that_always_follows_it():
    rng = np.random.default_rng(0)
    trip = [("Sent", "send", 1e4), ("Held", "hold", 1e2), ("Held", "log", 1e4)]  # state, law, median wait

    def cases():
        return [
            [("New", "open", 1), *[*trip, ("New", "bounce", 1e3)] * (rounds - 1), *trip, ("Done", "finish", 1e5)]
            for rounds in rng.geometric(0.6, 600)
        ]

    def stamped(histories, part):
        events = [event for history in histories for event in history]
        times = np.cumsum([wait * rng.lognormal(0, 0.5) for _, _, wait in events])
        log = Log.from_sequences([event[part] for event in case if part or event[1] != "log"] for case in histories)
        return replace(log, times=times[[bool(part) or law != "log" for _, law, _ in events]])

    states, laws = stamped(cases(), 0), stamped(cases(), 1)
    change = "hold", ("Sent", "Held")
    assert rows_of(decipher(states, laws))[change][1] > 0.9
    assert 0.1 < rows_of(decipher(replace(states, times=None), laws))[change][1] < 0.9


def test_idle_actions_that_the_chain_cannot_explain_need_times():
    states, laws, _ = logs_of(world_of(states=8, laws=6), **EXPORTED)
    # Each idle action is followed by two more of its own: order that no state of the status log accounts for.
    echoed = Log.from_sequences(
        [name for law in case for name in ([law, f"{law} a", f"{law} b"] if "idle" in law else [law])] for case in laws
    )
    assert decipher(states, echoed).verdict.level != "reliable"


@pytest.mark.parametrize(
    ("size", "settings"), [((10, 3), {}), ((10, 5), {"walks": 200}), ((8, 6), EXPORTED | {"clock": Clock()})]
)
def test_another_small_world_is_never_reliable(size, settings):
    states, laws = logs_of(world_of(0, *size), **settings)[0], logs_of(world_of(1, *size), **settings)[1]
    found = decipher(states, laws)
    assert found.verdict.level != "reliable"
    assert found.verdict.advice
    assert found.dictionary.confidence.max() <= 0.5


@pytest.mark.parametrize("how", [{"opening": True}, EXPORTED], ids=["plain", "exported"])
def test_a_change_that_no_action_causes_has_no_law(how):
    states, laws, truth = logs_of(FORK, walks=600, automatic_laws=["return"], clock=Clock(), **how)
    found = decipher(states, laws)
    assert rows_of(found)[None, ("Checked", "New")][1] > 0.9
    assert recovered(found, truth) > 0.9
    assert NO_LAW in found.machine.law


def test_an_idle_action_is_not_confidently_put_on_an_automatic_change():
    states, laws, truth = logs_of(world_of(states=8, laws=6), automatic=0.2, clock=Clock(), **EXPORTED)
    found = decipher(states, laws)
    assert found.verdict.level == "reliable"
    assert [law for law, _ in confidently_wrong(found, truth) if law] == []
    assert sum(count for count, sure in rows_of(found).values() if sure >= 0.9) > 0.9 * truth.total()


def test_two_changes_with_one_action_between_them_share_it():
    line = ("New", "finish", "Closed"), ("Closed", "release", "Released"), ("Released", "bill", "Billed")
    world = drawn(*line, ("Released", "reopen", "New"), ("New", "delete", "Deleted"), start="New")
    rows = rows_of(decipher(*logs_of(world, walks=1000, automatic_laws=["release"], clock=Clock(), **EXPORTED)[:2]))
    assert all(0.1 < rows["finish", change][1] < 0.9 for change in [("New", "Closed"), ("Closed", "Released")])


def test_idling_is_found_though_automatic_changes_make_the_cases_shorter():
    how = {**EXPORTED, "idle": 0.08, "automatic": 0.25, "clock": Clock()}
    states, laws, truth = logs_of(world_of(3, states=8, laws=6), walks=800, **how)
    found = decipher(states, laws)
    assert found.machine.changes_only
    assert [law for law, _ in confidently_wrong(found, truth) if law and law.startswith("idle")] == []


def test_the_first_action_of_a_cut_case_is_not_confidently_an_opening():
    how = {**EXPORTED, "idle": 0.4, "automatic": 0.15, "clock": Clock(period_days=3, cut=True)}
    states, laws, truth = logs_of(world_of(23, laws=6), **how)
    found = decipher(states, laws)
    assert found.verdict.level == "reliable"
    assert [law for law, _ in confidently_wrong(found, truth) if law] == []
    assert found.dictionary.confidence[found.dictionary.source == NO_STATE].max() >= 0.9


def test_a_change_that_comes_at_once_is_a_further_effect_of_the_action_before():
    world = drawn(("New", "check", "Checking"), ("Checking", "auto", "Checked"), *EDGES[1:], start="New")
    states, laws, _ = logs_of(world, walks=600, opening=True, automatic_laws=["auto"])
    states, laws = waiting(states, 1, ["Paid"]), waiting(laws, 2, ["paid it"])
    at_once = np.array(states.vocabulary)[states.tokens] == "Checked"
    states = replace(states, times=np.cumsum(np.where(at_once, 1, np.diff(states.times, prepend=0))))
    found = decipher(states, laws)
    assert rows_of(found)["check", ("Checking", "Checked")][1] > 0.9
    assert Decoder(found.machine, states.vocabulary, laws.vocabulary).translate(["open", "check"], "law").tokens == [
        "New",
        "Checking",
        "Checked",
    ]


def test_answers_can_rule_out_all_other_rows_of_a_law_or_of_a_change():
    states, laws, _ = logs_of(FORK, walks=400, automatic_laws=["return"], noise=0.05)
    bills = [Pair("bill", "Checked", "Billed"), Pair("bill", "Disputed", "Billed")]
    hints = Hints(bills, complete=["bill", "voided it"], automatic=[Change("Checked", "New")])
    rows = rows_of(recover(states, laws, hints=hints))
    assert {step for law, step in rows if law == "bill"} == {pair[1:] for pair in bills}
    assert {law: sure for (law, step), (_, sure) in rows.items() if step == ("Checked", "New")} == {None: 1}
    events = laws.counts()[laws.vocabulary.index("voided it")]
    assert {step: row for (law, step), row in rows.items() if law == "voided it"} == {(None, None): (events, 0)}


def test_a_state_is_split_only_where_the_way_in_tells_the_way_out():
    assert len(split_states(logs_of(FORK)[0])[1]) == len(FORK.states)
    cases = [["New", "Open", "Done"]] * 60 + [["New", "Open", "Held", "Open", "Dropped"]] * 30
    split, original = split_states(log := Log.from_sequences(cases))
    assert [log.vocabulary[state] for state in original[len(log.vocabulary) :]] == ["Open"]
    assert np.array_equal(original[split.tokens], log.tokens)


def test_drawn_paths_use_on_average_what_the_e_step_expects():
    states, laws, _ = logs_of(FORK, walks=400, automatic_laws=["return"], **EXPORTED, clock=Clock())
    inputs, rng = inputs_of(states, laws, Hints(), lambda work: None), np.random.default_rng(0)
    model = inputs.model(Structure(opening=False, idle=True, silent=True), inputs.corpus)
    trellis = Trellis(model.chain, *in_lanes(model, [random_start(model, rng)]))
    (expected, likelihood), (drawn, _) = trellis.expect(inputs.corpus), trellis.draw(inputs.corpus, rng)
    assert expected.counts[NO_LAW].sum() > 100
    for mean, draws in zip(expected, drawn, strict=True):
        assert (np.abs(draws.mean(axis=-1) - mean[..., 0]) < 1 + 5 * np.sqrt(mean[..., 0] / 16)).all()
    assert trellis.likelihood(inputs.corpus) == pytest.approx(likelihood)


def test_another_large_world_is_unrelated():
    found = decipher(logs_of(world_of(0, 30, 8))[0], logs_of(world_of(1, 30, 8))[1])
    assert found.verdict.level == "unrelated"
    assert found.dictionary.confidence.max() < 0.05


def test_the_same_seed_gives_the_same_answer():
    states, laws, _ = logs_of(FORK, walks=300)
    assert rows_of(decipher(states, laws, seed=4)) == rows_of(decipher(states, laws, seed=4))


def test_progress_rises_in_small_steps_through_the_search_and_the_sampling():
    reports = []
    decipher(*logs_of(FORK, walks=300)[:2], progress=lambda done, step: reports.append((done, step)))
    rises = np.diff([done for done, _ in reports])
    assert 0 <= rises.min() < rises.max() < 0.02
    assert len({done for done, step in reports if step == "weighing each row"}) > 10


@pytest.mark.parametrize(
    ("states", "laws"),
    [([["a", "b"]], [["x"]]), ([["a", "a"]] * 9, [["x"]] * 9), ([["a", "b"], ["c"]], [["x", "y", "z"] * 40])],
)
def test_next_to_no_data_is_uncertain(states, laws):
    found = decipher(Log.from_sequences(states), Log.from_sequences(laws))
    assert found.verdict.level == "uncertain"
    assert np.isfinite([item.value for item in found.verdict.evidence]).all()
    assert ((found.dictionary.confidence >= 0) & (found.dictionary.confidence <= 0.5)).all()
    assert (found.dictionary.confidence[found.dictionary.target == NO_STATE] == 0).all()


def test_logs_that_cannot_be_deciphered_are_refused():
    laws = Log.from_sequences([["x"]])
    with pytest.raises(InvalidInput, match="no transition"):
        decipher(Log.from_sequences([["a"], ["b"]]), laws)
    with pytest.raises(LimitExceeded, match="for decipherment"):
        decipher(Log.from_sequences([[str(i) for i in range(2000)]]), laws)
