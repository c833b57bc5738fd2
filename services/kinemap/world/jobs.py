"""The work behind WorldService's runs. Each job imports its own libraries, so that reading a log loads no numba."""

from collections.abc import Sequence

import numpy as np

from kinemap.core.log import Log
from kinemap.core.world import World
from kinemap.jobs.job import Job
from kinemap.rpc.imports import read_uploads, summary_of
from kinemap.store.products import LOG, SOURCE, WORLD
from kinemap.v1 import world_pb2 as pb
from kinemap.v1.common_pb2 import LEVEL_STATE
from kinemap.world.service import graph_options, simulation_settings, world_settings
from kinemap.world.tickets import ticket_world


def generate_world(request: pb.GenerateWorldRequest, job: Job) -> pb.WorldSummary:
    if request.preset == pb.PRESET_TICKETS:
        return _publish_world(job, ticket_world())
    from kinemap.world.generate import generate

    job.progress(0, "drawing transitions")
    return _publish_world(job, generate(world_settings(request), job.seed))


def import_world(request: pb.ImportWorldRequest, job: Job) -> pb.WorldSummary:
    from kinemap.formats.graphs.read import read_world

    job.progress(0, f"reading {request.file.name}")
    with job.open(request.file) as path:
        return _publish_world(job, *read_world(path, request.file.name, graph_options(request)))


def simulate_log(request: pb.SimulateLogRequest, job: Job) -> pb.LogSummary:
    from kinemap.world.simulate import simulate

    job.progress(0, "walking")
    simulation = simulate(job.input(request.world).load(WORLD), simulation_settings(request), job.seed)
    return publish_log(job, simulation.states if request.level == LEVEL_STATE else simulation.laws)


def import_log(request: pb.ImportLogRequest, job: Job) -> pb.LogSummary:
    from kinemap.formats.table.kept import CELLS_FILE

    if request.bucket_events:
        from kinemap.world.buckets.jobs import import_in_buckets

        return import_in_buckets(request, job)
    log, source, summary = read_uploads(request, job, job.folder / CELLS_FILE)
    if source:
        job.save(SOURCE, source)
    job.save(LOG, log)
    return summary


def _publish_world(job: Job, world: World, notes: Sequence[str] = ()) -> pb.WorldSummary:
    job.save(WORLD, world)
    return pb.WorldSummary(
        states=len(world.states),
        laws=len(world.laws),
        transitions=len(np.unique(world.source.astype(np.int64) * len(world.states) + world.target)),
        dead_ends=len(world.states) - len(np.unique(world.source)),
        notes=notes,
    )


def publish_log(job: Job, log: Log) -> pb.LogSummary:
    job.save(LOG, log)
    return summary_of(log)
