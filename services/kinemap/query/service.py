"""QueryService."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

import grpc
from google.protobuf.message import Message

from kinemap.core import limits
from kinemap.core.alignment import ALIGNMENTS
from kinemap.core.errors import InvalidInput, LimitExceeded, NotFound, WrongState
from kinemap.query import answers
from kinemap.query.loading import Served, load
from kinemap.rpc.case_spaces import CaseSpaces
from kinemap.rpc.service import Backend, Service
from kinemap.rpc.wire import seconds_of
from kinemap.store.products import LOG
from kinemap.store.run import StoredRun
from kinemap.v1 import cases_pb2 as cases
from kinemap.v1 import query_pb2 as pb
from kinemap.v1 import query_pb2_grpc as rpc

if TYPE_CHECKING:  # every command imports this module, but only queries on cases should wait for Numba
    from kinemap.query.cases.serving import ServedCases

Reply = TypeVar("Reply", bound=Message)
CASE_KINDS = {"case", "value"}  # of tokens that only a space of cases has


class QueryServicer(rpc.QueryServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._store = backend.store
        self._case_spaces = CaseSpaces(backend)

    def Nearest(self, request: pb.NearestRequest, context: grpc.ServicerContext) -> pb.NearestResponse:
        if CASE_KINDS.isdisjoint([request.kind, request.token_kind]) or not self._log_of(request.run):
            try:
                return _fitting(answers.nearest(self._served(request.run), request))
            except (NotFound, WrongState):
                log = self._log_of(request.run) if request.tokens and not request.token_kind else ""
                if not log or self._store.loaded(log, _case_ids).isdisjoint(request.tokens):
                    raise
        space = self._case_spaces.trained(cases.CaseSource(run=request.run), context.is_active)
        return _fitting(answers.nearest(self._served(space), request))

    def Analogy(self, request: pb.AnalogyRequest, context: grpc.ServicerContext) -> pb.AnalogyResponse:
        return _fitting(answers.analogy(self._served(request.run), request))

    def Between(self, request: pb.BetweenRequest, context: grpc.ServicerContext) -> pb.BetweenResponse:
        return _fitting(answers.between(self._served(request.run), request))

    def Endpoints(self, request: pb.EndpointsRequest, context: grpc.ServicerContext) -> pb.EndpointsResponse:
        return _fitting(answers.endpoints(self._served(request.run), request))

    def Similarity(self, request: pb.SimilarityRequest, context: grpc.ServicerContext) -> pb.SimilarityResponse:
        return answers.similarity(self._served(request.run), request)

    def FetchVectors(self, request: pb.FetchVectorsRequest, context: grpc.ServicerContext) -> pb.FetchVectorsResponse:
        return _fitting(answers.fetch_vectors(self._served(request.run), request))

    def SimilarCases(
        self, request: cases.SimilarCasesRequest, context: grpc.ServicerContext
    ) -> cases.SimilarCasesResponse:
        from kinemap.query.cases.precedents import similar

        return _fitting(similar(self._cases(request.source, context), request, _now(request.source)))

    def ForecastCases(
        self, request: cases.ForecastCasesRequest, context: grpc.ServicerContext
    ) -> cases.ForecastCasesResponse:
        from kinemap.query.cases.forecasts import forecast

        return _fitting(forecast(self._cases(request.source, context), request, _now(request.source)))

    def ExportForecasts(
        self, request: cases.ExportForecastsRequest, context: grpc.ServicerContext
    ) -> Iterator[cases.ExportForecastsResponse]:
        from kinemap.query.cases.files import export

        yield from export(self._cases(request.source, context), request, _now(request.source))

    def _cases(self, source: cases.CaseSource, context: grpc.ServicerContext) -> "ServedCases":
        from kinemap.query.cases.serving import ServedCases

        return self._store.loaded(self._case_spaces.trained(source, context.is_active), ServedCases)

    def _log_of(self, run: str) -> str:
        """The id of the run that stores this one's cases, or "" if it is neither an alignment nor a log."""
        record = self._store.resolve(run).record
        return record.inputs.get("states", record.id) if record.kind in ALIGNMENTS or record.has(LOG) else ""

    def _served(self, run: str) -> Served:
        if not run:
            raise InvalidInput("run is required: give the name or id of a run that holds a space")
        return self._store.loaded(run, load)


def _case_ids(run: StoredRun) -> frozenset[str]:
    if run.record.has(LOG):
        return frozenset(run.load(LOG).cases or ())
    from kinemap.merged.segments.whole import Whole

    return frozenset(Whole(run).sides[0].side.ids)


def _now(source: cases.CaseSource) -> float | None:
    return seconds_of(source.at) if source.HasField("at") else None


def _fitting(reply: Reply) -> Reply:
    if (size := reply.ByteSize()) > limits.REPLY_BYTES:
        raise LimitExceeded(
            f"the reply is {size:,} bytes, past the limit of {limits.REPLY_BYTES:,}; ask for less at once"
        )
    return reply


SERVICE = Service("query", "kinemap.v1.QueryService", QueryServicer, rpc.add_QueryServiceServicer_to_server)
