"""The weights of columns, and what they are on files other than those that they were learned from."""

from dataclasses import replace

import numpy as np
import pytest

from kinemap.alignment.linking.comparisons.columns import MISSING, Match
from kinemap.alignment.linking.comparisons.numbers import NUMBERS
from kinemap.alignment.linking.files import BLANK, Column, File
from kinemap.alignment.linking.logs import changes_of, units_of
from kinemap.alignment.linking.scoring import Scorer, Sides
from kinemap.alignment.recovery.types import Recovery
from kinemap.core.durations import DAY
from kinemap.formats.table.arrays import text_array
from tests.alignment.desk import desk, linked, partners, written


def file(log, **columns):
    """With these values for its cases. None is a blank."""
    coded = {}
    for name, cells in columns.items():
        values = list(dict.fromkeys(cell for cell in cells if cell is not None))
        numbers = {value: number for number, value in enumerate(values)}
        code = np.repeat([numbers.get(cell, BLANK) for cell in cells], log.lengths)
        coded[name] = Column(text_array([str(value) for value in values]), code)
    return File(columns=coded, id_column=None)


def sides_of(states, ours, laws, theirs):
    rng = np.random.default_rng(0)
    return Sides(changes_of(states, ours, rng)[0], next(units_of(laws, theirs, len(laws), rng)).actions, True)


@pytest.fixture(scope="module")
def orders():
    """Each has an amount, and a customer with about five orders. One action case's times are a week out."""
    simulation, rng = desk(2000, clock={"rate": 300}), np.random.default_rng(0)
    states, laws, case = simulation.states, simulation.laws, np.argsort(simulation.planted.partner)
    laws = replace(laws, times=laws.times + 7 * DAY * (np.arange(2000) == 0).repeat(laws.lengths))
    columns = {"amount": rng.integers(10**4, size=2000), "customer": rng.integers(400, size=2000) + 10**5}
    ours, theirs = file(states, **columns), file(laws, **{name: cells[case] for name, cells in columns.items()})
    found = linked(states, laws, states=ours, laws=[theirs])
    return simulation, (states, ours, laws, theirs), found, found.learned.models[0].model


def test_a_shared_value_weighs_about_its_rarity_though_times_leave_no_rival(orders):
    found = orders[2]
    place = [one.state_column for one in found.links.comparisons].index("customer")
    assert np.median(found.links.weights[found.links.merged, place]) == pytest.approx(np.log(400), abs=0.7)


def test_a_person_gives_the_team_though_both_change_within_a_case():
    rng, log = (
        np.random.default_rng(0),
        written([[("a", 10 * case + step) for step in range(4)] for case in range(2000)]),
    )
    person = rng.integers(300, size=8000)
    columns = file(written([[("a", 0)]] * 8000), person=person, team=person % 30)
    first, second = (Match("values", name, name) for name in columns.columns)
    assert sides_of(log, columns, log, columns).overlaps.following([first], second).overlaps[0] > 0.95


def test_a_column_weighs_only_what_the_earlier_ones_have_not_said():
    """The postcode gives the city, and the amount has nothing to do with either."""
    rng, log = np.random.default_rng(0), written([[("a", time)] for time in range(3000)])
    postcode, amount = rng.integers(200, size=(2, 3000))
    columns = file(log, city=postcode // 10, amount=amount, postcode=postcode)
    overlaps, matches = sides_of(log, columns, log, columns).overlaps, []
    for name in columns.columns:
        matches.append(overlaps.following(matches, Match("values", name, name)))
    assert [match.state_column for match in overlaps.independent(matches)] == ["amount", "postcode"]
    assert matches[1].overlaps == [0]
    city = np.array([np.log(20), 0])  # it agrees, and it is blank
    net = matches[2].net(np.full(2, np.log(200)), [city, np.full(2, np.log(200))])
    assert net == pytest.approx(np.log([10, 200]), abs=0.05)


def test_columns_link_a_case_whose_times_are_wrong(orders):
    simulation, _, found, _ = orders
    assert np.array_equal(partners(simulation, found.links), simulation.planted.partner)


def test_the_cascade_keeps_each_units_best_case_and_its_weights(orders):
    _, logs, _, model = orders
    sides = sides_of(*logs)
    scorer, units = Scorer(sides, model), np.arange(2000)
    every, fewer = scorer.pairs(units), scorer.cascaded(units)
    assert len(fewer.unit) < len(every.unit)
    for ours, theirs in zip(*(pairs.take(pairs.leading(sides.owner)[1] == 0) for pairs in (every, fewer)), strict=True):
        assert np.array_equal(ours, theirs)


def test_shared_values_still_count_for_one_unit_among_few_cases(orders):
    simulation, (states, ours, laws, theirs), _, model = orders

    def part(log, whole, cases):
        events = np.isin(np.arange(len(log)).repeat(log.lengths), cases)
        columns = {name: column._replace(code=column.code[events]) for name, column in whole.columns.items()}
        return log.take(cases), replace(whole, columns=columns)

    sides = sides_of(*part(states, ours, np.arange(50)), *part(laws, theirs, simulation.planted.partner[[7]]))
    pairs = Scorer(sides, model).pairs(np.arange(1))
    (weights,) = pairs.weights[sides.changes.log_case[pairs.case] == 7, 1:-1]
    assert weights.min() > 1


@pytest.mark.parametrize(
    "cells",
    [
        ["1234567.50", "1200", "12.25"],
        ["1,234,567.50", "1,200.00", "12.25"],
        ["$1,234,567.5", "-$1,200", "($12.25)"],
        ["1.234.567,50 €", "1.200 €", "12,25 €"],
        ["1\u202f234\u202f567,5", "1 200", " 12,250"],
        ["CHF 1'234'567.50", "1200.000 CHF", "12.250"],
        ["₹12,34,567.50", "₹1,200", "12.25%"],
        ["R$ 1.234.567,50", "US$1.200", "EUR 12,25"],
        ["1,234,567.50", "1,200", "12,25"],
        ["1.234.567,50", "1.200,00", "12.25"],
    ],
)
def test_amounts_are_equal_however_they_are_written(cells):
    tokens = NUMBERS.of_states(text_array([*cells, "INC0042", "1.2.3", "1.234.56", "n/a"]), 2)
    assert tokens.text.to_pylist()[::2] == ["123456750", "120000", "1225"]


@pytest.mark.parametrize(
    ("cells", "thousandths"),
    [
        (["1.234", "21.337"], 1234),
        (["1.234", "0"], 1234),
        (["1.234", "980", "0.5"], 1234),
        (["1,234", "0,5"], 1234),
        (["1,234"], 1234000),
        (["1.234", "980"], 1234000),
        (["1.234", "1.200,50", "9,99", "0.00"], 1234000),
    ],
)
def test_a_mark_before_three_digits_is_read_by_the_rest_of_its_column(cells, thousandths):
    assert NUMBERS.of_states(text_array(cells), 3).text[0].as_py() == str(thousandths)


def test_a_blank_is_not_taken_for_a_value_that_only_the_learned_table_has():
    log = written([[("a", 0)], [("a", 1)]])
    table = {"state_values": ["ann", "bob"], "law_values": ["Ann", "Bob"], "counts": np.array([50.0, 50.0])}
    match = Match("mapped", "login", "name", **table)
    sides = sides_of(log, file(log, login=["ann", "bob"]), log, file(log, name=[None, "Bob"]))
    blank, named = sides.columns.comparison(match).levels(match, np.arange(2), np.arange(2))
    assert blank == MISSING < named


@pytest.mark.parametrize("days", [(1, 20), (0, 1)])
def test_sibling_cases_with_nearly_one_title_are_not_linked(days):
    """A tenth of all cases follow another up within days or weeks, and each log has half of the cases."""
    rng = np.random.default_rng(0)
    titles = np.array([" ".join(f"w{word}x" for word in words) for words in rng.integers(400, size=(1200, 6))], object)
    fixed = rng.uniform(0, 900 * DAY, 1200)
    titles[:120], fixed[:120] = titles[120:240] + " again", fixed[120:240] + DAY * rng.uniform(*days, 120)
    ours, theirs = np.split(rng.permutation(1200), 2)
    theirs = theirs[np.argsort(fixed[theirs])]
    states = written([[("Open", time - rng.uniform(DAY, 9 * DAY)), ("Fixed", time)] for time in fixed[ours]])
    laws = written([[("commit", time) for time in fixed[theirs]]])
    messages = File(columns={"message": Column(text_array(titles[theirs]), np.arange(600))})
    assert not isinstance(linked(states, laws, states=file(states, title=titles[ours]), laws=[messages]), Recovery)
