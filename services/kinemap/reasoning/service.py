"""ReasoningService."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import grpc

from kinemap.core.errors import InvalidInput
from kinemap.core.limits import CHUNK_BYTES, within
from kinemap.jobs.kind import Kind
from kinemap.reasoning import limits
from kinemap.reasoning.knowledge.settings import EnsembleSettings
from kinemap.reasoning.models.files import json_lines
from kinemap.reasoning.products import KNOWLEDGE
from kinemap.rpc.service import Backend, Service
from kinemap.rpc.wire import given_fields
from kinemap.store.products import DICTIONARY, SPACE
from kinemap.store.run import StoredRun
from kinemap.v1 import audit_pb2
from kinemap.v1 import reasoning_pb2 as pb
from kinemap.v1 import reasoning_pb2_grpc as rpc

if TYPE_CHECKING:
    from kinemap.reasoning.knowledge.base import KnowledgeBase


class ReasoningServicer(rpc.ReasoningServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def CreateKnowledgeBase(
        self, request: pb.CreateKnowledgeBaseRequest, context: grpc.ServicerContext
    ) -> pb.CreateKnowledgeBaseResponse:
        return pb.CreateKnowledgeBaseResponse(run=self._backend.submit(request))

    def Ask(self, request: pb.AskRequest, context: grpc.ServicerContext) -> pb.AskResponse:
        from kinemap.reasoning.replies import answer_reply

        return answer_reply(self._knowledge(request.knowledge_base), request)

    def ListStatements(
        self, request: pb.ListStatementsRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ListStatementsResponse]:
        from kinemap.reasoning.replies import statement_replies

        yield from statement_replies(self._knowledge(request.knowledge_base), request.all_facts)

    def GetClouds(self, request: pb.GetCloudsRequest, context: grpc.ServicerContext) -> pb.GetCloudsResponse:
        from kinemap.reasoning.replies import clouds_reply

        return clouds_reply(self._knowledge(request.knowledge_base), request)

    def ExportModels(
        self, request: pb.ExportModelsRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ExportModelsResponse]:
        for line in json_lines(self._knowledge(request.knowledge_base).models):
            for start in range(0, len(line), CHUNK_BYTES):
                yield pb.ExportModelsResponse(chunk=line[start : start + CHUNK_BYTES])

    def CheckModels(self, request: pb.CheckModelsRequest, context: grpc.ServicerContext) -> pb.CheckModelsResponse:
        return pb.CheckModelsResponse(run=self._backend.submit(request))

    def EvaluateKnowledgeBase(
        self, request: pb.EvaluateKnowledgeBaseRequest, context: grpc.ServicerContext
    ) -> pb.EvaluateKnowledgeBaseResponse:
        return pb.EvaluateKnowledgeBaseResponse(run=self._backend.submit(request))

    def Prove(self, request: pb.ProveRequest, context: grpc.ServicerContext) -> pb.ProveResponse:
        return pb.ProveResponse(run=self._backend.submit(request))

    def Audit(self, request: audit_pb2.AuditRequest, context: grpc.ServicerContext) -> audit_pb2.AuditResponse:
        from kinemap.reasoning.audit_replies import audit_reply

        return audit_reply(self._backend.store, request)

    def ExportFindings(
        self, request: audit_pb2.ExportFindingsRequest, context: grpc.ServicerContext
    ) -> Iterator[audit_pb2.ExportFindingsResponse]:
        from kinemap.reasoning.audit_replies import findings_file

        yield from findings_file(self._backend.store, request)

    def SuggestRules(
        self, request: audit_pb2.SuggestRulesRequest, context: grpc.ServicerContext
    ) -> audit_pb2.SuggestRulesResponse:
        from kinemap.reasoning.audit_replies import suggestions_reply

        return suggestions_reply(self._backend.store, request)

    def _knowledge(self, reference: str) -> "KnowledgeBase":
        return self._backend.store.loaded(reference, _load)


def _load(run: StoredRun) -> "KnowledgeBase":
    return run.load(KNOWLEDGE)


def settings_of(ensemble: pb.Ensemble) -> EnsembleSettings:
    return EnsembleSettings(**given_fields(ensemble))


def _check_creation(request: pb.CreateKnowledgeBaseRequest) -> None:
    if not (request.base or request.files or request.statements or request.alignment):
        raise InvalidInput("a knowledge base needs something to hold; give files, statements or an alignment")
    if (request.retract_files or request.retract_statements) and not request.base:
        raise InvalidInput("there is nothing to retract from; name a base")
    if request.HasField("similarity_table") and request.similarity_space:
        raise InvalidInput("give a similarity table or a similarity space, not both")
    within("min_confidence", request.min_confidence, 0, 1)
    inherited: dict[str, Any] = (
        {"dimensions": limits.DIMENSIONS} if request.base else {}
    )  # the job knows the base's own
    EnsembleSettings(**inherited | given_fields(request.ensemble))


def _check_formulas(request: pb.CheckModelsRequest) -> None:
    if not (request.files or request.statements):
        raise InvalidInput("there is nothing to evaluate; give formulas, or files of them")


def _check_proof(request: pb.ProveRequest) -> None:
    if request.HasField("solver_seconds"):
        within("solver_seconds", request.solver_seconds, limits.LEAST_SOLVER_SECONDS, limits.SOLVER_SECONDS)


KINDS = [
    Kind(
        "create-kb",
        pb.CreateKnowledgeBaseRequest,
        "kinemap.reasoning.jobs:create",
        optional_inputs={"base": KNOWLEDGE, "alignment": DICTIONARY, "similarity_space": SPACE},
        check=_check_creation,
    ),
    Kind(
        "check-models",
        pb.CheckModelsRequest,
        "kinemap.reasoning.jobs:check_models",
        files=["models"],
        check=_check_formulas,
    ),
    Kind(
        "evaluate-kb",
        pb.EvaluateKnowledgeBaseRequest,
        "kinemap.reasoning.jobs:evaluate",
        inputs={"knowledge_base": KNOWLEDGE},
        files=["test"],
    ),
    Kind("prove", pb.ProveRequest, "kinemap.reasoning.jobs:prove", files=["problem"], check=_check_proof),
]
SERVICE = Service(
    "reasoning", "kinemap.v1.ReasoningService", ReasoningServicer, rpc.add_ReasoningServiceServicer_to_server, KINDS
)
