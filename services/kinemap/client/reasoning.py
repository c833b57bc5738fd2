"""Knowledge bases, reached as `client.kb`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

from kinemap.client.connection import AnyPath
from kinemap.client.destinations import Destination, Table, delivering, writing
from kinemap.client.runs import RunArguments, RunCalls, RunLike, reference
from kinemap.v1 import reasoning_pb2 as pb
from kinemap.v1.common_pb2 import File, Run
from kinemap.v1.reasoning_pb2_grpc import ReasoningServiceStub

if TYPE_CHECKING:
    from kinemap.core.arrays import Floats


class Cloud(NamedTuple):
    term: str
    vagueness: float
    points: "Floats"  # (members, axes)


class ReasoningCalls(RunCalls):
    @property
    def kb(self) -> "KnowledgeCalls":
        return KnowledgeCalls(self)


class KnowledgeCalls:
    """`files` are .kb, TPTP or triples, by their extension. `statements` are lines of a .kb file."""

    def __init__(self, client: RunCalls) -> None:
        self._client = client

    def create(
        self,
        *files: AnyPath,
        statements: str | Sequence[str] = (),
        base: RunLike = "",
        from_alignment: RunLike = "",
        min_confidence: float | None = None,
        similarity_table: AnyPath | None = None,
        similarity_space: RunLike = "",
        ensemble: pb.Ensemble | None = None,
        **arguments: Unpack[RunArguments],
    ) -> Run:
        """Learns an ensemble of models, starting from the statements of `base`. The result is a KnowledgeSummary."""
        request = pb.CreateKnowledgeBaseRequest(
            base=reference(base),
            files=self._uploads(files),
            statements=_lines(statements),
            alignment=reference(from_alignment),
            min_confidence=min_confidence,
            similarity_table=self._client.upload(similarity_table) if similarity_table else None,
            similarity_space=reference(similarity_space),
            ensemble=ensemble,
        )
        return self._client._start(self._stub.CreateKnowledgeBase, request, arguments)

    def add(
        self, kb: RunLike, *files: AnyPath, statements: str | Sequence[str] = (), **arguments: Unpack[RunArguments]
    ) -> Run:
        """Makes a new version with more statements. It keeps the seed, and takes over the name."""
        request = pb.CreateKnowledgeBaseRequest(files=self._uploads(files), statements=_lines(statements))
        return self._revise(kb, request, arguments)

    def retract(
        self, kb: RunLike, *files: AnyPath, statements: str | Sequence[str] = (), **arguments: Unpack[RunArguments]
    ) -> Run:
        """Makes a new version without some statements. It keeps the seed, and takes over the name."""
        request = pb.CreateKnowledgeBaseRequest(
            retract_files=self._uploads(files), retract_statements=_lines(statements)
        )
        return self._revise(kb, request, arguments)

    def ask(
        self,
        kb: RunLike,
        formula: str,
        *,
        k: int | None = None,
        unseen: bool = False,
        counter_model: bool = False,
        seconds: float | None = None,
    ) -> pb.AskResponse:
        """Judges a closed formula, or ranks the `k` best values of free variables such as `?x`."""
        request = pb.AskRequest(
            knowledge_base=reference(kb),
            formula=formula,
            limit=k,
            unseen=unseen,
            counter_model=counter_model,
            solver_seconds=seconds,
        )
        return self._stub.Ask(request)

    def rules(self, kb: RunLike, *, all_facts: bool = False) -> Iterator[pb.ListStatementsResponse]:
        """Each rule with its standing, and each fact that is overruled or that a model breaks."""
        yield from self._stub.ListStatements(
            pb.ListStatementsRequest(knowledge_base=reference(kb), all_facts=all_facts)
        )

    def clouds(self, kb: RunLike, *terms: str, k: int | None = None, axes: int | None = None) -> list[Cloud]:
        """Some terms, or the `k` vaguest, each with its point in every member on the first principal axes."""
        return self.clouds_and_vague_terms(kb, *terms, k=k, axes=axes)[0]

    def vague_terms(self, kb: RunLike, *terms: str, k: int | None = None) -> list[str]:
        """The terms of those `clouds` that are wider than the median one beyond chance."""
        return self.clouds_and_vague_terms(kb, *terms, k=k)[1]

    def clouds_and_vague_terms(
        self, kb: RunLike, *terms: str, k: int | None = None, axes: int | None = None
    ) -> tuple[list[Cloud], list[str]]:
        """Both `clouds` and `vague_terms`, from one call."""
        import numpy as np

        reply = self._stub.GetClouds(pb.GetCloudsRequest(knowledge_base=reference(kb), terms=terms, limit=k, axes=axes))
        shape = reply.members, reply.axes
        clouds = [Cloud(x.term, x.vagueness, np.frombuffer(x.points, "<f4").reshape(shape)) for x in reply.clouds]
        return clouds, [x.term for x in reply.clouds if x.stands_out]

    def export_models(self, kb: RunLike, path: Destination) -> None:
        """Saves the ensemble as JSON Lines, one model a line or, in a table, a row."""
        replies = self._stub.ExportModels(pb.ExportModelsRequest(knowledge_base=reference(kb)))
        if isinstance(path, Table):
            from kinemap.formats.table.write import write_table

            models = b"".join(reply.chunk for reply in replies).decode().splitlines()
            with delivering(path) as rows:
                write_table(rows, ["number", "model"], enumerate(models, 1))
        else:
            with writing(path, "jsonl") as (_, file):
                file.writelines(reply.chunk for reply in replies)

    def check(
        self, models: AnyPath, *files: AnyPath, statements: str | Sequence[str] = (), **arguments: Unpack[RunArguments]
    ) -> Run:
        """Evaluates formulas in the vector models of a JSON file. The result is a ModelCheck."""
        request = pb.CheckModelsRequest(
            models=self._client.upload(models), files=self._uploads(files), statements=_lines(statements)
        )
        return self._client._start(self._stub.CheckModels, request, arguments)

    def evaluate(
        self, kb: RunLike, test: AnyPath, *, valid: AnyPath | None = None, **arguments: Unpack[RunArguments]
    ) -> Run:
        """Ranks held-out triples. The result is a LinkPrediction."""
        request = pb.EvaluateKnowledgeBaseRequest(
            knowledge_base=reference(kb),
            test=self._client.upload(test),
            valid=self._client.upload(valid) if valid else None,
        )
        return self._client._start(self._stub.EvaluateKnowledgeBase, request, arguments)

    def prove(self, problem: AnyPath, *, seconds: float | None = None, **arguments: Unpack[RunArguments]) -> Run:
        """Decides a TPTP problem. The result is a ProofSummary."""
        request = pb.ProveRequest(problem=self._client.upload(problem), solver_seconds=seconds)
        return self._client._start(self._stub.Prove, request, arguments)

    @property
    def _stub(self) -> ReasoningServiceStub:
        return self._client._stub(ReasoningServiceStub)

    def _uploads(self, paths: Iterable[AnyPath]) -> list[File]:
        return [self._client.upload(path) for path in paths]

    def _revise(self, kb: RunLike, request: pb.CreateKnowledgeBaseRequest, arguments: RunArguments) -> Run:
        base = self._client.get_run(kb)
        request.base, request.options.seed = reference(kb), arguments.get("seed", base.seed)
        request.options.name = base.name
        return self._client._start(self._stub.CreateKnowledgeBase, request, arguments)


def _lines(statements: str | Sequence[str]) -> Sequence[str]:
    return [statements] if isinstance(statements, str) else statements
