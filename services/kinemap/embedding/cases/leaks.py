"""Finds columns that were filled in afterwards, on every row of a case, and so tell how it ended."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import together
from kinemap.core.variants import variants_of
from kinemap.embedding.cases import endings
from kinemap.embedding.cases.describing import LEAST_CASES
from kinemap.moments.histories import Histories, Moments
from kinemap.moments.numbers import as_numbers
from kinemap.moments.space import are_over

NEWEST = 30  # cases
FALSE_ALARM = 1e-3
DECISIVE = 0.9  # the share of the doubt about an outcome that a column must remove to be suspected
LEAST_VARIANTS = 20  # a real column, such as a kind of order, may well prescribe a few paths


class Leak(NamedTuple):
    column: str
    is_left_out: bool
    warning: str


def find_leaks(log: Histories) -> Iterator[Leak]:
    if not log.columns:
        return
    first = log.offsets[:-1]
    patience, variants = together(
        lambda: endings.patience(log), lambda: [variants_of(codes + 1, log.offsets) for codes in (log.law, log.state)]
    )
    is_over = are_over(log, patience, Moments(log.last, log.seen_until))
    by_start = log.time[first].argsort(kind="stable")
    finished, unfinished = by_start[is_over[by_start]], by_start[~is_over[by_start]]
    if len(finished) < LEAST_CASES:
        return
    duration = (log.time[log.entered[log.last]] - log.time[first])[finished]
    for at, name in enumerate(log.columns):
        value = log.value[first, at] + 1  # 0 for a blank
        if _marks_the_open(value[unfinished if log.by_steps else unfinished[-NEWEST:]], value[finished], duration):
            yield _proof(name, "from their first row, open cases have values there that finished cases lack")
        elif any(_labels(value[finished], variant[finished]) for variant in variants):
            yield _proof(name, "from a case's first row, it names the whole path that the case takes")
        elif _decides(value[finished], log.state[log.last[finished]]):
            yield _suspicion(name, "how a case ends")
        elif (numbers := as_numbers(log.values[at])) is not None and _tracks(
            np.append(np.nan, numbers)[value[finished]], duration
        ):
            yield _suspicion(name, "how long a case takes")


def _proof(name: str, cause: str) -> Leak:
    return Leak(name, True, f"The column {name!r} leaks the outcome, and was left out: {cause}.")


def _suspicion(name: str, what: str) -> Leak:
    advice = "If it is filled in afterwards, it leaks the outcome: leave it out with --without."
    return Leak(name, False, f"From a case's first row, the column {name!r} all but decides {what}. {advice}")


def _marks_the_open(newest: Ints, finished: Ints, duration: Floats) -> bool:
    """A value that is known from the start is as common among open cases as it was among those that have finished.

    Those are weighted by how long they were open. The latest of them are compared too, since values may only drift.
    """
    if len(newest) < LEAST_CASES:
        return False
    size = max(newest.max(), finished.max()) + 1
    now = np.bincount(newest, minlength=size) / len(newest)
    weight = duration + np.finfo(float).eps
    before = [
        np.bincount(finished[part], weight[part], size) / weight[part].sum() for part in (np.s_[:], np.s_[-NEWEST:])
    ]
    marks = (now > 0.2) & (now > before[0])
    noise = math.sqrt(-math.log(FALSE_ALARM) / (2 * len(newest)))  # Hoeffding's bound
    return all((now - shares)[marks].sum() > max(0.5, noise) for shares in before)


def _labels(value: Ints, variant: Ints) -> bool:
    """Whether the values and many recurring variants are one to one, as in a process-mining tool's export."""
    values, variants = (np.count_nonzero(np.bincount(each)) for each in (value, variant))
    if not LEAST_VARIANTS <= variants <= len(value) / 2 or min(values, variants) < DECISIVE * max(values, variants):
        return False
    return bool(DECISIVE * len(np.unique(variant * (value.max() + 1) + value)) <= min(values, variants))


def _decides(value: Ints, outcome: Ints) -> bool:
    """By Goodman and Kruskal's lambda, with the rare values pooled."""
    value = np.where(np.bincount(value)[value] < LEAST_CASES, 0, value)
    value, outcomes = np.unique(value, return_inverse=True)[1], outcome.max() + 1
    counts = np.bincount(value * outcomes + outcome, minlength=(value.max() + 1) * outcomes).reshape(-1, outcomes)
    wrong_without, wrong_with = len(value) - counts.sum(0).max(), len(value) - counts.max(1).sum()
    return bool(wrong_without >= LEAST_CASES and wrong_with <= (1 - DECISIVE) * wrong_without)


def _tracks(number: Floats, duration: Floats) -> bool:
    """By the square of the rank correlation."""
    known = ~np.isnan(number)
    places = [_places(each[known]) for each in (number, duration)]
    if known.sum() < LEAST_CASES or not all(each.any() for each in places):
        return False
    return bool(np.corrcoef(places[0], places[1])[0, 1] ** 2 >= DECISIVE)


def _places(values: Floats) -> Ints:
    """How many values are less than each."""
    _, kind, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts)[kind])
