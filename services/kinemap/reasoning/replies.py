"""The replies to ReasoningService's reads. Servers import this, and with it z3, only when one is first asked for."""

from collections.abc import Iterator

import numpy as np

from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput, unknown
from kinemap.core.limits import REPLY_BYTES, at_most, within
from kinemap.reasoning import limits
from kinemap.reasoning.answers.asking import Answer, ask, rank
from kinemap.reasoning.answers.counter_models import counter_model
from kinemap.reasoning.knowledge.base import KnowledgeBase
from kinemap.reasoning.language.formula import Formula, free_variables
from kinemap.reasoning.language.kb import parse_query
from kinemap.reasoning.language.theory import Statement
from kinemap.reasoning.wire import SUMMARY_STATEMENTS, statement_message, statement_messages, violators_message
from kinemap.v1 import reasoning_pb2 as pb

ASK_SECONDS = 5.0
BINDINGS = 10
CLOUDS = 200
CLOUD_AXES = 2


def answer_reply(knowledge: KnowledgeBase, request: pb.AskRequest) -> pb.AskResponse:
    seconds = request.solver_seconds if request.HasField("solver_seconds") else ASK_SECONDS
    count = request.limit if request.HasField("limit") else BINDINGS
    within("solver_seconds", seconds, limits.LEAST_SOLVER_SECONDS, limits.SOLVER_SECONDS)
    within("limit", count, 1, limits.RESULTS)
    formula = knowledge.told.as_spelled(parse_query(request.formula))
    if not free_variables(formula):
        reply = _closed_reply(knowledge, formula, seconds, request.counter_model)
    elif request.counter_model:
        raise InvalidInput("a counter-model needs a formula without free variables; put terms in their place")
    else:
        reply = _ranked_reply(knowledge, formula, count, seconds, request.unseen)
    at_most("the size of the reply in bytes", reply.ByteSize(), REPLY_BYTES)
    return reply


def _closed_reply(knowledge: KnowledgeBase, formula: Formula, seconds: float, against: bool) -> pb.AskResponse:
    answer = ask(knowledge, formula, seconds)
    reply = _reply(answer)
    if against and answer.word != "entailed":
        if found := counter_model(knowledge, formula, answer.votes, seconds):
            reply.counter_model.CopyFrom(
                pb.CounterModel(
                    member=found.member, witnesses=found.witnesses, atoms=found.atoms, total_atoms=found.total
                )
            )
        else:
            reply.notes.append("no finite counter-model was found in the time allowed")
    return reply


def _ranked_reply(
    knowledge: KnowledgeBase, formula: Formula, count: int, seconds: float, unseen: bool
) -> pb.AskResponse:
    bindings = rank(knowledge, formula, count, seconds, unseen)
    reply = _reply(bindings[0].answer if bindings else Answer("unknown"))
    reply.variables.extend(variable.name.partition("@")[0] for variable in free_variables(formula))
    for binding in bindings:
        answer = binding.answer
        reply.timed_out |= answer.timed_out
        reply.bindings.add(
            terms=binding.terms,
            answer=enum_number(pb.KnowledgeAnswer.DESCRIPTOR, answer.word),
            votes_for=sum(answer.votes),
            score=binding.score,
            timed_out=answer.timed_out,
            probability=answer.probability,
        )
    if any(each.answer.word == "unknown" and len(set(each.answer.votes)) == 1 for each in bindings):
        reply.notes.append("where the models agree, `unknown` means that it turns on facts too likely to dismiss")
    if unseen and not bindings:
        reply.notes.append("no value is left, as each is entailed or refuted")
    if not knowledge.voters:
        reply.notes.append(
            f"the scores come from unverified models, as the knowledge base's status is {knowledge.status}"
        )
    return reply


def _reply(answer: Answer) -> pb.AskResponse:
    used = statement_messages(answer.used, REPLY_BYTES // 2)
    cut = (
        [f"only {len(used):,} of the {len(answer.used):,} statements used fit"] if len(used) < len(answer.used) else []
    )
    return pb.AskResponse(
        answer=enum_number(pb.KnowledgeAnswer.DESCRIPTOR, answer.word),
        votes_for=sum(answer.votes),
        votes=len(answer.votes),
        used=used,
        timed_out=answer.timed_out,
        notes=[*answer.notes, *cut],
        probability=answer.probability,
    )


def statement_replies(knowledge: KnowledgeBase, all_facts: bool) -> Iterator[pb.ListStatementsResponse]:
    for statement in knowledge.told.statements:
        if all_facts or not statement.is_fact or statement in knowledge.overruled or statement in knowledge.failures:
            yield _standing(knowledge, statement)
    for outcome in knowledge.checks:
        yield pb.ListStatementsResponse(
            statement=statement_message(outcome.check),
            standing=pb.STANDING_VIOLATED if outcome.total else pb.STANDING_HOLDS,
            violators=violators_message(outcome),
        )


def _standing(knowledge: KnowledgeBase, statement: Statement) -> pb.ListStatementsResponse:
    reply = pb.ListStatementsResponse(statement=statement_message(statement), standing=pb.STANDING_UNCHECKED)
    if statement in knowledge.overruled:
        reply.standing = pb.STANDING_OVERRULED
        reply.overruled_by.extend(statement_messages(knowledge.overruled[statement][:SUMMARY_STATEMENTS]))
    elif knowledge.status in ("verified", "violated"):
        failures = knowledge.failures.get(statement, 0)
        failed = pb.STANDING_VIOLATED if statement.weight is None else pb.STANDING_HAS_EXCEPTIONS
        reply.standing = failed if failures else pb.STANDING_HOLDS
        reply.checked_in, reply.holds_in = len(knowledge.models), len(knowledge.models) - failures
    return reply


def clouds_reply(knowledge: KnowledgeBase, request: pb.GetCloudsRequest) -> pb.GetCloudsResponse:
    model, aggregate = knowledge.models[0], knowledge.aggregate
    count = request.limit if request.HasField("limit") else CLOUDS
    axes = request.axes if request.HasField("axes") else CLOUD_AXES
    within("limit", count, 1, limits.RESULTS)
    within("axes", axes, 1, model.learned_points.shape[1])
    at_most("the number of terms", len(request.terms), limits.RESULTS)
    if strangers := [term for term in request.terms if term not in model.elements]:
        raise unknown("term", strangers[0], model.terms)
    vagueness, points = aggregate.vagueness, aggregate.projected(axes).astype("<f4")
    rows = [model.elements[term] for term in request.terms] or np.argsort(-vagueness, kind="stable")[:count].tolist()
    marked = aggregate.stands_out.tolist()
    clouds = [
        pb.TermCloud(term=model.terms[i], vagueness=vagueness[i], points=points[:, i].tobytes(), stands_out=marked[i])
        for i in rows
    ]
    reply = pb.GetCloudsResponse(clouds=clouds, members=len(points), axes=axes, terms=len(model.terms))
    at_most("the size of the reply in bytes", reply.ByteSize(), REPLY_BYTES)
    return reply
