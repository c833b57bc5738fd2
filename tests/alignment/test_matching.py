import tracemalloc
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinemap.alignment.recovery.matching.renamed import match_renamed
from kinemap.alignment.recovery.recover import recover
from kinemap.alignment.recovery.review import review
from kinemap.alignment.recovery.types import Hints, Pair
from kinemap.core.alignment import NO_STATE
from kinemap.core.errors import InvalidInput, NotFound
from kinemap.core.log import Log
from tests.alignment.planted import halves, logs_of, random_world, rows_of, share_right, world_of

CORE = ["a>b", "b>c", "c>a", "b>a", "c>d", "d>a", "d>e", "e>b"]
TWINS = [*CORE, "a>x", "a>y", "x>c", "y>c"]  # nothing tells x from y
RING = [f"s{i}>s{(i + 1) % 6}" for i in range(6)]


def match(states, laws, **hints):
    return recover(states, laws, "matching", Hints(**hints))


@pytest.mark.parametrize(
    "faults",
    [{}, {"noise": 0.1}, {"state_noise": 0.03}, {"drift": 0.4}, {"rare_states": 3, "rare_laws": 3}],
    ids=str,
)
def test_recovers_a_planted_dictionary(faults):
    states, laws, truth = logs_of(random_world(60), walks=6000, **faults)
    found = recover(states, laws)
    assert (found.method, found.verdict.level) == ("matching", "reliable")
    assert share_right(found.dictionary, truth) > 0.96
    assert all(truth[row] for row, sure in rows_of(found.dictionary).items() if sure > 0.99)


def test_noise_in_a_small_state_log_is_no_conflict():
    states, laws, _ = logs_of(random_world(8), walks=20_000, state_noise=0.03)
    assert match(states, laws).verdict.level == "reliable"


def test_logs_may_differ_in_size():
    world = random_world(30, seed=1)
    _, laws, truth = logs_of(world, walks=600)
    assert share_right(match(logs_of(world, walks=20_000)[0], laws).dictionary, truth) > 0.95


def test_a_large_world_needs_no_array_of_laws_by_laws():
    states, laws, truth = logs_of(random_world(2000), walks=60_000)
    tracemalloc.start()
    found = match(states, laws)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert share_right(found.dictionary, truth) > 0.95
    assert peak < 4 * len(laws.vocabulary) ** 2


def test_an_opening_action_gets_rows_with_no_source():
    states, laws, truth = logs_of(world_of([*CORE, "e>f"]), opening=True)
    found = match(states, laws)
    assert found.verdict.level == "reliable"
    assert {row for row, sure in rows_of(found.dictionary).items() if sure > 0.5} == set(truth)
    assert found.machine.start.sum() == 0


def test_a_transition_missing_from_the_state_log_is_read_from_its_neighbours():
    states, laws, _ = logs_of(world_of(CORE))
    laws = Log.from_sequences([*laws, *[["cd", "de", "shortcut", "ca", "ab"]] * 2])
    assert dict(reversed(rows_of(match(states, laws).dictionary)))["shortcut"] == ("e", "c")


def test_neither_spelling_nor_order_leaks():
    """Both logs come from the same walks, in the same order, with telling names: only chance may pick a turn."""
    cases = [[f"s{(start + i) % 6}" for i in range(7)] for start in range(6)] * 30
    states = Log.from_sequences(cases)
    laws = Log.from_sequences([[f"{case[i]}>{case[i + 1]}" for i in range(6)] for case in cases])
    answers = {dict(reversed(rows_of(recover(states, laws, "matching", seed=s).dictionary)))["s0>s1"] for s in range(8)}
    assert len(answers) > 2


def test_a_seed_repeats_and_progress_only_rises():
    states, laws, _ = logs_of(random_world(20))
    shares = []
    first = recover(states, laws, seed=3, progress=lambda share, _: shares.append(share))
    assert rows_of(first.dictionary) == rows_of(recover(states, laws, seed=3).dictionary)
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] <= 1


def test_twins_share_their_confidence():
    rows = rows_of(match(*logs_of(world_of(TWINS))[:2]).dictionary)
    assert rows["ab", ("a", "b")] > 0.99
    for twin in "xy":
        assert 0.15 < rows["ax", ("a", twin)] < 0.85
        assert 0.15 < rows["xc", (twin, "c")] < 0.85


@pytest.mark.parametrize(
    "edges",
    [RING, [f"s{i}>s{(i + 1) % 40}" for i in range(40)], [f"{a}>{b}" for a, b in permutations("abcd", 2)]],
    ids=["ring", "long ring", "complete"],
)
def test_a_symmetric_system_is_uncertain(edges):
    found = match(*logs_of(world_of(edges))[:2])
    assert found.verdict.level == "uncertain"
    assert "symmetric" in found.verdict.reason
    assert found.dictionary.confidence.max() < 0.3


def test_twins_in_a_loop_do_not_convince_each_other():
    for seed in range(4):
        rows = rows_of(match(*logs_of(world_of([*TWINS, "x>y", "y>x"]), seed)[:2]).dictionary)
        assert max(sure for (law, _), sure in rows.items() if law == "xy") < 0.6


def test_confidence_is_calibrated_on_small_logs():
    graded = []
    for seed in range(3):
        states, laws, truth = logs_of(random_world(150, seed), walks=800)
        graded += [(sure, truth[row] > 0) for row, sure in rows_of(match(states, laws).dictionary).items()]
    sure, right = np.array(graded, float).T
    for low, high, slack in (0.02, 0.3, 0.1), (0.3, 0.9, 0.15), (0.9, 1, 0.03):
        inside = (low <= sure) & (sure < high)
        assert inside.sum() > 30
        assert right[inside].mean() == pytest.approx(sure[inside].mean(), abs=slack)


@pytest.mark.parametrize(("size", "levels"), [(10, {"unrelated", "uncertain"}), (100, {"unrelated"})])
def test_another_world_is_not_reliable(size, levels):
    for seed in range(3 if size == 10 else 1):
        found = match(logs_of(random_world(size, seed))[0], logs_of(random_world(size, seed + 10))[1])
        assert found.verdict.level in levels
        assert found.verdict.advice
        assert found.dictionary.confidence.max() < 0.5


def test_a_bound_that_no_share_can_reach_is_explained():
    states, laws = logs_of(random_world(10, 0))[0], logs_of(random_world(10, 10))[1]
    (score,) = (score for score in match(states, laws).verdict.evidence if score.name == "order_connected")
    assert (score.needed > 1, score.meaning.endswith("no share reaches it.")) == (True, True)


def test_one_moved_transition_is_not_taken_for_noise():
    states, _, _ = logs_of(world_of(CORE))
    moved, noisy = logs_of(world_of([*CORE[:-1], "e>d"]))[1], logs_of(world_of(CORE), noise=0.1)[1]
    assert match(states, moved).verdict.level != "reliable"
    assert match(states, noisy).verdict.level == "reliable"


def test_too_few_cases_ask_for_more():
    found = match(*logs_of(random_world(200), walks=60)[:2])
    assert found.verdict.level == "uncertain"
    assert any("more cases" in advice for advice in found.verdict.advice)
    assert found.dictionary.confidence.max() < 0.9


def test_one_certain_pair_settles_a_symmetry():
    states, laws, truth = logs_of(world_of(RING))
    found = match(states, laws, certain=[Pair("s0s1", "s0", "s1")])
    assert found.verdict.level == "reliable"
    assert share_right(found.dictionary, truth) == 1
    assert rows_of(found.dictionary)["s0s1", ("s0", "s1")] == 1


@pytest.mark.parametrize(("one", "other"), ["xy", "yx"])
def test_hints_decide_between_twins(one, other):
    states, laws, _ = logs_of(world_of(TWINS))
    for hints in {"certain": [Pair("ax", "a", one)]}, {"forbidden": [Pair("ax", "a", other)]}:
        rows = rows_of(match(states, laws, **hints).dictionary)
        assert ("ax", ("a", other)) not in rows
        assert rows["xc", (one, "c")] > 0.95


def test_names_count_only_when_asked_for():
    states, laws, _ = logs_of(world_of([*CORE, "a>Approved approve", "a>Rejected reject"]))
    row = "approve", ("a", "Approved")
    assert rows_of(match(states, laws).dictionary)[row] < 0.85
    assert rows_of(match(states, laws, use_names=True).dictionary)[row] > 0.9


def test_bad_hints_are_refused():
    states, laws, _ = logs_of(world_of(CORE), walks=100)
    with pytest.raises(NotFound, match="closest: 'ab'"):
        match(states, laws, certain=[Pair("abb", "a", "b")])
    with pytest.raises(InvalidInput, match="both certain and forbidden"):
        match(states, laws, certain=[Pair("ab", "a", "b")], forbidden=[Pair("ab", "a", "b")])
    with pytest.raises(InvalidInput, match="decipherment"):
        match(states, laws, certain=[Pair("ab", "a", "b"), Pair("ab", "b", "c")])


def test_review_asks_one_question_for_each_pair_of_twins():
    states, laws, _ = logs_of(world_of([*TWINS, "e>p", "e>q"]))
    found = match(states, laws)
    first, second = review(found.dictionary, 5)
    assert (first.laws, second.laws) == (4, 2)
    assert first.events > second.events
    assert {row.law for row in first.candidates} == {first.row.law} == {first.rival.law}
    assert {state for row in first.candidates for state in row[1:3]} >= {"x", "y"}
    taught = match(states, laws, certain=[Pair(*first.row[:3])])
    assert [question.laws for question in review(taught.dictionary, 5)] == [2]


def test_shared_laws_go_to_decipherment():
    states, laws, truth = logs_of(random_world(10, seed=2, laws=6), walks=1500)
    found = recover(states, laws)
    assert (found.method, found.verdict.level) == ("decipherment", "reliable")
    assert all(truth[row] for row, sure in rows_of(found.dictionary).items() if sure > 0.9)


def test_one_shared_law_is_enough_for_decipherment_to_win():
    found = recover(*logs_of(world_of([*CORE[1:-1], "a>b go", "e>b go", "e>f"]), walks=1500)[:2])
    score = found.verdict.evidence[-1]
    assert found.method == "decipherment"
    assert (score.name, score.value > score.control) == ("predictive_score", True)


def test_shared_laws_too_many_to_decipher_are_uncertain():
    verdict = recover(*logs_of(random_world(1100, laws=20), walks=20_000)[:2]).verdict
    assert verdict.level == "uncertain"
    assert "decipherment cannot run" in verdict.reason


def test_swapped_logs_are_noticed():
    states, laws, _ = logs_of(random_world(15))
    verdict = recover(laws, states).verdict
    assert verdict.level == "uncertain"
    assert "swapped" in verdict.reason


def test_degenerate_logs():
    states, laws, _ = logs_of(world_of(CORE), walks=200)
    with pytest.raises(InvalidInput, match="no transition"):
        recover(Log.from_sequences([["a"], ["b"]]), laws)
    assert "same log" in recover(states, states).verdict.reason
    one_each = Log.from_sequences([["a", "a", "a"]] * 99), Log.from_sequences([["x", "x"]] * 99)
    assert match(*one_each).verdict.level == "uncertain"
    assert match(states, Log.from_sequences(case[:1] for case in laws)).verdict.level != "reliable"


CASES = st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=5), min_size=1, max_size=8)


@settings(max_examples=15)
@given(CASES, CASES, st.booleans())
def test_any_logs_give_a_well_formed_answer(some, others, opening):
    states = Log.from_sequences([*some, ["a", "b"]])
    laws = Log.from_sequences(["open"] * opening + case for case in others)
    with np.errstate(divide="raise", invalid="raise"):
        found = match(states, laws)
        renaming = match_renamed(states, Log.from_sequences([*others, ["a", "a"]]))
    rows, machine = found.dictionary, found.machine
    assert found.verdict.level != "reliable"
    assert len(rows_of(rows)) == len(rows.law)
    assert np.bincount(rows.law, rows.count) == pytest.approx(laws.counts())
    for sure in rows.confidence, renaming.confidence:
        assert np.all((sure >= 0) & (sure < 1))
    leaving = np.bincount(machine.source - NO_STATE, machine.probability, len(machine.stop) + 1)
    assert leaving + np.append(machine.start.sum(), machine.stop) == pytest.approx(1)
    assert np.bincount(machine.emitter, machine.emission)[machine.emitter] == pytest.approx(1)


def renamed_rows(source, target, pairs=()):
    found = match_renamed(replace(source, vocabulary=[name[::-1] + "!" for name in source.vocabulary]), target, pairs)
    rows = zip(found.source, found.target, found.confidence, strict=True)
    return {(source.vocabulary[a], target.vocabulary[b]): sure for a, b, sure in rows}, found.verdict


def test_renamed_tokens_are_found():
    rows, verdict = renamed_rows(*halves(logs_of(random_world(50), walks=6000)[0]))
    assert verdict.level == "reliable"
    assert list(rows.values()) == sorted(rows.values(), reverse=True)
    assert sum(old == new for (old, new), sure in rows.items() if sure > 0.9) >= 46
    assert all(old == new for (old, new), sure in rows.items() if sure > 0.9)


def test_renamed_twins_need_a_pair():
    logs = halves(logs_of(world_of(TWINS))[0])
    assert 0.15 < renamed_rows(*logs)[0]["x", "x"] < 0.85
    rows, _ = renamed_rows(*logs, pairs=[("x!", "y")])
    assert rows["x", "y"] == 1
    assert rows["y", "x"] > 0.95
    with pytest.raises(InvalidInput, match="two pairs"):
        renamed_rows(*logs, pairs=[("x!", "y"), ("y!", "y")])


def test_a_log_of_another_system_is_not_a_renaming():
    rows, verdict = renamed_rows(logs_of(random_world(30))[0], logs_of(random_world(30, seed=1))[0])
    assert verdict.level == "unrelated"
    assert max(rows.values()) < 0.1
