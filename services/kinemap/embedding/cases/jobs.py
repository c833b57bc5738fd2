"""The work behind a run of kind `train-case-space`."""

from dataclasses import asdict
from functools import partial

import numpy as np

from kinemap.core.errors import InvalidInput
from kinemap.core.imports import without_pandas
from kinemap.core.parallel import together
from kinemap.embedding.cases.backtest import back_test, rehearse
from kinemap.embedding.cases.describing import columns_of_times
from kinemap.embedding.cases.landmarks import landmarks, outline
from kinemap.embedding.cases.leaks import find_leaks
from kinemap.embedding.cases.reading import read_alone, read_merged
from kinemap.embedding.cases.training import train
from kinemap.jobs.job import Job
from kinemap.merged.aligned import AlignedLogs, cells_of, side_of
from kinemap.moments.histories import Histories, column_named
from kinemap.moments.outline import OUTLINE
from kinemap.moments.space import MomentSpace
from kinemap.moments.stored import MOMENTS, TUNING
from kinemap.rpc.case_spaces import NO_TIMES
from kinemap.rpc.wire import seconds_of, timestamp_of
from kinemap.store.links import is_linked
from kinemap.store.products import SPACE
from kinemap.v1 import cases_pb2 as pb

STATES_ALONE = "The two logs share no case, so only the state log was used."
UNTESTED = "The log has too few cases for a back-test, so forecasts go by the state alone."


@without_pandas()
def train_case_space(request: pb.TrainCaseSpaceRequest, job: Job) -> pb.CaseSpaceSummary:
    job.progress(0, "reading the cases")
    log, is_merged, warnings = _read(request, job)
    log = log.without([log.columns[column_named(log, name)] for name in request.without])
    leaks = list(find_leaks(log))
    log = log.without([*(leak.column for leak in leaks if leak.is_left_out), *columns_of_times(log)])
    if request.HasField("until"):
        log = _as_it_stood(log, seconds_of(request.until))

    job.progress(0.3, "placing their moments")
    training, testing, drawing = np.random.default_rng(job.seed).spawn(3)
    trained, rehearsal = together(lambda: train(log, training), lambda: rehearse(log, testing))
    space, horizons = trained
    job.progress(0.6, "back-testing")
    tested, _ = together(
        lambda: back_test(space, rehearsal, horizons, testing), lambda: _save(space, is_merged, job, drawing)
    )
    tuning, scores, action = tested
    job.save(TUNING, tuning)
    return pb.CaseSpaceSummary(
        cases=len(log.cases),
        open_cases=int((~space.is_over).sum()),
        moments=len(space.precedents.row),
        by_steps=log.by_steps,
        now=None if log.by_steps else timestamp_of(log.now),
        columns=log.columns,
        back_tests=[pb.BackTest(horizon=at, **asdict(score)) for at, score in zip(horizons, scores, strict=True)],
        next_law_back_test=pb.BackTest(**asdict(action)),
        warnings=[*warnings, *(leak.warning for leak in leaks), *[UNTESTED] * (not scores[0].cases)],
    )


def _read(request: pb.TrainCaseSpaceRequest, job: Job) -> tuple[Histories, bool, list[str]]:
    """Also says whether it is a merged log, and what the user should know of it."""
    if not request.alignment:
        return read_alone(side_of(log := job.input(request.log)), partial(cells_of, log)), False, []
    logs = AlignedLogs(job.input(request.alignment), job.input)
    if not is_linked(logs.run.record):
        return read_alone(logs.states, partial(logs.cells, 0)), False, [STATES_ALONE]
    verdict = logs.run.record.verdict
    doubt = [f"The alignment is {verdict.level}. {verdict.reason}"] if verdict and verdict.level != "reliable" else []
    return read_merged(logs), True, doubt


def _as_it_stood(log: Histories, time: float) -> Histories:
    if log.by_steps:
        raise InvalidInput(NO_TIMES)
    if not (earlier := log.until(time)).cases:
        began = timestamp_of(float(log.time.min())).ToJsonString()
        raise InvalidInput(f"no case had a state by that time; the log begins at {began}")
    return earlier.renumbered()


def _save(space: MomentSpace, with_laws: bool, job: Job, rng: np.random.Generator) -> None:
    """With the vectors that other queries and the report use."""
    job.save(MOMENTS, space)
    job.save(SPACE, landmarks(space, with_laws))
    job.save(OUTLINE, outline(space, rng))
