"""The work behind ReasoningService's runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from kinemap.core.alignment import CONFIDENT
from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted
from kinemap.core.progress import portion
from kinemap.core.space import Partition
from kinemap.formats.text import read_text
from kinemap.jobs.job import Job
from kinemap.reasoning.answers import evaluation
from kinemap.reasoning.knowledge.from_alignment import statements_of
from kinemap.reasoning.knowledge.generation import Generated, generate
from kinemap.reasoning.language.files import read_similarities, read_statements
from kinemap.reasoning.language.formula import Atom
from kinemap.reasoning.language.kb import read_kb
from kinemap.reasoning.language.theory import Statement, Theory, revised
from kinemap.reasoning.language.tptp import read_tptp
from kinemap.reasoning.learning.similarity import Similarity, from_space, from_table
from kinemap.reasoning.logic import proving
from kinemap.reasoning.logic.checks import outcome_of, revised_checks
from kinemap.reasoning.logic.completion import completed
from kinemap.reasoning.models.files import read_models
from kinemap.reasoning.models.verification import false_statements
from kinemap.reasoning.products import KNOWLEDGE, SIMILARITY, SimilaritySource
from kinemap.reasoning.service import settings_of
from kinemap.reasoning.wire import SUMMARY_STATEMENTS, statement_messages, violators_message
from kinemap.rpc.wire import unpack
from kinemap.store.products import DICTIONARY, SPACE
from kinemap.v1 import reasoning_pb2 as pb
from kinemap.v1.common_pb2 import File

PROVE_SECONDS = 10.0
SUMMARY_PREDICATES = 100
SUMMARY_VIOLATOR_CHARACTERS = 300


def create(request: pb.CreateKnowledgeBaseRequest, job: Job) -> pb.KnowledgeSummary:
    ensemble = pb.Ensemble()
    if request.base:
        ensemble.CopyFrom(unpack(job.input(request.base).record.result, pb.KnowledgeSummary).ensemble)
    ensemble.MergeFrom(request.ensemble)
    job.progress(0, "reading")
    notes: list[str] = []
    theory, checks = _theory(request, job, notes)
    source = _similarity_source(request, job, theory)
    generated = generate(theory, settings_of(ensemble), job.seed, _similarity_of(source), job.progress)
    job.progress(0.95, "saving")
    outcomes = [outcome_of(check, generated.knowledge.closure) for check in checks]
    job.save(KNOWLEDGE, knowledge := replace(generated.knowledge, checks=outcomes))
    job.save(SIMILARITY, source)
    if terms := knowledge.models[0].terms:
        job.save_space({"term": Partition(terms, knowledge.aggregate.centres)})
    summary = _summary(generated, ensemble, notes)
    failed = [outcome for outcome in outcomes if outcome.total]
    summary.checks, summary.failed_checks = len(outcomes), len(failed)
    for outcome, statement in zip(
        failed, statement_messages(o.check for o in failed[:SUMMARY_STATEMENTS]), strict=False
    ):
        summary.failures.add(statement=statement, violators=violators_message(outcome, SUMMARY_VIOLATOR_CHARACTERS))
    return summary


def check_models(request: pb.CheckModelsRequest, job: Job) -> pb.ModelCheck:
    told = revised([], _statements(job, request.files, request.statements, "the formulas", []))
    statements = completed(told).statements
    with job.open(request.models) as path:
        models = read_models(read_text(path, request.models.name), request.models.name)
    false_in = defaultdict(list)
    for number, model in enumerate(models):
        job.progress(number / len(models), "evaluating")
        for statement in false_statements(model, statements):
            false_in[statement].append(number)
    false = [statement for statement in statements if statement in false_in]
    shown = zip(false, statement_messages(false[:SUMMARY_STATEMENTS]), strict=False)
    failures = [pb.ModelFailure(statement=message, false_in=false_in[statement]) for statement, message in shown]
    return pb.ModelCheck(
        holds=not false, models=len(models), statements=len(statements), false_statements=len(false), failures=failures
    )


def evaluate(request: pb.EvaluateKnowledgeBaseRequest, job: Job) -> pb.LinkPrediction:
    knowledge = job.input(request.knowledge_base).load(KNOWLEDGE)
    test = knowledge.told.all_as_spelled(_held_out(job, request.test))
    valid = knowledge.told.all_as_spelled(_held_out(job, request.valid)) if request.HasField("valid") else []
    scores = evaluation.evaluate(knowledge, test, valid, portion(job.progress, 0, 0.5))
    if scores.unseen == scores.facts:
        raise InvalidInput(
            f"no fact of {request.test.name} uses only terms and predicates of the knowledge base; "
            "check that its columns are head, relation and tail"
        )
    job.metrics |= {"mrr": scores.mrr, "hits_at_10": scores.hits_at_10}
    result = pb.LinkPrediction(test=pb.RankScores(**asdict(scores)))
    if valid:
        scores = evaluation.evaluate(knowledge, valid, test, portion(job.progress, 0.5, 1))
        result.valid.CopyFrom(pb.RankScores(**asdict(scores)))
    return result


def prove(request: pb.ProveRequest, job: Job) -> pb.ProofSummary:
    with job.open(request.problem) as path:
        problem = read_tptp(read_text(path, request.problem.name), request.problem.name)
    job.progress(0, "proving")
    proof = proving.prove(problem, request.solver_seconds or PROVE_SECONDS)
    return pb.ProofSummary(status=proof.status, used=statement_messages(proof.used), notes=filter(None, [proof.note]))


def _theory(request: pb.CreateKnowledgeBaseRequest, job: Job, notes: list[str]) -> tuple[Theory, list[Statement]]:
    """And the checks."""
    earlier = job.input(request.base).load(KNOWLEDGE) if request.base else None
    base = [*earlier.told.statements, *(outcome.check for outcome in earlier.checks)] if earlier else []
    taught, aligned = _statements(job, request.files, request.statements, "taught", notes), []
    if request.alignment:
        from kinemap.merged.aligned import AlignedLogs  # loads Arrow

        run = job.input(request.alignment)
        least = request.min_confidence if request.HasField("min_confidence") else CONFIDENT
        states = AlignedLogs(run, job.input).states.log
        aligned = statements_of(run.load(DICTIONARY), least, f"alignment {run.record.name or run.record.id}", states)
        if (verdict := run.record.verdict) and verdict.level != "reliable":
            notes.append(f"the alignment's verdict is {verdict.level}, so its facts may be wrong. {verdict.reason}")
    retracted = _statements(job, request.retract_files, request.retract_statements, "retracted", notes)
    stored = Theory([*base, *aligned])
    parts = base, stored.all_as_spelled(taught) + aligned, stored.all_as_spelled(retracted)
    theory = revised(*([each for each in part if not each.is_check] for part in parts))
    kept, added, dropped = ([each for each in part if each.is_check] for part in parts)
    return theory, revised_checks(kept, added, dropped, theory)


def _statements(job: Job, files: Iterable[File], lines: Sequence[str], label: str, notes: list[str]) -> list[Statement]:
    statements = []
    for file in files:
        with job.open(file) as path:
            found, remarks = read_statements(path, file.name)
        statements += found
        notes += remarks
    return statements + read_kb("\n".join(lines), label)


def _held_out(job: Job, file: File) -> list[Statement]:
    facts = _statements(job, [file], [], "", [])
    for fact in facts:
        if not (isinstance(fact.formula, Atom) and len(fact.formula.terms) == 2):
            raise InvalidInput(f"{fact.source}: only facts with two arguments can be ranked; leave this one out")
    if not facts:
        raise InvalidInput(f"{file.name} holds no facts; give a head, a relation and a tail on each line")
    return facts


def _similarity_source(request: pb.CreateKnowledgeBaseRequest, job: Job, theory: Theory) -> SimilaritySource:
    if request.HasField("similarity_table"):
        with job.open(request.similarity_table) as path:
            return SimilaritySource(pairs=read_similarities(path, request.similarity_table.name))
    if run := request.similarity_space or request.alignment:
        space = job.input(run).load(SPACE)
        shared = {kind: [term for term in theory.terms if term in space[kind].rows] for kind in space}
        kind = max(shared, key=lambda kind: len(shared[kind])) if request.similarity_space else "state"
        return SimilaritySource(
            tokens=shared[kind], vectors=space[kind].vectors[[space[kind].rows[t] for t in shared[kind]]]
        )
    return job.input(request.base).load(SIMILARITY) if request.base else SimilaritySource()


def _similarity_of(source: SimilaritySource) -> Callable[[Mapping[str, int]], Similarity] | None:
    if source.vectors is not None:
        return partial(from_space, Partition(source.tokens, source.vectors))
    return partial(from_table, source.pairs) if source.pairs else None


def _summary(generated: Generated, ensemble: pb.Ensemble, notes: list[str]) -> pb.KnowledgeSummary:
    knowledge = generated.knowledge
    theory, model = knowledge.theory, knowledge.models[0]
    violated = [statement for statement in theory.hard if statement in knowledge.failures]
    if knowledge.overruled:
        facts = counted(len(knowledge.overruled), "learned fact was", "learned facts were")
        notes.append(f"{facts} set aside for breaking what was taught")
    members = [
        pb.MemberSummary(
            patch_axes=member.model.patch_axes,
            mean_disparity=member.disparity.mean,
            pair_disparity=member.disparity.worst,
            preferred=member.preferred,
        )
        for member in generated.members
    ]
    return pb.KnowledgeSummary(
        status=enum_number(pb.KnowledgeStatus.DESCRIPTOR, knowledge.status),
        terms=len(theory.terms),
        predicates=len(theory.arities),
        facts=len(theory.facts),
        rules=len(theory.rules),
        derived_facts=generated.derived_facts,
        witnesses=len(model.points) - len(model.terms),
        members=members,
        distinct_truth_tables=generated.distinct_tables,
        violated=statement_messages(violated[:SUMMARY_STATEMENTS]),
        overruled=statement_messages(list(knowledge.overruled)[:SUMMARY_STATEMENTS]),
        unrepresentable=generated.unrepresentable[:SUMMARY_PREDICATES],
        notes=[*notes, *generated.notes],
        ensemble=ensemble,
    )
