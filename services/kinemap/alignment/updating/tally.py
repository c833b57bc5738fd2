"""Sufficient statistics of the dictionary and the machine, so that an update need not read the cases that it leaves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kinemap.alignment.inputs import hints_in
from kinemap.alignment.linking.dictionary import SUREST, Count
from kinemap.alignment.recovery.machine import Walks, machine_from
from kinemap.alignment.recovery.types import Hints, row_keys
from kinemap.alignment.replies.links import link_fields, totals_of
from kinemap.alignment.updating.histogram import Histogram, duration_bins, numbered_rows
from kinemap.core.alignment import NO_STATE, Dictionary, Machine
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.links import Links
from kinemap.core.log import Log
from kinemap.core.survival import OPEN, Stays, weighted_quantiles
from kinemap.store.products import Product
from kinemap.v1.alignment_pb2 import AlignRequest

LOG_ODDS_A_BIN = 0.1  # of confidences
TIME_BINS = 1024  # at least, for the times at which open stays began
HIDDEN = np.iinfo(np.int16).max  # the bin of a lag that dates do not show


class Tally(NamedTuple):
    """States and laws are numbered by vocabularies that only grow."""

    events: Histogram  # confidences by law, source, target, their bin, and whether a burst's first change came before
    lags: Histogram  # by law, source, target and bin
    steps: Histogram  # of the state log, by source and target, of which NO_STATE is before a case and after it
    stays: Histogram  # that ended, by source, target and bin
    open_stays: Histogram  # the times that they began, by state and the second at which their bin does
    totals: Histogram  # by the position of a count that the caller keeps
    bin_seconds: int = 1  # of `open_stays`. It is a power of 2, so that a bin lies within one wider bin

    @classmethod
    def of(cls, states: Log, laws: Log, links: Links, hints: Hints, totals: Sequence[int]) -> "Tally":
        count, none = Count(states, laws, links, hints), np.zeros(0, np.int64)
        rows, of_actions = count.rows, np.where(count.met == NO_STATE, 0, links.action_confidence[count.idle])
        changes = count.change_row, links.cause_confidence[count.change], count.is_later
        idle = count.idle_row, of_actions, np.zeros(len(of_actions), bool)
        events = Histogram.summed([Histogram.by_blocks(_events, *columns) for columns in (changes, idle)])

        lags, stays, open_stays = (Histogram.of([none] * columns) for columns in (2, 3, 2))
        if states.times is not None and laws.times is not None:
            lags = Histogram.by_blocks(_lags, count.change_row, *count.lags())
        if states.times is not None:
            own, began = count.stays(states.times)
            stays = Histogram.by_blocks(partial(_stays, count.step_targets), own.state, own.way, own.seconds)
            state, began = own.state[own.way == OPEN], began[own.way == OPEN]
            open_stays = Histogram(np.array([state, began // 1], np.int64), np.ones(len(began)), began)

        def named(by_row: Histogram) -> Histogram:
            row, *rest = by_row.keys
            return by_row._replace(keys=np.array([rows.law[row], rows.source[row], rows.target[row], *rest]))

        walks, every = Walks.of(states), np.arange(len(states.vocabulary))
        outside = np.full(len(every), NO_STATE)
        ends = [np.r_[walks.source, outside, every], np.r_[walks.target, every, outside]]
        steps = Histogram.of(ends, events=np.r_[walks.events, walks.start, walks.stop])
        kept = Histogram.of([np.arange(len(totals))], events=np.array(totals, float))
        return cls.summed([cls(named(events), named(lags), steps, stays, open_stays, kept)])

    @classmethod
    def summed(cls, tallies: Sequence["Tally"]) -> "Tally":
        began = np.concatenate([tally.open_stays.keys[1] for tally in tallies])
        enough = 1 << (int(np.ptp(began) if len(began) else 0) // TIME_BINS // 2).bit_length()
        seconds = max(enough, *(tally.bin_seconds for tally in tallies))

        def binned(own: Histogram) -> Histogram:
            return own._replace(keys=np.array([own.keys[0], own.keys[1] // seconds]))

        tallies = [tally._replace(open_stays=binned(tally.open_stays)) for tally in tallies]
        *sums, open_stays, totals = map(Histogram.summed, zip(*(tally.histograms for tally in tallies), strict=True))
        open_stays = open_stays._replace(keys=open_stays.keys * np.array([[1], [seconds]], np.int64))
        return cls._make([*sums, open_stays, totals, seconds])

    @property
    def histograms(self) -> Sequence[Histogram]:
        return self[:-1]

    def negated(self) -> "Tally":
        return Tally._make([*(histogram.negated() for histogram in self.histograms), self.bin_seconds])

    def counts(self, size: int) -> list[int]:
        """The caller's totals."""
        return [round(count) for count in np.bincount(self.totals.keys[0], self.totals.events, size)]

    def recovered(
        self, states: Sequence[str], laws: Sequence[str], hints: Hints, span: tuple[float, float]
    ) -> tuple[Dictionary, Machine]:
        """As `counted` gives them, with the commonest rows first. `span` is that of the state log."""
        events, told = self.events.take(self.events.events > 0), hints.numbered(states, laws)[0].T
        keys = np.hstack([events.keys[:3], told])
        row, first = numbered_rows(list(keys))
        row, (law, source, target), size = row[: len(events.events)], keys[:, first], len(first)
        count, later = events.sums(row, size), events.sums(row, size, events.keys[4])
        confidence = np.zeros(size)
        np.maximum.at(confidence, row, events.means.clip(0, SUREST))
        confidence[hints.confirm(states, laws, law, source, target)] = 1
        columns = {"law": law, "source": source, "target": target, "count": count, "confidence": confidence}
        if len(self.lags.events):
            low, lag, high = self._lag_quartiles(states, row_keys(states, law, source, target), count)
            columns |= {"lag": lag, "lag_spread": high - low, "dwell": self._dwells(states, source, target, span)}
        order = np.argsort(-count, kind="stable")
        dictionary = Dictionary(states, laws, **{name: column[order] for name, column in columns.items()})

        (before, after), taken = (steps := self.steps.take(self.steps.events > 0)).keys, steps.events
        start, stop = (
            steps.sums(own.clip(0), len(states), other == NO_STATE) for own, other in ((after, before), (before, after))
        )
        inner = (before != NO_STATE) & (after != NO_STATE)
        machine = machine_from(dictionary, Walks(before[inner], after[inner], taken[inner], start, stop), later[order])
        changes_only = not np.any(before == after) and np.any((source == target) & (source != NO_STATE) & (count > 0))
        return dictionary, replace(machine, changes_only=bool(changes_only))

    def _lag_quartiles(self, states: Sequence[str], rows: Ints, count: Floats) -> Floats:
        """Of rows with these keys, in order."""
        lags = self.lags.take(self.lags.events > 0)
        lags = lags.take(np.isin(row_keys(states, *lags.keys[:3]), rows))
        row, is_hidden = np.searchsorted(rows, row_keys(states, *lags.keys[:3])), lags.keys[3] == HIDDEN
        shown = ~is_hidden & (2 * lags.sums(row, len(rows), is_hidden) < count)[row]
        whole = lags.sums(row, len(rows), shown)
        return weighted_quantiles(row[shown], lags.means[shown], lags.events[shown], whole, [0.25, 0.5, 0.75])

    def _dwells(self, states: Sequence[str], source: Ints, target: Ints, span: tuple[float, float]) -> Floats:
        ended, waiting = (own.take(own.events > 0) for own in (self.stays, self.open_stays))
        way, ways = numbered_rows([np.r_[ended.keys[0], source], np.r_[ended.keys[1], target]])
        stays = Stays(
            np.r_[ended.keys[0], waiting.keys[0]],
            np.r_[ended.means, span[1] - waiting.means].clip(0),
            np.r_[way[: len(ended.events)], np.full(len(waiting.events), OPEN)],
            len(states),
            len(ways),
            span[1] - span[0],
            np.r_[ended.events, waiting.events],
        )
        return np.asarray(stays.quantiles_by_way([0.5])[0][way[len(ended.events) :]])


def tally_of(states: Log, laws: Log, links: Links, settings: AlignRequest) -> Tally:
    return Tally.of(states, laws, links, hints_in(settings), totals_of(link_fields(states, laws, links)))


def _events(row: Ints, confidence: Floats, is_later: Bools) -> Histogram:
    confidence = confidence.astype(np.float32).astype(float)  # as a segment stores it
    odds = confidence.clip(1 - SUREST, SUREST) / (1 - confidence).clip(1 - SUREST, SUREST)
    return Histogram.of([row, np.round(np.log(odds) / LOG_ODDS_A_BIN).astype(np.int64), is_later], confidence)


def _lags(row: Ints, seconds: Floats, is_hidden: Bools) -> Histogram:
    known = np.flatnonzero(is_hidden | ~np.isnan(seconds))
    seconds = np.nan_to_num(seconds[known]).round(4)  # so that a lag has one bin, however it was computed
    return Histogram.of([row[known], np.where(is_hidden[known], HIDDEN, duration_bins(seconds))], seconds)


def _stays(targets: Ints, state: Ints, way: Ints, seconds: Floats) -> Histogram:
    """Those that ended. `targets` are by way out."""
    ended = np.flatnonzero(way != OPEN)
    return Histogram.of([state[ended], targets[way[ended]], duration_bins(seconds[ended])], seconds[ended])


def _flattened(tally: Tally) -> dict[str, Any]:
    parts: dict[str, Any] = {"bin_seconds": tally.bin_seconds}
    for name, (keys, events, total) in zip(Tally._fields, tally.histograms, strict=False):
        narrow = keys.astype(np.min_scalar_type(-np.abs(keys).max(initial=0) - 1))
        parts |= {f"{name}.keys": narrow, f"{name}.events": events, f"{name}.total": total}
    return parts


def _rebuilt(parts: dict[str, Any]) -> Tally:
    histograms = (
        Histogram(parts[f"{name}.keys"].astype(np.int64), parts[f"{name}.events"], parts[f"{name}.total"])
        for name in Tally._fields[:-1]
    )
    return Tally._make([*histograms, parts["bin_seconds"]])


TALLY = "tally-"  # starts the name of each stored one
TALLIES = Product(TALLY, _flattened, _rebuilt)
FIRST_TALLY = replace(TALLIES, name=f"{TALLY}first")
