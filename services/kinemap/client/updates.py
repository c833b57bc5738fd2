"""Adding later exports to an alignment."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Unpack

from kinemap.client.alignment import AlignmentCalls, Known
from kinemap.client.runs import RunArguments, RunLike, reference, result_of
from kinemap.client.sources import Fetched, LogSource, fetched
from kinemap.client.world import LogColumns, WorldCalls
from kinemap.core.errors import InvalidInput, WrongState
from kinemap.formats.output import STANDARD_STREAM
from kinemap.rpc.combined import logs_in
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1.common_pb2 import Run
from kinemap.v1.updates_pb2 import LikelyCases, LinkActionsRequest, NewAction
from kinemap.v1.world_pb2 import ImportLogRequest


class UpdateCalls(AlignmentCalls, WorldCalls):
    def update(
        self,
        alignment: RunLike,
        *exports: LogSource | None,
        refit: bool = False,
        known: Known = (),
        columns: Sequence[LogColumns] = (),
        **arguments: Unpack[RunArguments],
    ) -> Run:
        """Adds new rows to an alignment, as a run that takes over its name. Its result's `update` says what changed.

        Give an export of the state log and one of each action log, with None for a log that has none; or one table,
        if one was aligned. With the alignment alone, the sources that were last given are read again. `refit` learns
        the model again, and `known` adds answers. `columns` says, for each export, where it differs from earlier ones.
        """
        name = alignment if isinstance(alignment, str) else alignment.name or alignment.id
        readings, is_one_table = self._readings(self.get_run(name))
        logs = 1 if is_one_table else len(readings)
        if not (exports or refit or known):
            exports = tuple(self._log_source(reading) for reading in readings[:logs])
        if exports and len(exports) != logs:
            wanted = "one table" if is_one_table else f"{logs} logs, in the order of `align` and with '' for no export"
            raise InvalidInput(f"{name!r} takes {wanted}; {len(exports)} were given")
        if sum(isinstance(export, str) and export == STANDARD_STREAM for export in exports) > 1:
            raise InvalidInput("only one log can come from standard input")

        answers = self._align_request(known=known)
        request = pb.UpdateRequest(alignment=name, refit=refit, known=answers.known, known_links=answers.known_links)
        if answers.HasField("known_file"):
            request.known_file.CopyFrom(answers.known_file)
        with ExitStack() as cleanup:
            sources: list[LogSource | Fetched | None] = [None if _is_none(export) else export for export in exports]
            if is_one_table and sources and sources[0] is not None:
                sources = [cleanup.enter_context(fetched(sources[0]))] * 2
            for number, source in enumerate(sources if any(source is not None for source in sources) else ()):
                own = columns[min(number, len(columns) - 1)] if columns else LogColumns()
                request.logs.append(ImportLogRequest() if source is None else self._log_request(source, **own))
        return self._start(self._alignment.Update, request, arguments)

    def link(
        self, alignment: RunLike, actions: Iterable[NewAction], *, log: str = "", k: int = 0
    ) -> Sequence[LikelyCases]:
        """The likely cases of each new action, from the stored model. `log` is needed if there are several."""
        request = LinkActionsRequest(run=reference(alignment), log=log, actions=actions, k=k)
        return self._alignment.LinkActions(request).results

    def _readings(self, run: Run) -> tuple[list[ImportLogRequest], bool]:
        """How each log of an alignment was last read, and whether one table held both."""
        if run.kind == "update":
            if "previous" in run.inputs:  # as it is until it ends
                return self._readings(self.get_run(run.inputs["previous"]))
            summary = result_of(self.wait(run), pb.AlignResult).update
            return [log.reading for log in summary.logs], summary.one_table
        if run.kind != "align":
            raise WrongState(f"{run.name or run.id} is a run of kind {run.kind}; name an alignment")
        logs = [self.get_run(log) for log in (run.inputs["states"], *logs_in(self.get_run(run.inputs["laws"])))]
        readings = [ImportLogRequest() for _ in logs]
        for log, reading in zip(logs, readings, strict=True):
            if not log.request.Unpack(reading):
                reading.file.name = log.name or log.id
        return readings, pb.AlignRequest.FromString(run.request.value).one_table


def _is_none(export: LogSource | None) -> bool:
    return export is None or (isinstance(export, str) and not export)
