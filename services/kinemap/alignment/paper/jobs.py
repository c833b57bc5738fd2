"""The work behind the scoring stages of a reproduction, and the run that sums them up."""

from collections.abc import Iterator, Mapping

from kinemap.alignment.paper.reproduction import Summary, score_world, summarise
from kinemap.alignment.paper.sweep import settings_file
from kinemap.alignment.products import BATCH_SCORES
from kinemap.alignment.requests import paper_settings_of
from kinemap.core.errors import InvalidInput
from kinemap.jobs.job import Job
from kinemap.store.batches import BATCH_LOGS, BATCH_SPACES
from kinemap.v1 import reproduction_pb2 as pb


def score_batch(request: pb.ScoreBatchRequest, job: Job) -> pb.BatchSummary:
    if job.input(request.spaces).record.inputs["logs"] != request.logs:
        raise InvalidInput("spaces was not trained on logs; name the run that it was trained on")
    worlds, spaces = job.input(request.logs).load(BATCH_LOGS), job.input(request.spaces).load(BATCH_SPACES)
    settings = paper_settings_of(request.paper)
    scored = []
    for number, (world, space) in enumerate(zip(worlds, spaces, strict=True)):
        job.progress(number / len(worlds), f"scoring worlds of {len(world.truth.states):,} states")
        recovered = number < request.recovered_worlds
        scores = score_world(world, space["state"], space["law"], settings, job.seed + number, with_recovery=recovered)
        scored.append({score.name: score.figures() for score in scores})
    job.save(BATCH_SCORES, scored)
    return pb.BatchSummary(worlds=len(scored))


def summarise_batches(request: pb.SummariseBatchesRequest, job: Job) -> pb.ReproduceResult:
    result = pb.ReproduceResult(experiments=request.experiments)
    summaries = {}
    for experiment in result.experiments:
        runs = [
            run for run, name in zip(request.scores, request.score_experiments, strict=True) if name == experiment.name
        ]
        summaries[experiment.name] = summarise([world for run in runs for world in job.input(run).load(BATCH_SCORES)])
        experiment.measurements.extend(_measurement(*item) for item in summaries[experiment.name].items())
    result.claims.extend(_claims(summaries))
    return result


def _claims(summaries: Mapping[str, Mapping[str, Summary]]) -> Iterator[pb.Claim]:
    for claim in settings_file()["claim"]:
        name, published = claim["measurement"], claim["published"]
        if summary := summaries.get(claim["experiment"], {}).get(name):
            if name == "kinemap":
                outcome = pb.OUTCOME_BEATEN if summary.beats(published) else pb.OUTCOME_NOT_BEATEN
            else:
                outcome = pb.OUTCOME_REPRODUCED if summary.reproduces(published) else pb.OUTCOME_NOT_REPRODUCED
            yield pb.Claim(
                source=claim["source"],
                experiment=claim["experiment"],
                published=pb.Figures(**published),
                measured=_measurement(name, summary),
                outcome=outcome,
            )


def _measurement(name: str, summary: Summary) -> pb.Measurement:
    mean, margin, deviation = (
        pb.Figures(**f) if f else None for f in (summary.mean, summary.margin, summary.deviation)
    )
    return pb.Measurement(name=name, worlds=summary.worlds, mean=mean, margin=margin, deviation=deviation)
