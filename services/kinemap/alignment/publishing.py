"""What every run that makes an alignment stores and reports."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kinemap.alignment.inputs import with_answers
from kinemap.alignment.products import MAPS, SETTINGS
from kinemap.alignment.spaces.common_space import CommonSpace
from kinemap.core.alignment import CONFIDENT, NO_LAW, Dictionary, Verdict
from kinemap.jobs.job import Job
from kinemap.store.links import LINK_MODELS, VALUE_TABLE
from kinemap.v1 import alignment_pb2 as pb

if TYPE_CHECKING:
    from kinemap.alignment.linking.model import Learned


def result_of(method: pb.AlignMethod.ValueType, dictionary: Dictionary, dimensions: int) -> pb.AlignResult:
    return pb.AlignResult(
        method=method,
        states=len(dictionary.states),
        laws=len(dictionary.laws),
        matched_laws=len(np.unique(dictionary.law[dictionary.placed])),
        rows=len(dictionary.law),
        confident_share=_confident_share(dictionary),
        dimensions=dimensions,
    )


def publish(job: Job, common: CommonSpace, verdict: Verdict) -> None:
    job.save_space(common.space)
    job.save(MAPS, common.maps)
    job.verdict = replace(verdict, evidence=[*verdict.evidence, *common.evidence])


def save_learned(job: Job, learned: "Learned", request: pb.AlignRequest) -> None:
    from kinemap.alignment.linking import stored

    job.save(LINK_MODELS, stored.flattened(learned.models))
    job.save(VALUE_TABLE, learned.values)
    job.save(SETTINGS, with_answers(request, (), learned.known))


def _confident_share(dictionary: Dictionary) -> float:
    confident = (dictionary.confidence >= CONFIDENT) & dictionary.placed
    return float(dictionary.count[confident].sum() / max(dictionary.count[dictionary.law != NO_LAW].sum(), 1))
