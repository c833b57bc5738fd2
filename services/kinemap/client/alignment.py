"""Reading and using an alignment."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, Unpack

from kinemap.client.connection import AnyPath
from kinemap.client.runs import RunArguments, RunLike, reference
from kinemap.client.world import LogColumns, LogSource, WorldCalls
from kinemap.core import limits
from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1.alignment_pb2_grpc import AlignmentServiceStub
from kinemap.v1.common_pb2 import Level, Run
from kinemap.v1.linking_pb2 import KnownLink, LinkQuestion
from kinemap.v1.reproduction_pb2 import PaperSettings

# A file, or rows and links. A tuple (law, from, to) is certain; `from` is None for a law that opens a case.
Known: TypeAlias = AnyPath | Iterable[pb.KnownRow | KnownLink | tuple[str, str | None, str]]
ELSEWHERE = "Anywhere else? Fill in from and to and write yes, or write nowhere."
EARLIER = "Answered earlier."


class AlignmentCalls(WorldCalls):
    def dictionary(
        self,
        run: RunLike,
        *,
        law: str | None = None,
        state: str | None = None,
        min_confidence: float = 0.0,
        limit: int | None = None,
    ) -> list[pb.DictionaryRow]:
        """An alignment's rows, those with the most events first."""
        request = pb.ListDictionaryRequest(run=reference(run), law=law, state=state, min_confidence=min_confidence)
        return list(paged(self._alignment.ListDictionary, request, "rows", limit))

    def review(self, run: RunLike, *, k: int = 10) -> pb.ReviewResponse:
        """The questions whose answers would settle the most. `answer_sheet` makes a table of them."""
        return self._alignment.Review(pb.ReviewRequest(run=reference(run), k=k))

    def answers(self, run: RunLike) -> list[pb.KnownRow | KnownLink]:
        """What an alignment was given as `known`. Versions before 0.3.0 did not keep what came in a file."""
        request = self._settings(self.get_run(run))
        return [*request.known, *request.known_links]

    def _settings(self, run: Run) -> pb.AlignRequest:
        """The request, with the rows of its file of answers where those were kept."""
        from kinemap.alignment.products import SETTINGS

        if any(artifact.name == SETTINGS.file for artifact in run.artifacts):
            return self._load(run, SETTINGS)
        return pb.AlignRequest.FromString(run.request.value if run.kind == "align" else b"")

    def translate(
        self, run: RunLike, tokens: Sequence[str], *, level: str = "", alternatives: int | None = None
    ) -> pb.TranslateResponse:
        """States to laws, or laws to states. `level` says which the tokens are, where they could be either."""
        request = pb.TranslateRequest(
            run=reference(run), tokens=_tokens(tokens), level=_level(level), alternatives=alternatives
        )
        return self._alignment.Translate(request)

    def next_steps(
        self, run: RunLike, tokens: Sequence[str] = (), *, level: str = "", k: int = 10
    ) -> pb.PredictNextResponse:
        """How a case that began with these tokens goes on."""
        request = pb.PredictNextRequest(run=reference(run), tokens=_tokens(tokens), level=_level(level), k=k)
        return self._alignment.PredictNext(request)

    def check(
        self,
        run: RunLike,
        log: LogSource | Run,
        *,
        level: str = "",
        columns: LogColumns | None = None,
        **arguments: Unpack[RunArguments],
    ) -> Run:
        """Finds the cases of a log (a file, a run or sequences) that are impossible or surprising. See `findings`."""
        request = pb.CheckLogRequest(alignment=reference(run), level=_level(level), log=self._run_named(log))
        if not request.log and not isinstance(log, Run):
            request.import_log.CopyFrom(self._log_request(log, level, **(columns or {})))
        return self._start(self._alignment.CheckLog, request, arguments)

    def findings(self, check: RunLike, *, limit: int | None = None) -> list[pb.Finding]:
        """The cases that a `check` found, the worst first."""
        return list(
            paged(self._alignment.ListFindings, pb.ListFindingsRequest(run=reference(check)), "findings", limit)
        )

    @property
    def _alignment(self) -> AlignmentServiceStub:
        return self._stub(AlignmentServiceStub)

    def _align_request(
        self,
        method: str = "",
        known: Known = (),
        use_names: bool = False,
        map_settings: pb.MapSettings | None = None,
        paper: PaperSettings | None = None,
    ) -> pb.AlignRequest:
        """A request that lacks only its inputs."""
        number = enum_number(pb.AlignMethod.DESCRIPTOR, "" if method == "auto" else method)
        request = pb.AlignRequest(method=number, use_names=use_names, map_settings=map_settings, paper=paper)
        if isinstance(known, str | os.PathLike):
            request.known_file.CopyFrom(self.upload(known))
        else:
            for row in known:
                if isinstance(row, KnownLink):
                    request.known_links.append(row)
                else:
                    request.known.append(_known_row(row))
        return request


def paged(call: Callable[[Any], Any], request: Any, field: str, limit: int | None) -> Iterator[Any]:
    """The rows in `field` of each reply, up to `limit`."""
    done = 0
    while limit is None or done < limit:
        request.page_size = limits.PAGE_SIZE if limit is None else min(limit - done, limits.PAGE_SIZE)
        page = call(request)
        yield from getattr(page, field)
        done += len(getattr(page, field))
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


def answer_sheet(
    questions: Iterable[pb.Question],
    links: Sequence[LinkQuestion] = (),
    earlier: Sequence[pb.KnownRow | KnownLink] = (),
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The columns and rows of a table that `known` takes once its last column has some answers.

    A candidate takes yes, no or automatic. Each law's last row has no states, and takes nowhere.
    A link takes yes or no. The `earlier` answers are filled in, and those that no question has come last.
    """
    asked: list[tuple[str, tuple[str | None, ...], float | None]] = []  # of law, from, to, state_case and law_case
    for question in questions:
        for move in question.candidates:
            names = None if move.silent else move.law, move.source if move.HasField("source") else None, move.target
            asked.append((question.text, (*names, None, None), move.probability))
        if not question.row.silent:
            asked.append((ELSEWHERE, (question.row.law, None, None, None, None), None))
    for link in links:
        asked += [
            (link.text, (None, None, None, one.state_case, link.law_case), one.confidence) for one in link.candidates
        ]
    given = dict(map(_answered, earlier))
    repeated = {names for _, names, _ in asked}
    asked += [(EARLIER, names, None) for names in given if names not in repeated]
    width = 5 if links or any(isinstance(one, KnownLink) for one in earlier) else 3
    columns = ["law", "from", "to", "state_case", "law_case"][:width]
    rows = [(text, *names[:width], confidence, given.get(names)) for text, names, confidence in asked]
    return ["question", *columns, "confidence", "correct"], rows


def _answered(known: pb.KnownRow | KnownLink) -> tuple[tuple[str | None, ...], str]:
    """Its names in the answer sheet, and its answer."""
    answer = "no" if known.forbidden else "yes"
    if isinstance(known, KnownLink):
        return (None, None, None, known.state_case, known.law_case), answer
    if known.nowhere_else:
        return (known.law, None, None, None, None), "nowhere"
    source = known.source if known.HasField("source") else None
    return (None if known.automatic else known.law, source, known.target, None, None), answer


def _known_row(row: pb.KnownRow | tuple[str, str | None, str]) -> pb.KnownRow:
    if isinstance(row, pb.KnownRow):
        return row
    if isinstance(row, str) or len(row) != 3:
        raise InvalidInput(f"a known row is (law, from, to), not {row!r}")
    return pb.KnownRow(law=row[0], source=row[1], target=row[2])


def _tokens(tokens: Sequence[str]) -> Sequence[str]:
    if isinstance(tokens, str):
        raise InvalidInput(f"tokens must be a list, such as [{tokens!r}]")
    return tokens


def _level(word: str) -> Level.ValueType:
    level: Level.ValueType = enum_number(Level.DESCRIPTOR, word)
    return level
