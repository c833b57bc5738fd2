"""A stored space of moments with all that its queries need."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.moments.forecasting import Forecaster
from kinemap.moments.histories import NONE
from kinemap.moments.numbers import as_numbers
from kinemap.moments.space import present
from kinemap.moments.stored import MOMENTS, TUNING
from kinemap.rpc.wire import unpack
from kinemap.store.run import StoredRun
from kinemap.v1 import cases_pb2 as pb


class ServedCases:
    def __init__(self, run: StoredRun) -> None:
        self.run, self.summary = run.record.id, unpack(run.record.result, pb.CaseSpaceSummary)
        self.space, self.tuning = run.load(MOMENTS), run.load(TUNING)
        self.log, self.forecaster = self.space.log, Forecaster(self.space, self.tuning)
        self.states, self.laws = _numbered(self.log.states), _numbered(self.log.laws)

    @cached_property
    def present(self) -> Floats:
        """By case: its vector at the end of the log."""
        moments, _ = present(self.log, self.space.patience, np.arange(len(self.log.cases)))
        return self.space.encoder.vectors(self.log, moments)

    @cached_property
    def cases(self) -> dict[str, int]:
        return _numbered(self.log.cases)

    @cached_property
    def values(self) -> list[dict[str, int]]:
        return [_numbered(values) for values in self.log.values]

    @cached_property
    def value_counts(self) -> list[Ints]:
        """By column and value: its rows."""
        columns = zip(self.log.value.T, self.log.values, strict=True)
        return [np.bincount(codes[codes != NONE], minlength=len(values)) for codes, values in columns]

    @cached_property
    def numbers(self) -> list[Floats | None]:
        return [as_numbers(values) for values in self.log.values]

    def provenance(self, horizon: float | None, warnings: Sequence[str] = ()) -> pb.CaseProvenance:
        """With the back-test nearest to that horizon, or else that of the next action."""
        summary = self.summary
        test = summary.next_law_back_test if horizon is None else summary.back_tests[self.tuning.closest(horizon)]
        return pb.CaseProvenance(
            run=self.run, by_steps=summary.by_steps, back_test=test, warnings=[*summary.warnings, *warnings]
        )


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}
