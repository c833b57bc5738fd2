"""EmbeddingService."""

from collections.abc import Iterator

import grpc

from kinemap.core.errors import unknown
from kinemap.embedding.settings import TrainSettings
from kinemap.formats.text import extension
from kinemap.formats.vectors.write import write_vectors
from kinemap.jobs.kind import Kind
from kinemap.rpc.service import Backend, Service
from kinemap.rpc.wire import chunks, given_fields
from kinemap.store.objects import scratch
from kinemap.store.products import LOG, SPACE
from kinemap.v1 import embedding_pb2 as pb
from kinemap.v1 import embedding_pb2_grpc as rpc


class EmbeddingServicer(rpc.EmbeddingServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def TrainSpace(self, request: pb.TrainSpaceRequest, context: grpc.ServicerContext) -> pb.TrainSpaceResponse:
        return pb.TrainSpaceResponse(run=self._backend.submit(request))

    def ImportSpace(self, request: pb.ImportSpaceRequest, context: grpc.ServicerContext) -> pb.ImportSpaceResponse:
        return pb.ImportSpaceResponse(run=self._backend.submit(request))

    def ExportSpace(
        self, request: pb.ExportSpaceRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ExportSpaceResponse]:
        space = self._backend.store.resolve(request.run).load(SPACE)
        if request.kind:
            if request.kind not in space:
                raise unknown("kind", request.kind, space)
            space = {request.kind: space[request.kind]}
        suffix = extension(request.file_name)
        with scratch(self._backend.store.settings) as folder:
            # Of the caller's file name, only a plain extension reaches the file system.
            path = folder / f"vectors{suffix if suffix[1:].isalnum() and len(suffix) < 16 else ''}"
            write_vectors(path, space, request.format)
            yield from (pb.ExportSpaceResponse(chunk=chunk) for chunk in chunks(path))


def settings_of(training: pb.Training) -> TrainSettings:
    return TrainSettings(**given_fields(training))


KINDS = [
    Kind(
        "train-space",
        pb.TrainSpaceRequest,
        "kinemap.embedding.jobs:train_space",
        inputs={"log": LOG},
        check=lambda request: settings_of(request.training),
    ),
    Kind("import-space", pb.ImportSpaceRequest, "kinemap.embedding.jobs:import_space", files=["file"]),
]
SERVICE = Service(
    "embedding", "kinemap.v1.EmbeddingService", EmbeddingServicer, rpc.add_EmbeddingServiceServicer_to_server, KINDS
)
