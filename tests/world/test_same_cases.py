"""What the simulator plants in two logs of the same cases."""

import json
import zlib
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

from examples.generate import write_examples
from kinemap.core.durations import DAY, HOUR
from kinemap.core.errors import InvalidInput, NotFound
from kinemap.core.links import UNLINKED
from kinemap.formats.logs.read import read_log
from kinemap.world.settings import Clock
from kinemap.world.tickets import ticket_world
from kinemap.world.timing import EPOCH
from tests.world.test_simulate import EXAMPLES, WORLD, events, run

FINE = {"resolution": 0.001, "state_resolution": 0.001}


def rows(simulation):
    dictionary = simulation.planted.dictionary
    return {dictionary.named(row): count for row, count in enumerate(dictionary.count)}


def lags(simulation):
    """By law: the seconds from its actions to their changes, as the two logs show them."""
    cause, found = simulation.planted.cause, defaultdict(list)
    caused = cause != UNLINKED
    seconds = simulation.states.times[caused] - simulation.laws.times[cause[caused]]
    for law, lag in zip(events(simulation.laws)[cause[caused]], seconds, strict=True):
        found[law].append(lag)
    return found


def owners(log):
    return np.repeat(np.arange(len(log)), log.lengths)


@pytest.mark.parametrize(
    ("fields", "checksum"),
    [
        ({}, 255221523),
        (
            {
                "opening": True,
                "idle": 0.2,
                "changes_only": True,
                "noise": 0.1,
                "state_noise": 0.1,
                "rare_laws": 2,
                "clock": Clock(jitter=600),
            },
            2168275775,
        ),
        ({"period": 2, "drift": 0.3, "idle": 0.1, "clock": Clock(period_days=20, jitter=9000, cut=True)}, 2851141691),
        ({"clock": Clock(dates_only=True)}, 3954522238),
    ],
)
def test_a_seed_gives_the_logs_that_it_gave_in_the_first_release(fields, checksum):
    made = run(5, walks=300, **fields)
    logs = [[list(log), log.cases, log.times is not None and log.times.tolist()] for log in (made.states, made.laws)]
    assert zlib.crc32(json.dumps(logs + sorted(map(str, made.truth.items()))).encode()) == checksum


def test_cases_arrive_at_the_rate():
    states = run(clock=Clock(rate=100)).states
    daily = np.bincount(((states.times[states.offsets[:-1]] - EPOCH) // DAY).astype(int))
    assert len(daily) == 30
    assert 60 < daily.min() < daily.max() < 140
    laws = run(opening=True, clock=Clock(rate=100, period_days=10, cut=True)).laws
    assert np.sum(events(laws) == "open") == pytest.approx(1000, rel=0.1)
    assert len(laws) > 1.1 * np.sum(events(laws) == "open")


def test_the_law_logs_clock_is_offset_gains_and_follows_summer_time():
    simulation = run(opening=True, clock=Clock(offset=-5000, gain=2, summer_time=True, **FINE))
    true, laws = simulation.states.times, simulation.laws
    spring, autumn = (datetime(2024, *day, 1, tzinfo=UTC).timestamp() for day in ((3, 31), (10, 27)))
    expected = -5000 + 2 * (true - EPOCH) / DAY + HOUR * ((spring <= true) & (true < autumn))
    assert np.abs(laws.times[simulation.planted.cause] - true - expected).max() < 0.01
    assert (laws.times[laws.followed() + 1] >= laws.times[laws.followed()]).all()
    assert np.array_equal(true, run(opening=True, clock=Clock(**FINE)).states.times)


def test_each_log_is_rounded_by_itself():
    exact, rounded = run(clock=Clock()), run(clock=Clock(resolution=60, state_resolution=DAY))
    assert np.array_equal(rounded.laws.times, exact.laws.times // 60 * 60)
    assert np.array_equal(rounded.states.times, exact.states.times // DAY * DAY)


def test_each_law_has_its_own_lag_in_every_seed_and_some_are_logged_late():
    simulation, other = (run(seed, clock=Clock(lag=60, late=0.25, **FINE)) for seed in (0, 1))
    medians = {law: np.median(seconds) for law, seconds in lags(simulation).items() if len(seconds) > 100}
    assert medians == pytest.approx({law: np.median(lags(other)[law]) for law in medians}, rel=0.2)
    slow, late = [lag for lag in medians.values() if lag > 0], [lag for lag in medians.values() if lag < 0]
    assert 14 < min(slow) < 30 < 120 < max(slow) < 260
    assert -1.1 < min(late) < max(late) < -0.09
    assert (simulation.system.lag < 0).sum() == round(len(WORLD.laws) / 4)
    dictionary = simulation.planted.dictionary
    for law, seconds in lags(simulation).items():
        low, median, high = np.quantile(seconds, [0.25, 0.5, 0.75], method="nearest")
        (row,) = np.flatnonzero(dictionary.law == dictionary.laws.index(law))
        assert (dictionary.lag[row], dictionary.lag_spread[row]) == pytest.approx((median, high - low), abs=0.005)


def test_a_slow_action_still_meets_the_state_that_it_changes():
    simulation = run(clock=Clock(lag=DAY))
    before = simulation.states.followed()
    assert (simulation.laws.times[simulation.planted.cause[before + 1]] >= simulation.states.times[before]).all()


def test_automatic_changes_have_no_action():
    plain, simulation = run(), run(automatic=0.25)
    assert list(simulation.states) == list(plain.states)
    gone = set(plain.laws.vocabulary) - set(simulation.laws.vocabulary)
    assert len(gone) == round(len(WORLD.laws) / 4)
    expected = [a is None or f"{a}s{b}" in gone for walk in simulation.states for a, b in pairwise([None, *walk])]
    assert simulation.planted.automatic.tolist() == (simulation.planted.cause == UNLINKED).tolist() == expected
    counts = Counter((f"{a}s{b}", a, b) for walk in plain.states for a, b in pairwise(walk))
    found = {row: count for row, count in rows(simulation).items() if row[1]}
    assert all(count <= counts[f"{a}s{b}", a, b] for (_, a, b), count in found.items())
    assert found.keys() == {(None if law in gone else law, a, b) for law, a, b in counts}

    named = run(world=ticket_world(), opening=True, automatic_laws=["time_out"], clock=Clock())
    assert "time_out" not in named.laws.vocabulary
    timed_out = np.flatnonzero(named.planted.automatic)
    assert {row: n for row, n in rows(named).items() if row[0] is None} == {(None, "Waiting", "Closed"): len(timed_out)}
    dwell = np.median(named.states.times[timed_out] - named.states.times[timed_out - 1])
    assert (named.planted.dictionary.dwell[0], np.isnan(named.planted.dictionary.lag[0])) == (
        pytest.approx(dwell, rel=0.02),
        True,
    )


def test_one_action_causes_every_change_of_a_burst():
    simulation = run(bursts=0.25, idle=0.2, clock=Clock(lag=5))
    states, cause = events(simulation.states), simulation.planted.cause
    before = simulation.states.followed()
    brief = before[np.char.startswith(states[before], "via")]
    assert len(set(states[brief])) == round(len(WORLD.laws) / 4)
    assert np.array_equal(cause[brief], cause[brief + 1])
    laws = events(simulation.laws)[cause[brief]]
    assert laws.tolist() == [f"{a}s{b}" for a, b in zip(states[brief - 1], states[brief + 1], strict=True)]
    assert (simulation.states.times[brief + 1] - simulation.states.times[brief]).max() < 120
    later = Counter(zip(laws, states[brief], states[brief + 1], strict=True))
    assert {row: count for row, count in rows(simulation).items() if str(row[1]).startswith("via")} == later


def test_a_nightly_job_stamps_unrelated_cases_with_one_second():
    simulation = run(opening=True, clock=Clock(period_days=20, batched=0.2, batched_openings=0.3, lag=30))
    states, laws = simulation.states, simulation.laws
    nightly = laws.times % DAY == 2 * HOUR
    shares = {law: nightly[events(laws) == law].mean() for law in laws.vocabulary}
    assert shares.pop("open") == pytest.approx(0.3, abs=0.03)
    assert sum(share == 1 for share in shares.values()) == round(len(WORLD.laws) / 5)
    assert all(share == 1 or share < 0.02 for share in shares.values())
    assert np.mean(states.times[nightly] == laws.times[nightly]) > 0.99
    assert np.unique(states.times, return_counts=True)[1].max() > 100
    assert (states.times[states.followed() + 1] > states.times[states.followed()]).all()
    assert np.isin(run(1, clock=Clock(period_days=20, batched=0.2)).states.times, laws.times).mean() > 0.05


def test_rows_are_lost_from_one_log_at_a_time():
    whole, lossy = run(opening=True), run(opening=True, lost=0.2)
    assert list(lossy.states) == list(whole.states)
    assert len(lossy.laws.tokens) / len(whole.laws.tokens) == pytest.approx(0.8, abs=0.01)
    assert np.sum(lossy.planted.cause != UNLINKED) == len(lossy.laws.tokens) == sum(rows(lossy).values())
    assert not lossy.planted.automatic.any()
    lossy = run(opening=True, state_lost=0.1)
    assert list(lossy.laws) == list(whole.laws)
    assert len(lossy.states.tokens) / len(whole.states.tokens) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("overlap", [0, 0.4, 1])
def test_the_logs_share_some_cases_and_the_truth_says_which(overlap):
    simulation = run(overlap=overlap, ids="opaque", lost=0.05, state_lost=0.05, opening=True, clock=Clock())
    states, laws, planted = simulation.states, simulation.laws, simulation.planted
    shared = np.flatnonzero(planted.partner != UNLINKED)
    assert [len(shared) / len(states), len(shared) / len(laws)] == pytest.approx([overlap] * 2, abs=0.03)
    assert 2990 < len(states) + len(laws) - len(shared) <= 3000  # a short case may lose every row
    assert np.sum(planted.partner == np.arange(len(states))) < 6
    caused = np.flatnonzero(planted.cause != UNLINKED)
    assert len(caused) / len(states.tokens) == pytest.approx(0.95 * overlap, abs=0.03)
    assert np.array_equal(owners(laws)[planted.cause[caused]], planted.partner[owners(states)[caused]])
    assert np.array_equal(laws.times[planted.cause[caused]], states.times[caused])
    pairs = zip(events(laws)[planted.cause[caused]], events(states)[caused], strict=True)
    assert all(law == "open" or law.endswith(f"s{state}") for law, state in pairs)


@pytest.mark.parametrize(
    ("fields", "in_both", "right"),
    [
        ({"ids": "opaque"}, 0, 0),
        ({"ids": "shared"}, 1, 1),
        ({"ids": "shared", "renamed": 0.3}, 0.7, 0.7),
        ({"ids": "colliding"}, 1, 0),
    ],
)
def test_ids_are_opaque_shared_or_colliding(fields, in_both, right):
    simulation = run(**fields)
    states, laws = np.array(simulation.states.cases), np.array(simulation.laws.cases)
    assert len(set(states)) == len(set(laws)) == 3000
    assert np.isin(states, laws).mean() == pytest.approx(in_both, abs=0.02)
    assert np.mean(states == laws[simulation.planted.partner]) == pytest.approx(right, abs=0.02)
    assert (
        abs(np.corrcoef(states.argsort().argsort(), laws.argsort().argsort()[simulation.planted.partner])[0, 1] - right)
        < 0.06
    )


def test_refusals():
    for fields, words in ({"renamed": 0.5}, "shared"), ({"overlap": 2}, "overlap"), ({"clock": Clock(rate=0)}, "rate"):
        with pytest.raises(InvalidInput, match=words):
            run(**fields)
    with pytest.raises(InvalidInput, match="resolution"):
        Clock(resolution=0)
    with pytest.raises(NotFound, match="closest: 'time_out'"):
        run(world=ticket_world(), automatic_laws=["timeout"])
    with pytest.raises(InvalidInput, match="empty log"):
        len(run(lost=1, ids="opaque", clock=Clock(summer_time=True)).laws)


def test_the_command_records_what_the_simulator_does(kinemap, client, name):
    client.generate(preset="tickets", name=name)
    flags = (
        "--walks 200 --automatic 0.1 --automatic-law triage --bursts 0.2 --lost 0.1 --overlap 0.8 --ids shared "
        "--renamed 0.5 --rate 2 --clock-offset -2h --clock-gain 3 --summer-time --resolution 1m --lag 90s --late 0.2 "
        "--batched 0.1 --batched-openings 0.1 --seed 4"
    )
    clock = {"rate": 2, "offset": -7200, "gain": 3, "summer_time": True, "resolution": 60, "state_resolution": 60}
    clock = Clock(lag=90, late=0.2, batched=0.1, batched_openings=0.1, **clock)
    system = {"automatic": 0.1, "automatic_laws": ["triage"], "bursts": 0.2, "overlap": 0.8, "clock": clock}
    simulation = run(4, ticket_world(), 200, lost=0.1, state_lost=0.1, ids="shared", renamed=0.5, **system)
    for level, expected in ("state", simulation.states), ("law", simulation.laws):
        log = client.log(kinemap("simulate", name, "--level", level, *flags.split(), "--json").json["id"])
        assert (list(log), log.cases, log.times.tolist()) == (list(expected), expected.cases, expected.times.tolist())


def test_the_linked_examples_are_what_their_generator_makes(tmp_path):
    write_examples(tmp_path)
    names = "statuses.csv", "audit.csv"
    assert all((tmp_path / name).read_text() == (EXAMPLES / name).read_text() for name in names)
    states, laws = (read_log(EXAMPLES / name, name)[0] for name in names)
    assert not set(states.cases) & set(laws.cases)
    assert {"comment", "open"} < set(laws.vocabulary)
    assert "Archived" in states.vocabulary
    assert "archive" not in laws.vocabulary
    opened = [log.times[log.offsets[:-1]] for log in (states, laws)]
    gaps = np.abs(opened[0][:, None] + 2 * HOUR - opened[1]).min(axis=1)
    assert 0.9 < np.mean(gaps < 30) < 0.99
