"""The work behind EmbeddingService's runs."""

from collections.abc import Sequence

from kinemap.core.enums import enum_word
from kinemap.core.space import Space
from kinemap.embedding.service import settings_of
from kinemap.embedding.train import train
from kinemap.formats.vectors.read import read_vectors
from kinemap.jobs.job import Job
from kinemap.store.products import LOG, SAMPLE
from kinemap.v1 import embedding_pb2 as pb
from kinemap.v1.common_pb2 import Level

ONE_TOKEN = (
    "Every sequence has one token, so no token has a neighbour and the vectors mean nothing. "
    "Import the log again with the right --case or --separator."
)


def train_space(request: pb.TrainSpaceRequest, job: Job) -> pb.SpaceSummary:
    run = job.input(request.log)
    log = run.load(SAMPLE if run.record.has(SAMPLE) else LOG)
    partition = train(log, settings_of(request.training), job.seed, job.progress)
    notes = [ONE_TOKEN] if len(log) == len(log.tokens) else []
    return _publish(job, {enum_word(Level.DESCRIPTOR, request.level) or "token": partition}, notes)


def import_space(request: pb.ImportSpaceRequest, job: Job) -> pb.SpaceSummary:
    job.progress(0, f"reading {request.file.name}")
    with job.open(request.file) as path:
        space, notes = read_vectors(path, request.file.name, request.format)
    job.progress(0.5, "indexing")
    return _publish(job, space, notes)


def _publish(job: Job, space: Space, notes: Sequence[str] = ()) -> pb.SpaceSummary:
    job.save_space(space)
    tokens = {kind: len(partition.tokens) for kind, partition in space.items()}
    return pb.SpaceSummary(tokens=tokens, dimensions=next(iter(space.values())).dimensions, notes=notes)
