"""The paper's experiments."""

from collections.abc import Sequence
from typing import Unpack

from kinemap.client.runs import RunArguments, RunCalls
from kinemap.v1.alignment_pb2_grpc import AlignmentServiceStub
from kinemap.v1.common_pb2 import Run
from kinemap.v1.reproduction_pb2 import PaperSettings, ReproduceRequest


class ReproductionCalls(RunCalls):
    def reproduce(
        self,
        *,
        quick: bool = False,
        experiments: Sequence[str] = (),
        worlds: int | None = None,
        paper: PaperSettings | None = None,
        independent_walks: bool = False,
        **arguments: Unpack[RunArguments],
    ) -> Run:
        """Repeats the experiments of the paper behind method `paper`. The run's result is a ReproduceResult."""
        request = ReproduceRequest(
            quick=quick, experiments=experiments, worlds=worlds, paper=paper, independent_walks=independent_walks
        )
        return self._start(self._stub(AlignmentServiceStub).Reproduce, request, arguments)
