"""QueryService."""

from typing import TypeVar

import grpc
from google.protobuf.message import Message

from kinemap.core import limits
from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.query import answers
from kinemap.query.loading import Served, load
from kinemap.rpc.service import Backend, Service
from kinemap.v1 import query_pb2 as pb
from kinemap.v1 import query_pb2_grpc as rpc

Reply = TypeVar("Reply", bound=Message)


class QueryServicer(rpc.QueryServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._store = backend.store

    def Nearest(self, request: pb.NearestRequest, context: grpc.ServicerContext) -> pb.NearestResponse:
        return _fitting(answers.nearest(self._served(request.run), request))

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

    def _served(self, run: str) -> Served:
        if not run:
            raise InvalidInput("run is required: give the name or id of a run that holds a space")
        return self._store.loaded(run, load)


def _fitting(reply: Reply) -> Reply:
    if (size := reply.ByteSize()) > limits.REPLY_BYTES:
        raise LimitExceeded(
            f"the reply is {size:,} bytes, past the limit of {limits.REPLY_BYTES:,}; ask for less at once"
        )
    return reply


SERVICE = Service("query", "kinemap.v1.QueryService", QueryServicer, rpc.add_QueryServiceServicer_to_server)
