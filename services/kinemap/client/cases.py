"""Precedents and forecasts. The first call on an alignment or a log trains its space of cases."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Union, Unpack

from google.protobuf.timestamp_pb2 import Timestamp

from kinemap.client.destinations import Destination, writing
from kinemap.client.query import QueryCalls, in_parts
from kinemap.client.runs import RunLike, reference
from kinemap.client.typed import exported_frame, frame_of
from kinemap.core import limits
from kinemap.core.durations import seconds_in
from kinemap.core.errors import InvalidInput
from kinemap.v1 import cases_pb2 as pb
from kinemap.v1.common_pb2 import RUN_STATE_SUCCEEDED, Run
from kinemap.v1.embedding_pb2_grpc import EmbeddingServiceStub

if TYPE_CHECKING:
    from pandas import DataFrame

Time: TypeAlias = datetime | str | float  # without a zone, UTC; a number is seconds since 1970
# An id, or a live case's events: each has `time`, `state` and `law` where it has them, and any columns.
CaseLike: TypeAlias = Union[str, int, pb.Case, Sequence[Mapping[str, Any]], "DataFrame"]
PRECEDENT_COLUMNS = (
    *("case", "time", "step", "state", "score", "in_common"),
    *("next_law", "next_law_after", "last_state", "ended_after"),
)


class SourceArguments(TypedDict, total=False):
    at: Time | None  # now; default: the end of the state log, or a live case's last event
    without: Sequence[str]  # columns to leave out


class SimilarArguments(SourceArguments, total=False):
    k: int  # the most precedents; default: 10
    where: Mapping[str, object]  # only precedents that had these values in these columns
    after: str  # only precedents with this next action, and how they fared beside the rest


class ForecastArguments(SourceArguments, total=False):
    within: timedelta | str | float | None  # the horizon, as in "7d" or in seconds
    steps: int | None  # the horizon, for a log with no times
    until: str  # a state, for the time until it is reached


class CaseCalls(QueryCalls):
    def case_space(self, run: RunLike, *, wait: bool = True, **arguments: Unpack[SourceArguments]) -> Run:
        """The run that holds the space of cases, trained now if need be. Its result is a CaseSpaceSummary."""
        request = pb.PrepareCaseSpaceRequest(source=_source(run, **arguments))
        while (found := self._stub(EmbeddingServiceStub).PrepareCaseSpace(request).run).state != RUN_STATE_SUCCEEDED:
            if not wait:
                break
            self.wait(found)
        return found

    def similar(self, run: RunLike, case: CaseLike, **arguments: Unpack[SimilarArguments]) -> pb.SimilarCasesResponse:
        """The cases that once stood where this one stands, in `answers[0]`."""
        return self._similar(run, [_case(case)], **arguments)

    def similar_batch(
        self, run: RunLike, cases: Sequence[CaseLike], **arguments: Unpack[SimilarArguments]
    ) -> pb.SimilarCasesResponse:
        def ask(name: str, part: Sequence[CaseLike]) -> pb.SimilarCasesResponse:
            return self._similar(name, map(_case, part), **_for_part(name, run, arguments))

        replies: list[pb.SimilarCasesResponse] = in_parts(ask, run, cases)
        whole, *rest = replies
        whole.answers.extend(answer for reply in rest for answer in reply.answers)
        return whole

    def similar_frame(self, run: RunLike, case: CaseLike, **arguments: Unpack[SimilarArguments]) -> "DataFrame":
        """A row for each precedent."""
        rows = precedent_rows(self.similar(run, case, **arguments).answers[0])
        return frame_of(rows, PRECEDENT_COLUMNS, pb.Precedent.DESCRIPTOR.fields_by_name)

    def forecast(
        self, run: RunLike, case: CaseLike, **arguments: Unpack[ForecastArguments]
    ) -> pb.ForecastCasesResponse:
        """How one case will go on, in `forecasts[0]`."""
        return self.forecast_batch(run, [case], **arguments)

    def forecast_batch(
        self, run: RunLike, cases: Sequence[CaseLike], **arguments: Unpack[ForecastArguments]
    ) -> pb.ForecastCasesResponse:
        def ask(name: str, part: Sequence[CaseLike]) -> pb.ForecastCasesResponse:
            fields = _forecast_fields(name, **_for_part(name, run, arguments))
            return self._queries.ForecastCases(pb.ForecastCasesRequest(cases=map(_case, part), **fields))

        replies: list[pb.ForecastCasesResponse] = in_parts(ask, run, cases)
        whole, *rest = replies
        whole.forecasts.extend(forecast for reply in rest for forecast in reply.forecasts)
        return whole

    def export_forecasts(
        self, run: RunLike, path: Destination, **arguments: Unpack[ForecastArguments]
    ) -> pb.ExportForecastsResponse:
        """Saves a row for each open case as `.csv`, `.jsonl` or `.parquet`. Returns their number and back-test."""
        request = pb.ExportForecastsRequest(**_forecast_fields(run, **arguments))
        with writing(path) as (request.file_name, file):
            replies = self._queries.ExportForecasts(request)
            head = next(replies)
            file.writelines(reply.chunk for reply in replies)
        return head

    def forecasts_frame(self, run: RunLike, **arguments: Unpack[ForecastArguments]) -> "DataFrame":
        """A row for each open case, with the columns of `export_forecasts`."""
        return exported_frame(lambda run, path: self.export_forecasts(run, path, **arguments), run)

    def _similar(
        self,
        run: RunLike,
        cases: Iterable[pb.Case],
        k: int | None = None,
        where: Mapping[str, object] | None = None,
        after: str = "",
        **source: Any,
    ) -> pb.SimilarCasesResponse:
        if k is not None:
            limits.within("k", k, 1, limits.NEIGHBOURS)
        cells = _cells(where) if where else None
        request = pb.SimilarCasesRequest(source=_source(run, **source), cases=cases, k=k, where=cells, after=after)
        return self._queries.SimilarCases(request)


def precedent_rows(answer: pb.SimilarCases) -> list[dict[str, Any]]:
    """With PRECEDENT_COLUMNS as keys, and None for what a precedent lacks."""

    def row(precedent: pb.Precedent) -> dict[str, Any]:
        fields = dict.fromkeys(PRECEDENT_COLUMNS) | {field.name: value for field, value in precedent.ListFields()}
        time = precedent.time.ToDatetime(UTC) if precedent.HasField("time") else None
        return fields | {"time": time, "state": answer.state, "in_common": list(precedent.in_common)}

    return [row(precedent) for precedent in answer.precedents]


def _for_part(name: str, run: RunLike, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The later parts of a batch name the space itself, which already lacks the columns that were left out."""
    return {key: value for key, value in arguments.items() if key != "without" or name == reference(run)}


def _source(run: RunLike, at: Time | None = None, without: Sequence[str] = ()) -> pb.CaseSource:
    columns = [without] if isinstance(without, str) else without
    return pb.CaseSource(run=reference(run), at=None if at is None else timestamp_of(at), without=columns)


def _forecast_fields(
    run: RunLike,
    within: timedelta | str | float | None = None,
    steps: int | None = None,
    until: str = "",
    **source: Any,
) -> dict[str, Any]:
    if within is not None and steps is not None:
        raise InvalidInput("give within or steps, not both")
    if isinstance(within, str):
        within = seconds_in(within, "--within", needs_unit=True)
    seconds = within.total_seconds() if isinstance(within, timedelta) else within
    horizon: dict[str, Any] = {"seconds": seconds, "steps": steps}
    return {"source": _source(run, **source), "outlook": pb.Outlook(until=until, **horizon)}


def _case(case: Any) -> pb.Case:
    if isinstance(case, pb.Case):
        return case
    if hasattr(case, "columns"):
        case = case.astype(object).where(case.notna(), None).to_dict("records")
    if not isinstance(case, list | tuple):
        return pb.Case(id=str(case))
    if not case or not all(isinstance(event, Mapping) for event in case):
        raise InvalidInput("a live case is a list of one or more events, each a mapping with time, state and law")
    return pb.Case(events=map(_event, case))


def _event(event: Mapping[str, Any]) -> pb.CaseEvent:
    cells = {key: value for key, value in event.items() if value is not None}
    time = timestamp_of(cells.pop("time")) if "time" in cells else None
    state, law = str(cells.pop("state", "")), str(cells.pop("law", ""))
    return pb.CaseEvent(time=time, state=state, law=law, columns=_cells(cells))


def _cells(values: Mapping[str, object]) -> list[pb.ColumnValue]:
    return [pb.ColumnValue(column=column, value=str(value)) for column, value in values.items()]


def timestamp_of(time: Time) -> Timestamp:
    stamp = Timestamp()
    try:
        if isinstance(time, str):
            time = datetime.fromisoformat(time.strip())
        stamp.FromDatetime(time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC))
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(f"{time!r} is no time; write it as in 2024-03-01 or 2024-03-01T14:30:00+01:00") from None
    return stamp
