"""The work behind alignments and checks of logs."""

from collections.abc import Sequence

from kinemap.alignment.inputs import hints_in, joining_of_inputs, known_of, vectors_for, with_answers
from kinemap.alignment.paper.method import align_by_paper
from kinemap.alignment.products import FINDINGS, SETTINGS, FindingTable, load_precedent
from kinemap.alignment.publishing import publish, result_of, save_learned
from kinemap.alignment.recovery.recover import recover
from kinemap.alignment.recovery.types import Recovery
from kinemap.alignment.replies.answers import load_alignment
from kinemap.alignment.replies.links import link_fields
from kinemap.alignment.requests import LINKING, map_settings_of, method_of, paper_settings_of
from kinemap.alignment.spaces.common_space import common_space
from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel, together
from kinemap.core.progress import portion
from kinemap.core.space import Space
from kinemap.jobs.job import Job
from kinemap.store.links import LINKS, flattened
from kinemap.store.products import DICTIONARY, LOG, MACHINE
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1.common_pb2 import Level
from kinemap.v1.reproduction_pb2 import Figures, PaperScore

MOST_FINDINGS = 10_000
# Events. The first update of a shorter history prepares it in under two seconds, and most are never updated.
LONG_HISTORY = 4_000_000


def align(request: pb.AlignRequest, job: Job) -> pb.AlignResult:
    if request.window_events:
        from kinemap.alignment.windows.jobs import align_in_windows

        return align_in_windows(request, job)
    state_log, law_log = in_parallel(lambda run: job.input(run).load(LOG), (request.states, request.laws))
    states = vectors_for(state_log, job.input(request.state_space), "state")
    laws = vectors_for(law_log, job.input(request.law_space), "law")
    by_paper = request.method == pb.ALIGN_METHOD_PAPER
    request = with_answers(request, *known_of(request, job))
    hints = hints_in(request)
    joining = joining_of_inputs(request, job, state_log, law_log) if request.method in LINKING else None
    recovery = recover(state_log, law_log, method_of(request), hints, job.seed, portion(job.progress, 0, 0.9), joining)
    job.progress(0.9, "fitting the common space")
    if by_paper:
        paper = align_by_paper(state_log, law_log, states, laws, recovery, paper_settings_of(request.paper), job.seed)
        common, dictionary, machine, verdict = paper.common, paper.dictionary, paper.machine, paper.verdict
        scores = [PaperScore(name=score.name, figures=Figures(**score.figures())) for score in paper.scores]
        method = request.method
    else:
        dictionary, machine, verdict = recovery.dictionary, recovery.machine, recovery.verdict
        common = common_space(states, laws, dictionary, map_settings_of(request.map_settings), job.seed)
        scores, method = [], enum_number(pb.AlignMethod.DESCRIPTOR, recovery.method)
    job.save(DICTIONARY, dictionary)
    job.save(MACHINE, machine)
    together(
        lambda: _save_links(job, recovery, request),
        lambda: _prepare_updates(job, recovery, request, (state_log, law_log), {"state": states, "law": laws}),
    )
    publish(job, common, verdict)
    result = result_of(method, dictionary, states.dimensions)
    result.paper_scores.extend(scores)
    result.MergeFrom(link_fields(state_log, law_log, recovery.links))
    return result


def check_log(request: pb.CheckLogRequest, job: Job) -> pb.CheckLogResult:
    from kinemap.alignment.decoding import check

    run = job.input(request.alignment)
    alignment, log = load_alignment(run), job.input(request.log).load(LOG)
    if alignment.states.isdisjoint(log.vocabulary) and alignment.laws.isdisjoint(log.vocabulary):
        raise InvalidInput("no token of this log is a state or a law of the alignment; check the log's event column")
    level = alignment.level_of(request.level, log.vocabulary, log.counts().tolist())
    precedent = load_precedent(job, run, level)
    found = check.check_log(alignment.decoder, log, level, precedent, portion(job.progress, 0, 0.8))
    job.progress(0.8, "explaining the worst cases")
    sequences, positions = found.sequence[:MOST_FINDINGS], found.position[:MOST_FINDINGS]
    faults = [check.fault_of(alignment.decoder, log, level, found, row) for row in range(len(sequences))]
    table = FindingTable(
        sequence=sequences,
        case=[log.cases[sequence] if log.cases else None for sequence in sequences.tolist()],
        impossible=found.is_impossible[:MOST_FINDINGS],
        probability=found.probability[:MOST_FINDINGS],
        position=positions,
        token=[fault.token or None for fault in faults],
        reason=[fault.reason for fault in faults],
        expected=[fault.expected for fault in faults],
    )
    job.save(FINDINGS, table)
    return pb.CheckLogResult(
        level=enum_number(Level.DESCRIPTOR, level),
        cases=found.cases,
        impossible=found.impossible,
        surprising=found.surprising,
        slow=int((found.kind == check.SLOW).sum()),
        cut=found.cut,
        listed=len(faults),
        alignment_verdict=alignment.verdict,
    )


def _save_links(job: Job, recovery: Recovery, request: pb.AlignRequest) -> None:
    if recovery.links and recovery.learned:
        job.save(LINKS, flattened(recovery.links))
        save_learned(job, recovery.learned, request)
    else:
        job.save(SETTINGS, request)


def _prepare_updates(
    job: Job, recovery: Recovery, request: pb.AlignRequest, logs: Sequence[Log], trained: Space
) -> None:
    links, learned = recovery.links, recovery.learned
    if not (links and learned and request.method in LINKING) or sum(len(log.tokens) for log in logs) < LONG_HISTORY:
        return
    from kinemap.alignment.updating.first import prepare_ahead

    runs = job.input(request.states), job.input(request.laws)
    prepare_ahead(job, runs, logs, links, learned.models, request, trained)
