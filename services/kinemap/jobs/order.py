"""What passes between a worker and the process that computes."""

from collections.abc import Mapping
from dataclasses import dataclass

from kinemap.core.errors import KinemapError, LimitExceeded, explain, frames_of
from kinemap.store.location import Location
from kinemap.store.objects import Blob
from kinemap.store.run import RunRecord

MOST_KILLS = 3  # one or two may be chance, but a job that needs too much memory is killed each time


@dataclass(frozen=True)
class Piece:
    name: str
    item: bytes  # pickled, so that only the process that computes it imports its classes


@dataclass(frozen=True)
class Order:
    location: Location
    run: RunRecord
    work: str
    inputs: Mapping[str, RunRecord]
    uploads: Mapping[str, Blob]
    cluster: str | None = None  # the scheduler that takes the job's pieces
    piece: Piece | None = None  # if only this is to be computed, by `work`


@dataclass(frozen=True)
class ProgressReport:
    share: float
    text: str
    outage: str = ""  # the one that the job is waiting out
    has_pieces: bool = False


@dataclass(frozen=True)
class Failure:
    error: KinemapError
    trace: str = ""
    killed: bool = False  # by SIGKILL from outside


def failure_of(error: BaseException, doing: str) -> Failure:
    if refusal := explain(error):
        return Failure(refusal)
    fault = KinemapError(f"{doing} failed with {type(error).__name__}: {error}; this is a fault in kinemap")
    return Failure(fault, frames_of(error))


def killed_too_often(failure: Failure) -> LimitExceeded:
    return LimitExceeded(
        f"{failure.error}. That happened {MOST_KILLS} times, which is how the kernel ends a job when memory"
        " runs out; give the machine or container more, lower KINEMAP_JOB_SLOTS, or give the job less to do"
    )
