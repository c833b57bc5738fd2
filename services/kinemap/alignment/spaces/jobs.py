"""The work behind a run of kind `map`."""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.products import MATCHES, MatchTable
from kinemap.alignment.publishing import publish
from kinemap.alignment.recovery.matching.renamed import match_renamed
from kinemap.alignment.spaces.common_space import CommonSpace, rows_in
from kinemap.alignment.spaces.match import join_spaces, match_spaces, movement, shared_tokens
from kinemap.core.alignment import Verdict
from kinemap.core.arrays import Floats
from kinemap.core.errors import InvalidInput, NotFound
from kinemap.core.space import Partition
from kinemap.formats.pairs import read_pairs
from kinemap.jobs.job import Job
from kinemap.store.products import LOG, SPACE
from kinemap.store.run import StoredRun
from kinemap.v1 import alignment_pb2 as pb

FITTED_CONFIDENCE = 0.5  # of the renamings that the map is fitted on; above this a source has one row at most


def match(request: pb.MatchSpacesRequest, job: Job) -> pb.MapSpacesResult:
    source = _partition(job.input(request.source), request.source_kind, "source")
    target = _partition(job.input(request.target), request.target_kind, "target")
    pairs = _pairs(request.pairing, source, target, job)
    if request.source_log:
        common, verdict, sources, targets, confidence = _renamed(request, source, target, pairs, job)
        used = len(pairs)
    else:
        found = match_spaces(source, target, pairs, job.seed, job.progress)
        common, verdict, confidence, used = found.common, found.verdict, found.matches.confidence, found.pairs
        sources = [source.tokens[row] for row in found.matches.source.tolist()]
        targets = [target.tokens[row] for row in found.matches.target.tolist()]
    job.save(MATCHES, MatchTable(sources, targets, confidence, *movement(common.space, sources, targets, pairs)))
    publish(job, common, verdict)
    return pb.MapSpacesResult(
        source_tokens=len(source.tokens),
        target_tokens=len(target.tokens),
        pairs=used,
        rows=len(sources),
        dimensions=common.space["source"].dimensions,
    )


def _renamed(
    request: pb.MatchSpacesRequest, source: Partition, target: Partition, pairs: Sequence[tuple[str, str]], job: Job
) -> tuple[CommonSpace, Verdict, list[str], list[str], Floats]:
    """The logs give the matches, and the matches give the map."""
    source_log, target_log = (job.input(run).load(LOG) for run in (request.source_log, request.target_log))
    renaming = match_renamed(source_log, target_log, pairs, job.seed, job.progress)
    sources = [source_log.vocabulary[token] for token in renaming.source.tolist()]
    targets = [target_log.vocabulary[token] for token in renaming.target.tolist()]
    rows = np.column_stack([rows_in(source, sources), rows_in(target, targets)])
    usable = (rows >= 0).all(axis=1)
    if not usable.any():
        raise InvalidInput("no token of the source log was matched with one of the target log that has a vector too")
    confident = usable & (renaming.confidence > FITTED_CONFIDENCE)
    common = join_spaces(source, target, rows[confident if confident.any() else usable])
    return common, renaming.verdict, sources, targets, renaming.confidence


def _partition(run: StoredRun, kind: str, side: str) -> Partition:
    space = run.load(SPACE)
    if not kind and len(space) > 1:
        raise InvalidInput(f"the {side} holds {' and '.join(space)} vectors; choose with --{side}-kind")
    if kind and kind not in space:
        raise NotFound(f"the {side} has no vectors of kind {kind!r}; it has {', '.join(space)}")
    return space[kind or next(iter(space))]


def _pairs(pairing: pb.Pairing, source: Partition, target: Partition, job: Job) -> list[tuple[str, str]]:
    pairs = [(pair.source, pair.target) for pair in pairing.pairs]
    if pairing.HasField("file"):
        with job.open(pairing.file) as path:
            pairs += read_pairs(path, pairing.file.name)
    if pairing.shared_tokens:
        if not (shared := shared_tokens(source.tokens, target.tokens)):
            raise InvalidInput("no token is spelled alike on both sides; leave out --shared-tokens")
        pairs += shared
    return list(dict.fromkeys(pairs))
