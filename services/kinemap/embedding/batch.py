"""The second stage of a reproduction: both spaces of every world of a batch, each trained on its own."""

import numpy as np

from kinemap.embedding.settings import TrainSettings
from kinemap.jobs.job import Job
from kinemap.jobs.kind import Kind
from kinemap.rpc.wire import given_fields
from kinemap.store.batches import BATCH_LOGS, BATCH_SPACES
from kinemap.v1 import reproduction_pb2 as pb


def train_batch(request: pb.TrainBatchRequest, job: Job) -> pb.BatchSummary:
    from kinemap.embedding.train import train

    worlds, settings = job.input(request.logs).load(BATCH_LOGS), _settings(request)
    spaces = []
    for number, world in enumerate(worlds):
        job.progress(number / len(worlds), f"training on worlds of {len(world.truth.states):,} states")
        # With one seed, the n-th state and the n-th law would start from the same random vector.
        state_seed, law_seed = np.random.SeedSequence([job.seed, number]).generate_state(2).tolist()
        states, laws = train(world.states, settings, state_seed), train(world.laws, settings, law_seed)
        spaces.append({"state": states, "law": laws})
    job.save(BATCH_SPACES, spaces)
    return pb.BatchSummary(worlds=len(spaces))


def _settings(request: pb.TrainBatchRequest) -> TrainSettings:
    return TrainSettings(**given_fields(request.training))


TRAIN_BATCH = Kind(
    "train-batch",
    pb.TrainBatchRequest,
    "kinemap.embedding.batch:train_batch",
    inputs={"logs": BATCH_LOGS},
    check=_settings,
)
