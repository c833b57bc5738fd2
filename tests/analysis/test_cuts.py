"""Cases that began before an export are told from the rest, in each form of export."""

import random
from dataclasses import replace

import numpy as np
import pytest

from kinemap.core.log import Log
from kinemap.traces.cuts import began_earlier, is_cohort, is_cut, is_truncated
from kinemap.traces.reading import TraceReader
from kinemap.world.generate import generate
from kinemap.world.settings import Clock, SimulationSettings, WorldSettings
from kinemap.world.simulate import simulate
from tests.analysis.desk import DAY, START, stamp

FIRST, LAST = START + 100 * DAY, START + 160 * DAY


def pull_requests():
    """Each opens with no action, is discussed for weeks, and may be closed and opened again before it is merged."""
    rng = random.Random(0)
    for number in range(1200):
        time, steps = START + rng.uniform(0, 170 * DAY), [(0, "open", "")]
        steps += [(rng.expovariate(1 / 8), "open", "comment") for _ in range(2)]
        if rng.random() < 0.15:
            steps += [(1, "closed", "close"), (rng.uniform(0, 1), "open", "")]
        steps += [(rng.expovariate(1 / 5), "approved", "approve"), (rng.expovariate(1 / 10), "merged", "merge")]
        before = ""
        for wait, state, action in steps:
            yield f"P{number}", (time := time + wait * DAY), before, state, action
            before = state


@pytest.mark.parametrize("form", ["new values", "old and new values", "a state on every row"])
@pytest.mark.parametrize("first", [START, FIRST], ids=["whole cases", "a period"])
def test_cut_cases_are_found(server, client, tmp_path, form, first):
    rows, has_old = list(pull_requests()), form == "old and new values"
    lines = [
        f"{case},{stamp(time)},{action},{f'{old},' * has_old}{new * (new != old or form == 'a state on every row')}\n"
        for case, time, old, new, action in rows
        if first <= time <= LAST and (not has_old or old not in ("", new))
    ]
    header = f"case,timestamp,action,{'old_status,new_status' if has_old else 'status'}\n"
    (path := tmp_path / "pulls.csv").write_text(header + "".join(lines))
    traces = TraceReader(server.store, client.align(path).id).read()
    cases = {case for case, has in zip(traces.ids.to_pylist(), traces.has_states, strict=True) if has}
    found = {case for case, cut in zip(traces.ids.to_pylist(), is_cut(began_earlier(traces)), strict=True) if cut}
    truth = cases & {case for case, time, old, new, _ in rows if time < first and old != new and (old or not has_old)}
    assert (len(truth) > 50) == (first == FIRST)
    assert len(truth - found) <= (0.15 if has_old else 0.05) * len(truth)  # an old value `open` may be a reopening
    assert len(found - truth) <= 0.07 * len(cases - truth) * (first == FIRST)


def test_a_cut_case_is_found_though_linking_gave_its_first_change_no_cause(server, client, tmp_path):
    rows = [row for row in pull_requests() if FIRST <= row[1] <= LAST and row[2] != row[3]]
    firsts = {row[0]: row for row in reversed(rows)}
    lines = [f"{row[0]},{stamp(row[1])},{row[4] * (row is not firsts[row[0]])},{row[3]}\n" for row in rows]
    (path := tmp_path / "pulls.csv").write_text("case,timestamp,action,status\n" + "".join(lines))
    traces = TraceReader(server.store, client.align(path).id).read()
    found = {case for case, cut in zip(traces.ids.to_pylist(), is_cut(began_earlier(traces)), strict=True) if cut}
    truth = {case for case, row in firsts.items() if row[3] != "open"}
    assert len(truth) > 50 and len(truth - found) <= 0.05 * len(truth)
    assert len(found - truth) <= 0.07 * (len(firsts) - len(truth))


def walked(**clock):
    """Its cases open in any of 30 states."""
    world = replace(generate(WorldSettings(states=30, laws=6, connected=True), 0), start=None)
    return simulate(world, SimulationSettings(walks=1500, clock=Clock(**clock)), 0)


@pytest.mark.parametrize("cut", [False, True])
def test_a_cut_state_log_is_noticed_though_its_cases_open_in_many_states(cut):
    assert is_truncated(walked(period_days=30, cut=cut).states, walked(period_days=30).laws, 0) == cut


def test_whole_cases_that_outlast_the_last_opening_are_no_cohort_until_the_openings_are_cut_off():
    rng = np.random.default_rng(0)
    times = np.column_stack([rng.uniform(0, 30, 500), rng.lognormal(2, 1, (500, 3))]).cumsum(axis=1).ravel()
    laws = replace(Log.from_sequences([["open", "check", "bill", "close"]] * 500), times=START + DAY * times)
    assert not is_cohort(laws)
    assert is_cohort(laws.only(times > 30))
