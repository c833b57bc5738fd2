"""EmbeddingService."""

from collections.abc import Iterator

import grpc

from kinemap.core.errors import InvalidInput, unknown
from kinemap.embedding.batch import TRAIN_BATCH
from kinemap.embedding.settings import TrainSettings
from kinemap.jobs.kind import Kind
from kinemap.rpc.case_spaces import CaseSpaces
from kinemap.rpc.exports import exported
from kinemap.rpc.service import Backend, Service
from kinemap.rpc.wire import given_fields, run_message
from kinemap.store.products import DICTIONARY, LOG, SPACE
from kinemap.store.run import CASE_SPACE
from kinemap.v1 import cases_pb2 as cases
from kinemap.v1 import embedding_pb2 as pb
from kinemap.v1 import embedding_pb2_grpc as rpc


class EmbeddingServicer(rpc.EmbeddingServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._case_spaces = CaseSpaces(backend)

    def TrainSpace(self, request: pb.TrainSpaceRequest, context: grpc.ServicerContext) -> pb.TrainSpaceResponse:
        return pb.TrainSpaceResponse(run=self._backend.submit(request))

    def ImportSpace(self, request: pb.ImportSpaceRequest, context: grpc.ServicerContext) -> pb.ImportSpaceResponse:
        return pb.ImportSpaceResponse(run=self._backend.submit(request))

    def PrepareCaseSpace(
        self, request: cases.PrepareCaseSpaceRequest, context: grpc.ServicerContext
    ) -> cases.PrepareCaseSpaceResponse:
        return cases.PrepareCaseSpaceResponse(run=run_message(self._case_spaces.find(request.source)))

    def ExportSpace(
        self, request: pb.ExportSpaceRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ExportSpaceResponse]:
        from kinemap.formats.vectors.write import write_vectors

        space = self._backend.store.resolve(request.run).load(SPACE)
        if request.kind:
            if request.kind not in space:
                raise unknown("kind", request.kind, space)
            space = {request.kind: space[request.kind]}
        settings = self._backend.store.settings
        for chunk in exported(settings, request.file_name, lambda path: write_vectors(path, space, request.format)):
            yield pb.ExportSpaceResponse(chunk=chunk)


def settings_of(training: pb.Training) -> TrainSettings:
    return TrainSettings(**given_fields(training))


def _check_case_space(request: cases.TrainCaseSpaceRequest) -> None:
    if bool(request.log) == bool(request.alignment):
        raise InvalidInput("give either an alignment or a log")


KINDS = [
    Kind(
        "train-space",
        pb.TrainSpaceRequest,
        "kinemap.embedding.jobs:train_space",
        inputs={"log": LOG},
        check=lambda request: settings_of(request.training),
        late_imports=["kinemap.embedding.cooccurrence", "kinemap.embedding.word2vec"],
    ),
    Kind("import-space", pb.ImportSpaceRequest, "kinemap.embedding.jobs:import_space", files=["file"]),
    TRAIN_BATCH,
    Kind(
        CASE_SPACE,
        cases.TrainCaseSpaceRequest,
        "kinemap.embedding.cases.jobs:train_case_space",
        optional_inputs={"log": LOG, "alignment": DICTIONARY},
        check=_check_case_space,
        late_imports=["numba.np.arraymath"],  # which reading a cached kernel imports
    ),
]
SERVICE = Service(
    "embedding", "kinemap.v1.EmbeddingService", EmbeddingServicer, rpc.add_EmbeddingServiceServicer_to_server, KINDS
)
