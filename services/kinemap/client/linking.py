"""The merged log of an alignment, the links between its cases, and the reasons for them."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kinemap.client.alignment import AlignmentCalls
from kinemap.client.destinations import Destination, save
from kinemap.client.runs import RunLike, reference
from kinemap.client.typed import exported_frame
from kinemap.client.urls import is_url
from kinemap.core.enums import enum_number
from kinemap.formats.output import new_folder
from kinemap.merged.partitions import EVENTS, partition, partitions
from kinemap.v1 import linking_pb2 as pb
from kinemap.v1.common_pb2 import Level

if TYPE_CHECKING:
    from pandas import DataFrame


class LinkingCalls(AlignmentCalls):
    def export_events(self, run: RunLike, path: Destination, *, min_confidence: float = 0.0) -> None:
        """Saves the merged log, each change beside its action, as `.csv`, `.jsonl`, `.parquet` or `.xes`.

        If the logs share no case, it is the law log with the states that were decoded for each action. Links below
        `min_confidence` are undone, and their rows kept apart. A `path` that ends in `/` is a new folder of Parquet
        files, one for each window.
        """
        request = pb.ExportEventsRequest(run=reference(run), min_confidence=min_confidence)
        if not (isinstance(path, str) and path.endswith("/") and not is_url(path)):
            save(path, self._alignment.ExportEvents, request)
            return
        found = self.get_run(run)
        request.run = found.id
        names = [] if min_confidence else partitions((artifact.name for artifact in found.artifacts), EVENTS)
        with new_folder(Path(path)) as folder:
            for name in names:
                self.download(found, name, folder / name)
            if not names:
                save(folder / partition(EVENTS, 0), self._alignment.ExportEvents, request)

    def export_cases(self, run: RunLike, path: Destination) -> None:
        """Saves which case is which, with the rivals of those in doubt, as `.csv`, `.jsonl` or `.parquet`."""
        request = pb.ExportCasesRequest(run=reference(run))
        save(path, self._alignment.ExportCases, request)

    def export_values(self, run: RunLike, path: Destination) -> None:
        """Saves the values that go together in two columns, as `.csv`, `.jsonl` or `.parquet`."""
        request = pb.ExportValuesRequest(run=reference(run))
        save(path, self._alignment.ExportValues, request)

    def values_frame(self, run: RunLike) -> "DataFrame":
        """The learned tables of values, with the columns of `export_values`."""
        return exported_frame(self.export_values, run)

    def events_frame(self, run: RunLike, *, min_confidence: float = 0.0) -> "DataFrame":
        """The merged log, with the columns of `export_events`."""
        return exported_frame(partial(self.export_events, min_confidence=min_confidence), run)

    def cases_frame(self, run: RunLike) -> "DataFrame":
        """The links between cases, with the columns of `export_cases`."""
        return exported_frame(self.export_cases, run)

    def explain(self, run: RunLike, case: str | int, *, level: str = "", fold: bool = False) -> pb.ExplainCaseResponse:
        """A case's two timelines, with the evidence for its link and for its nearest rival.

        `case` is an id from either log. `level`, `state` or `law`, says which where both logs use it. `fold`
        gives a run of actions that changed nothing one row.
        """
        number = enum_number(Level.DESCRIPTOR, level)
        request = pb.ExplainCaseRequest(run=reference(run), case=str(case), level=number, fold=fold)
        return self._alignment.ExplainCase(request)
