"""Linking gives back the partners, the clock and the causes that the simulator planted."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from kinemap.alignment.linking.assignment import Side, posterior_of
from kinemap.alignment.recovery.recover import recover
from kinemap.alignment.recovery.types import Change, Hints, Pair
from kinemap.core.durations import DAY, HOUR
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import offsets_of, ranges
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.merged.rows import sole_partners
from tests.alignment.desk import desk, linked, one_stream, partners, right, rows, written


def test_the_dictionary_is_the_planted_count_with_its_lags_and_dwells():
    simulation = desk(automatic_laws=["time_out", "archive"], clock={"offset": 2 * HOUR})
    found, planted = linked(simulation.states, simulation.laws), simulation.planted.dictionary
    assert (found.verdict.level, found.links.logs[0].clock_offset) == ("reliable", 2 * HOUR)
    assert right(simulation, found.links) == (1, 1)
    assert rows(found.dictionary, 0.9) == rows(planted)
    ours, theirs = ({d.named(row): row for row in range(len(d.law))} for d in (found.dictionary, planted))
    for name in ("resolve", "In Progress", "Resolved"), ("triage", "New", "Triaged"):
        assert found.dictionary.lag[ours[name]] == pytest.approx(planted.lag[theirs[name]], abs=1)
        assert found.dictionary.lag_spread[ours[name]] == pytest.approx(planted.lag_spread[theirs[name]], abs=1.5)
        assert found.dictionary.dwell[ours[name]] == pytest.approx(planted.dwell[theirs[name]], rel=0.05)


def test_links_do_not_depend_on_how_the_cpu_orders_ties(monkeypatch):
    simulation, argsort = desk(clock={"state_resolution": 900}, overlap=0.8), np.argsort

    def with_ties(are_reversed):
        def sort(values, axis=-1, kind=None):
            if kind or not are_reversed:
                return argsort(values, axis, "stable")
            return np.shape(values)[axis] - 1 - argsort(np.flip(values, axis), axis, "stable")

        monkeypatch.setattr(np, "argsort", sort)
        return linked(simulation.states, simulation.laws).links

    ours, theirs = with_ties(False), with_ties(True)
    for field in "state_case", "law_case", "confidence", "merged", "cause":
        np.testing.assert_array_equal(getattr(ours, field), getattr(theirs, field))


def test_the_youngest_cases_link_though_the_sample_holds_none_like_them():
    simulation = desk(30_000, clock={"rate": 200, "jitter": 10}, overlap=0.8)
    end = np.quantile(simulation.states.times[simulation.states.offsets[:-1]], 0.95)
    states, laws = (log.only(log.times < end) for log in (simulation.states, simulation.laws))
    planted = zip(simulation.states.cases, simulation.planted.partner, strict=True)
    truth = {case: simulation.laws.cases[partner] for case, partner in planted if partner >= 0}
    found = sole_partners(linked(states, laws).links, len(states))
    young = [case for case in np.flatnonzero(states.lengths == 1) if states.cases[case] in truth]
    assert np.mean([laws.cases[found[case]] == truth[states.cases[case]] for case in young]) > 0.9


@pytest.mark.parametrize(
    ("clock", "fields", "least"),
    [
        ({"offset": -DAY}, {}, 0.99),
        ({"offset": 5.75 * HOUR, "jitter": 60}, {}, 0.99),
        ({"offset": HOUR, "resolution": 60}, {}, 0.99),
        ({"state_resolution": 900}, {}, 0.99),
        ({"dates_only": True, "rate": 3}, {}, 0.95),
        ({"lag": DAY, "rate": 2}, {}, 0.95),
        ({"late": 0.5, "resolution": 0.001, "state_resolution": 0.001}, {}, 0.99),
        ({"batched": 0.4, "batched_openings": 0.7}, {}, 0.97),
        ({}, {"bursts": 0.3, "automatic": 0.2}, 0.99),
        ({}, {"idle": 0.8, "idle_laws": 3}, 0.99),
        ({}, {"ids": "colliding"}, 0.99),
        ({}, {"ids": None}, 0.99),
    ],
    ids=str,
)
def test_partners_and_causes_are_found(clock, fields, least):
    simulation = desk(clock=clock, **fields)
    links = linked(simulation.states, simulation.laws).links
    assert links.logs[0].basis == "times"
    assert min(right(simulation, links)) >= least
    assert links.logs[0].clock_offset == (
        None if "dates_only" in clock else pytest.approx(clock.get("offset", 0), abs=10)
    )
    assert np.mean((links.cause != UNLINKED) & (simulation.planted.cause == UNLINKED)) <= 0.01


def test_a_clock_that_drifts_and_follows_summer_time_is_followed():
    simulation = desk(700, clock={"rate": 2, "gain": 2, "summer_time": True, "offset": -6 * HOUR})
    links = linked(simulation.states, simulation.laws).links
    assert min(right(simulation, links)) >= 0.99
    spans, rises = np.diff(links.logs[0].clock_times), np.diff(links.logs[0].clock_ahead)
    assert rises[spans == 0].round().tolist() == [HOUR, -HOUR]
    assert rises[spans > 0].sum() / spans.sum() * DAY == pytest.approx(2, rel=0.05)


def test_the_clock_of_a_busy_system_is_found_to_the_millisecond():
    """Tasks run in turn in 100 slots, so each one's end is also just before the next one's start."""
    rng, states, laws, free, ahead = np.random.default_rng(0), [], [], np.zeros(100), HOUR + 0.4
    for _ in range(1000):
        start = free.min() + rng.uniform(0.15, 0.2)
        free[free.argmin()] = end = start + rng.uniform(1, 2)
        states.append([("Running", start), ("Done", end)])
        laws.append([("launch", ahead + start - rng.uniform(0, 0.01)), ("stop", ahead + end - rng.uniform(0, 0.01))])
    links = linked(written(states, decimals=3), written(laws, decimals=3)).links
    assert np.mean(sole_partners(links, 1000) == np.arange(1000)) > 0.97


def test_lags_of_about_an_hour_are_not_taken_for_summer_time():
    simulation = desk(3000, 2, clock={"rate": 5, "lag": 2 * HOUR, "offset": HOUR}, state_lost=0.05, overlap=0.6)
    links = linked(simulation.states, simulation.laws).links
    assert len(links.logs[0].clock_times) == 2
    assert min(right(simulation, links)) >= 0.98  # some cases of one or two changes are too faint to merge


@pytest.mark.parametrize("overlap", [0.5, 0.04])
def test_only_the_cases_in_common_are_linked_and_the_other_actions_have_no_state(overlap):
    simulation = desk(1200, overlap=overlap, clock={"offset": HOUR})
    found = linked(simulation.states, simulation.laws)
    assert np.array_equal(partner := partners(simulation, found.links), simulation.planted.partner)
    clear = found.verdict.evidence[0]
    assert (clear.name, clear.passed) == ("clear_links", True)
    assert clear.needed >= 7
    unknown = found.dictionary.count[found.dictionary.target < 0].sum()
    assert unknown == np.delete(simulation.laws.lengths, partner[partner >= 0]).sum()


@pytest.mark.parametrize(
    ("clock", "ids"),
    [
        ({}, "opaque"),
        ({"batched": 0.4, "batched_openings": 0.7}, "opaque"),
        ({"dates_only": True, "rate": 3}, "colliding"),
        (None, "colliding"),
    ],
    ids=str,
)
def test_logs_with_no_case_in_common_get_no_link(clock, ids):
    simulation = desk(600, overlap=0, clock=clock, ids=ids)
    assert linked(simulation.states, simulation.laws) is None


def test_a_case_that_opens_as_another_closes_is_not_that_case():
    """A quarter of one system's cases have such an heir, and each log has half of the cases."""
    simulation = desk(800)
    states, laws, partner, heirs = simulation.states, simulation.laws, simulation.planted.partner, np.arange(200)
    moves = np.zeros(800)
    moves[heirs] = states.times[states.offsets[heirs + 201] - 1] - states.times[states.offsets[heirs]]
    states = replace(states, times=states.times + moves.repeat(states.lengths))
    laws = replace(laws, times=laws.times + moves[partner.argsort()].repeat(laws.lengths))
    half = np.random.default_rng(0).random(800) < 0.5
    assert linked(states.take(np.flatnonzero(half)), laws.take(partner[~half])) is None


def test_cases_that_one_approver_handles_in_one_sitting_are_not_one_case():
    rng, states, laws = np.random.default_rng(0), [], []
    for sitting in np.arange(60) * DAY:
        for turn in sitting + np.cumsum(rng.uniform(5, 40, 20)):
            opened = turn - rng.uniform(HOUR, 200 * HOUR)
            if rng.random() < 0.5:
                states.append([("Filed", opened), ("Approved", turn)])
            else:
                laws.append([("request", opened), ("approve", turn)])
    assert linked(written(states), written(laws)) is None


def test_asking_for_links_that_the_logs_do_not_show_is_refused_and_matching_keeps_its_meaning():
    apart, same = desk(overlap=0, clock=None, ids="colliding"), desk(100)
    with pytest.raises(InvalidInput, match="needs timestamps"):
        recover(apart.states, apart.laws, "linking")
    assert recover(same.states, same.laws, "matching").links is None


def test_twins_share_their_confidence_and_neither_is_merged():
    simulation = desk(100)
    twinned = []
    for log, case in (simulation.states, 0), (simulation.laws, simulation.planted.partner[0]):
        twinned.append(replace(log.take(np.r_[:100, case]), cases=[*log.cases, f"twin of {log.cases[case]}"]))
    links = linked(*twinned).links
    for case in 0, 100:
        own, twin = links.confidence[links.state_case == case][:2]
        assert own == twin == pytest.approx(0.5, abs=1e-3)
    assert sorted(set(range(101)) - set(links.state_case[links.merged])) == [0, 100]


def test_near_twins_are_both_listed_though_a_batch_gives_them_many_lesser_rivals():
    rng, states, laws = np.random.default_rng(0), [], []
    for night in np.arange(40) * DAY:
        handled = night + np.cumsum(rng.uniform(HOUR, 90 * HOUR, (30, 5)), axis=1)
        handled[1] = handled[0] + rng.integers(-1, 2, 5)
        states += [[("New", night), *zip("ABCDE", times, strict=True)] for times in handled]
        laws += [[("open", night), *zip("abcde", times - rng.integers(4, size=5), strict=True)] for times in handled]
    links = linked(written(states), written(laws)).links
    twins = np.flatnonzero(np.arange(len(states)) % 30 < 2).tolist()
    listed = set(zip(links.state_case.tolist(), links.law_case.tolist(), strict=True))
    assert listed >= {(case, other) for case in twins for other in (case, case ^ 1)}
    assert np.count_nonzero(links.confidence[links.state_case != links.law_case] >= 0.9) <= 0.05 * len(twins)


def test_an_idle_action_just_before_a_change_does_not_hide_its_slow_cause():
    rng, states, laws = np.random.default_rng(0), [], []
    for opened in rng.uniform(0, 300 * DAY, 3000):
        paying = opened + rng.uniform(HOUR, 90 * HOUR)
        paid = paying + 2 * HOUR + rng.uniform(0, 20)
        states.append([("New", opened), ("Paid", paid), ("Done", done := paid + rng.uniform(HOUR, 90 * HOUR))])
        views = [("view", paid - rng.uniform(5, 55))] * int(rng.random() < 0.2)
        laws.append([("open", opened), ("pay", paying), *views, ("finish", done)])
    assert rows(linked(written(states), written(laws)).dictionary)["pay", "New", "Paid"] == 3000


def test_a_status_that_is_written_twice_shares_a_row_with_an_idle_action():
    times = np.cumsum(np.random.default_rng(0).uniform(HOUR, 9 * HOUR, (100, 3)) * [80, 1, 1], axis=1)
    states = [[("New", a), ("Open", b), ("Open", b + 1), ("Done", c)] for a, b, c in times]
    laws = [[("open", a), ("start", b), ("finish", c)] for a, b, c in times]
    laws[0].insert(2, ("start", times[0, 1:].mean()))
    assert rows(linked(written(states), written(laws)).dictionary, 0.9)["start", "Open", "Open"] == 101


def test_confidence_is_about_the_share_that_is_right():
    simulation = desk(1000, overlap=0.5, clock={"dates_only": True, "rate": 5})
    links = linked(simulation.states, simulation.laws).links
    is_right = simulation.planted.partner[links.state_case] == links.law_case
    for low, high in (0.1, 0.6), (0.6, 1.01):
        band = (links.confidence >= low) & (links.confidence < high)
        assert band.sum() >= 20
        assert is_right[band].mean() == pytest.approx(links.confidence[band].mean(), abs=0.15)


@pytest.mark.parametrize(
    ("clock", "renamed", "basis"),
    [(None, 0, "ids"), ({"dates_only": True, "rate": 100}, 0, "ids and times"), ({}, 0.5, "ids and times")],
)
def test_shared_ids_are_used(clock, renamed, basis):
    simulation = desk(ids="shared", renamed=renamed, clock=clock)
    links = linked(simulation.states, simulation.laws).links
    cases, causes = right(simulation, links)
    assert (links.logs[0].basis, cases) == (basis, 1)
    assert causes >= 0.99


@pytest.mark.parametrize("spelling", ["INC{:07}", "{:.1f}"])
def test_ids_are_shared_however_their_number_is_written_and_show_a_clock_that_is_days_off(spelling):
    simulation = desk(clock={"offset": 30 * DAY})
    numbers = np.argsort(simulation.planted.partner)
    states = replace(simulation.states, cases=[spelling.format(number) for number in range(300)])
    links = linked(states, replace(simulation.laws, cases=[str(number) for number in numbers])).links
    assert (links.logs[0].basis, links.logs[0].clock_offset, right(simulation, links)) == (
        "ids and times",
        30 * DAY,
        (1, 1),
    )


@pytest.mark.parametrize("spelling", ["{}", "INC{:07}", "{:.1f}", "{:04}"])
def test_a_few_scattered_ids_are_shared_however_their_number_is_written(spelling):
    simulation, numbers = desk(40, clock=None), np.random.default_rng(0).choice(1100, 40, replace=False)
    states = replace(simulation.states, cases=[spelling.format(number) for number in numbers])
    laws = replace(simulation.laws, cases=[str(number) for number in numbers[np.argsort(simulation.planted.partner)]])
    assert right(simulation, linked(states, laws).links)[0] == 1


@pytest.mark.parametrize("prefix", ["INC", "REQ"])
@pytest.mark.parametrize("spelling", ["-{}", "-{}/2024", "{:03}-A"])
def test_a_few_ids_of_two_counters_link_nothing(spelling, prefix):
    simulation, numbers = desk(40, overlap=0, clock=None), [spelling.format(number) for number in range(1, 41)]
    states = replace(simulation.states, cases=["INC" + number for number in numbers])
    assert linked(states, replace(simulation.laws, cases=[prefix + number for number in numbers])) is None


def test_ids_that_are_shared_in_some_cases_and_collide_in_the_rest_are_told_apart_without_times():
    simulation = desk(600, ids="shared", clock=None)
    ids = np.array(simulation.laws.cases)
    ids[:300] = np.roll(ids[:300], 1)
    links = linked(simulation.states, replace(simulation.laws, cases=list(ids))).links
    is_right = simulation.planted.partner[links.state_case] == links.law_case
    assert np.mean(links.confidence[is_right] > 0.5) > 0.8
    assert np.mean(links.confidence[~is_right] > 0.9) < 0.1


def test_a_clock_that_is_given_is_kept_and_doubted_if_the_times_show_another():
    simulation = desk(clock={"offset": HOUR + 600})
    found = linked(simulation.states, simulation.laws, clock_offset=HOUR)
    assert (found.links.logs[0].clock_offset, found.verdict.level) == (HOUR, "uncertain")
    assert "4,19" in found.verdict.reason or "4,200" in found.verdict.reason
    assert linked(simulation.states, simulation.laws, clock_offset=HOUR + 600).verdict.level == "reliable"


def test_a_change_whose_action_is_not_logged_is_automatic_and_never_blamed_on_the_next():
    simulation = desk(automatic_laws=["start_work"])
    blamed = {
        law
        for law, *step in rows(linked(simulation.states, simulation.laws).dictionary)
        if step == ["Assigned", "In Progress"]
    }
    assert blamed == {None}


@pytest.mark.parametrize("seed", [3, 5, 7])
def test_an_action_that_restarts_a_timer_is_not_the_cause_of_its_running_out(seed):
    simulation = desk(4000, seed, clock={"lag": 0, "rate": 10}, automatic_laws=["time_out", "archive"])
    found = linked(simulation.states, simulation.laws)
    assert rows(found.dictionary) == rows(simulation.planted.dictionary)


def test_a_slow_cause_is_found_though_some_of_its_actions_are_lost():
    simulation = desk(1000, clock={"lag": HOUR, "rate": 5}, lost=0.1)
    assert min(right(simulation, linked(simulation.states, simulation.laws).links)) >= 0.95


def test_a_log_too_large_to_learn_from_whole_has_the_evidence_of_each_partner_and_rival():
    simulation = desk(12_000, overlap=0.8, clock={"rate": 500})
    links, states = linked(simulation.states, simulation.laws).links, simulation.states
    assert np.array_equal(partners(simulation, links), simulation.planted.partner)
    edges = np.flatnonzero(links.first_anchor != UNLINKED)
    lengths = states.lengths[links.state_case[edges]]
    by_change = links.anchor_weight[ranges(links.first_anchor[edges], lengths)]
    is_merged = links.merged[edges]
    assert np.array_equal(edges[is_merged], np.flatnonzero(links.merged))
    assert np.corrcoef(np.add.reduceat(by_change, offsets_of(lengths)[:-1]), links.weights[edges, 0])[0, 1] > 0.8
    assert np.count_nonzero(~is_merged) > 0.5 * len(states)
    assert np.median(by_change[is_merged.repeat(lengths)]) > 5 > 0 > np.median(by_change[~is_merged.repeat(lengths)])


@pytest.mark.parametrize("side", ["lost", "state_lost"])
def test_lost_rows_make_no_confident_row_that_the_system_lacks(side):
    simulation = desk(1500, bursts=0.2, **{side: 0.1})
    confident = rows(linked(simulation.states, simulation.laws).dictionary, 0.9).keys()
    true = rows(desk(1500, bursts=0.2).planted.dictionary).keys()
    assert confident <= true
    assert len(confident) >= 0.9 * len(true)


def test_actions_after_a_state_log_was_cut_have_no_state():
    simulation = desk()
    states, end = simulation.states, np.median(simulation.states.times)
    early = [
        [(t, time) for t, time in zip(case, times, strict=True) if time < end]
        for case, times in zip(states, np.split(states.times, states.offsets[1:-1]), strict=True)
    ]
    cut = replace(Log.from_sequences([t for t, _ in case] for case in early), times=states.times[states.times < end])
    found = linked(cut, simulation.laws)
    assert np.isnan(found.links.action_confidence[simulation.laws.times > end]).all()
    assert rows(found.dictionary, 0.9).keys() <= rows(simulation.planted.dictionary).keys()


def test_actions_with_no_case_are_linked_one_by_one():
    simulation = desk(clock={"offset": 2 * HOUR}, automatic_laws=["archive"])
    laws, moved = one_stream(simulation.laws)
    links, cause = linked(simulation.states, laws).links, simulation.planted.cause
    assert (links.logs[0].basis, links.logs[0].clock_offset) == ("events", 2 * HOUR)
    assert np.mean(links.cause == np.where(cause < 0, UNLINKED, moved[cause])) >= 0.98
    caused = np.flatnonzero(links.cause >= 0)
    assert np.array_equal(
        links.action_case[links.cause[caused]], simulation.states.offsets.searchsorted(caused, "right") - 1
    )
    apart = desk(600, overlap=0)
    assert linked(apart.states, one_stream(apart.laws)[0]) is None


def test_swapped_logs_are_not_reliable():
    simulation = desk(idle=0.4)
    found = linked(simulation.laws, simulation.states)
    assert found.verdict.level == "uncertain"
    assert "swapped" in found.verdict.reason


def test_what_the_user_knows_overrules_the_times():
    simulation = desk()
    hints = Hints(
        certain=[Pair("reopen", "Archived", "New")],
        forbidden=[Pair("triage", "New", "Triaged")],
        automatic=[Change("Closed", "Archived")],
    )
    dictionary = linked(simulation.states, simulation.laws, hints).dictionary
    assert ("triage", "New", "Triaged") not in rows(dictionary)
    assert rows(dictionary, 1).keys() == {("reopen", "Archived", "New"), (None, "Closed", "Archived")}


def test_missing_and_stray_times_cost_only_their_own_events():
    simulation = desk()
    times = np.where(np.random.default_rng(0).random(len(simulation.laws.times)) < 0.05, np.nan, simulation.laws.times)
    times[0] = 0
    cases, causes = right(simulation, linked(simulation.states, replace(simulation.laws, times=times)).links)
    assert cases == 1
    assert causes >= 0.93


def test_progress_only_advances_through_an_attempt_that_finds_nothing():
    simulation, shares = desk(200, overlap=0), []
    assert recover(simulation.states, simulation.laws, progress=lambda share, step: shares.append(share)).links is None
    assert len(set(shares)) > 10
    assert np.all(np.diff(shares[:10]) >= 0)


def test_assignment_agrees_with_enumeration():
    odds = np.random.default_rng(0).normal(0, 2, (3, 3))
    exact = np.zeros((3, 4))
    for choice in {tuple(min(c, 3) for c in chosen) for chosen in permutations(range(6), 3)}:
        exact[range(3), choice] += np.exp(np.c_[odds, np.zeros(3)][range(3), choice].sum())
    found = posterior_of(*map(Side, np.divmod(np.arange(9), 3)), odds.ravel()).probability
    assert found == pytest.approx((exact / exact[0].sum())[:, :3].ravel(), abs=0.05)


def test_without_times_cases_with_one_path_have_no_confident_cause_but_those_given():
    """Paid is automatic and `archive` idle, which order cannot tell from each action causing the change before."""
    ids = [f"{number:x}z" for number in np.random.default_rng(0).integers(1 << 40, size=200)]
    states, laws = (
        replace(Log.from_sequences([steps] * 200), cases=ids)
        for steps in (["New", "Paid", "Sent", "Done"], ["open", "send", "finish", "archive"])
    )
    links = linked(states, laws, Hints(certain=[Pair("open", None, "New")])).links
    assert links.cause_confidence.reshape(200, 4)[:, 0].min() > 0.9
    assert links.cause_confidence.reshape(200, 4)[:, 1:].max() == links.action_confidence[1:4].max() == 0.5


def test_near_twins_do_not_both_take_one_case():
    odds = np.array([[14.0, 13.5], [13.0, 12.5]])
    found = posterior_of(*map(Side, np.divmod(np.arange(4), 2)), odds.ravel()).probability
    assert found == pytest.approx(0.5, abs=0.02)
    assert found.reshape(2, 2).sum(axis=0).max() <= 1 + 1e-9


def test_logs_that_lie_decades_apart_are_told_so_first():
    simulation = desk(100)
    states, laws = simulation.states, simulation.laws
    verdict = recover(states, replace(laws, times=laws.times - 50 * 365 * DAY)).verdict
    assert verdict.reason.startswith("The state log's times are from about")
    assert "probably misread" in verdict.reason
