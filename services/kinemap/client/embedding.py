"""Training, importing and exporting spaces."""

from typing import TYPE_CHECKING, Unpack

from kinemap.client.connection import AnyPath
from kinemap.client.destinations import Destination, Stdout, Table, save
from kinemap.client.runs import RunArguments, RunCalls, RunLike, reference
from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput
from kinemap.v1 import embedding_pb2 as pb
from kinemap.v1.common_pb2 import Level, Run
from kinemap.v1.embedding_pb2_grpc import EmbeddingServiceStub

if TYPE_CHECKING:
    from kinemap.core.space import Space


class EmbeddingCalls(RunCalls):
    def train(
        self, log: RunLike, *, level: str = "", training: pb.Training | None = None, **arguments: Unpack[RunArguments]
    ) -> Run:
        """Gives each token of a log a vector. `level` is `state` or `law`, and becomes the tokens' kind."""
        request = pb.TrainSpaceRequest(
            log=reference(log), level=enum_number(Level.DESCRIPTOR, level), training=training
        )
        return self._start(self._stub(EmbeddingServiceStub).TrainSpace, request, arguments)

    def import_vectors(self, path: AnyPath, *, format: str = "", **arguments: Unpack[RunArguments]) -> Run:
        """Reads word2vec text or binary, GloVe, NumPy, JSON Lines or CSV."""
        request = pb.ImportSpaceRequest(file=self.upload(path), format=format)
        return self._start(self._stub(EmbeddingServiceStub).ImportSpace, request, arguments)

    def export_vectors(self, run: RunLike, path: Destination, *, format: str = "", kind: str = "") -> None:
        """Saves any run's space, in the format that the extension stands for."""
        from kinemap.formats.vectors.names import FORMATS

        format = format or (path.format if isinstance(path, Stdout) and path.format in FORMATS else "")
        request = pb.ExportSpaceRequest(run=reference(run), format=format, kind=kind)
        if format and isinstance(path, Table):
            raise InvalidInput("a table has no format; leave --format out")
        save(
            Stdout() if format and isinstance(path, Stdout) else path,
            self._stub(EmbeddingServiceStub).ExportSpace,
            request,
        )

    def space(self, run: RunLike) -> "Space":
        """Any run's tokens and vectors, by kind."""
        from kinemap.store.products import SPACE

        return self._load(run, SPACE)
