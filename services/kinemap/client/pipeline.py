"""The main job in one call."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Unpack

from kinemap.client.alignment import AlignmentCalls, Known
from kinemap.client.runs import RunArguments
from kinemap.client.sources import Fetched, LogSource, fetched, is_sequences
from kinemap.client.world import LogColumns, WorldCalls
from kinemap.core.errors import InvalidInput
from kinemap.formats.output import STANDARD_STREAM
from kinemap.v1 import runs_pb2 as pb
from kinemap.v1.alignment_pb2 import AlignRequest, MapSettings
from kinemap.v1.common_pb2 import Run
from kinemap.v1.embedding_pb2 import Training
from kinemap.v1.linking_pb2 import ColumnMatch
from kinemap.v1.reproduction_pb2 import PaperSettings


class PipelineCalls(AlignmentCalls, WorldCalls):
    def align(
        self,
        states: LogSource | Run,
        laws: LogSource | Run | None = None,
        *more_laws: LogSource | Run,
        method: str = "",
        clock_offset: float | None = None,
        match: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        ignore: Iterable[str] = (),
        known: Known = (),
        use_names: bool = False,
        window_events: int | None = None,
        state_columns: LogColumns | None = None,
        law_columns: LogColumns | Sequence[LogColumns] | None = None,
        training: Training | None = None,
        map_settings: MapSettings | None = None,
        paper: PaperSettings | None = None,
        **arguments: Unpack[RunArguments],
    ) -> Run:
        """Recovers which law connects which states, and puts both in one space. The run has the verdict.

        Each log is what `import_log` takes, or an imported log. Without `laws`, `states` is one table that holds
        both. `method` is `linking`, `matching`, `decipherment` or `paper`; by default the logs decide. `clock_offset`
        is the seconds by which the law log's clock is ahead; by default it is estimated. `match` gives
        columns of the state log with those of an action log that they correspond to, and `ignore` columns not to
        compare. `known` gives rows and links that are certain or forbidden. `law_columns` may have an entry for each
        action log. `window_events` links the logs in windows of time with so many events, or whole if it is 0; by
        default their size decides.
        """
        state_run, law_run = self._run_named(states), self._run_named(laws)
        if laws is None and (state_run or is_sequences(states)):
            raise InvalidInput("give a law log too, or one file that has a column of states and a column of actions")

        if sum(isinstance(log, str) and log == STANDARD_STREAM for log in (states, laws, *more_laws)) > 1:
            raise InvalidInput("only one log can come from standard input; if it holds both, give it alone")

        def source(given: LogSource | Fetched | Run, run: str, level: str, columns: LogColumns | None) -> pb.LogSource:
            if run or isinstance(given, Run):
                return pb.LogSource(run=run)
            request = self._log_request(given, level, for_windows=window_events != 0, **(columns or {}))
            return pb.LogSource(import_log=request)

        each: Sequence[LogColumns | None] = (
            law_columns if isinstance(law_columns, Sequence) else [law_columns] * (1 + len(more_laws))
        )
        if len(each) != 1 + len(more_laws):
            raise InvalidInput(f"law_columns has {len(each)} entries for {1 + len(more_laws)} action logs")
        with ExitStack() as cleanup:
            # One table is read once, since a stream cannot be read twice and a database may change meanwhile.
            first = cleanup.enter_context(fetched(states)) if laws is None and not isinstance(states, Run) else states
            request = pb.RunPipelineRequest(
                alignment=self._align_request(method, known, use_names, map_settings, paper),
                states=source(first, state_run, "state", state_columns),
                laws=source(first if laws is None else laws, law_run, "law", each[0]),
                more_laws=[
                    source(log, self._run_named(log), "law", columns)
                    for log, columns in zip(more_laws, each[1:], strict=True)
                ],
                training=training,
            )
        pairs = match.items() if isinstance(match, Mapping) else match
        joining = AlignRequest(
            clock_offset=clock_offset,
            window_events=window_events,
            one_table=laws is None,
            matches=[ColumnMatch(state_column=state, law_column=law) for state, law in pairs],
            ignored_columns=[ignore] if isinstance(ignore, str) else ignore,
        )
        request.alignment.MergeFrom(joining)
        return self.run_pipeline(request, **arguments)

    def run_pipeline(self, request: pb.RunPipelineRequest, **arguments: Unpack[RunArguments]) -> Run:
        """`align` from a request message, which can also generate a world and simulate its logs."""
        return self._start(self._runs.RunPipeline, request, arguments)
