"""Maps between two spaces, and the files that alignments and maps export."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Final, Unpack

from kinemap.client.alignment import AlignmentCalls, paged
from kinemap.client.connection import AnyPath
from kinemap.client.destinations import Destination, Table, delivering
from kinemap.client.runs import RunArguments, RunLike, reference
from kinemap.client.world import LogColumns, LogSource
from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1.common_pb2 import Run
from kinemap.v1.embedding_pb2 import ImportSpaceRequest, Training

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from kinemap.core.arrays import Floats

TIME_COLUMNS: Final = "lag", "lag_spread", "dwell"  # only a dictionary of linked logs has them
MATCH_COLUMNS: Final = "source", "target", "confidence", "moved", "counterpart"


class MapCalls(AlignmentCalls):
    def map(
        self,
        source: LogSource | Run,
        target: LogSource | Run,
        *,
        pairs: AnyPath | Iterable[tuple[str, str]] = (),
        shared_tokens: bool = False,
        logs: bool = False,
        source_kind: str = "",
        target_kind: str = "",
        columns: LogColumns | None = None,
        training: Training | None = None,
        **arguments: Unpack[RunArguments],
    ) -> Run:
        """Puts two spaces in one and matches their tokens: from `pairs`, from `shared_tokens`, or from nothing.

        Each is a file or a run. With `logs`, they are logs of one level whose tokens were renamed, read by `columns`.
        """
        if columns and not logs:
            raise InvalidInput(f"{min(columns)} is for reading logs; add --logs, or leave it out")
        reading = (columns or LogColumns()) if logs else None
        request = pb.MapSpacesRequest(
            source=self._side(source, source_kind, reading),
            target=self._side(target, target_kind, reading),
            pairing=pb.Pairing(shared_tokens=shared_tokens),
            logs=logs,
            training=training,
        )
        if isinstance(pairs, str | os.PathLike):
            request.pairing.file.CopyFrom(self.upload(pairs))
        else:
            request.pairing.pairs.extend(pb.TokenPair(source=first, target=second) for first, second in pairs)
        return self._start(self._alignment.MapSpaces, request, arguments)

    def matches(self, run: RunLike, *, by_movement: bool = False, limit: int | None = None) -> list[pb.Match]:
        """A map's dictionary: the most confident rows first, or those that moved most."""
        request = pb.ListMatchesRequest(run=reference(run), by_movement=by_movement)
        return list(paged(self._alignment.ListMatches, request, "matches", limit))

    def transform(self, run: RunLike, vectors: "ArrayLike", *, map_name: str = "") -> "Floats":
        """Applies an alignment's or a map's map to one vector, or to any number of rows.

        `map_name` is `law` (the default) or `state` for an alignment, and `source` (the default), `target` or
        `source_to_target` for a map.
        """
        import numpy as np

        given = np.asarray(vectors, "<f4")
        if given.ndim not in (1, 2):
            raise InvalidInput(f"vectors must be one vector or rows of them, not an array of shape {given.shape}")
        rows = np.atleast_2d(given)
        # By id, so that a name that moves meanwhile cannot mix two maps. The first request only asks the width.
        request = pb.TransformRequest(run=self.get_run(run).id, map_name=map_name, dimensions=rows.shape[1])
        width = self._alignment.Transform(request).dimensions
        step = min(limits.BATCH, limits.REPLY_BYTES // (rows.itemsize * max(width, rows.shape[1])))
        mapped = np.empty((len(rows), width), np.float32)
        for start in range(0, len(rows), step):
            request.vectors = rows[start : start + step].tobytes()
            reply = self._alignment.Transform(request)
            mapped[start : start + step] = np.frombuffer(reply.vectors, "<f4").reshape(-1, width)
        return mapped.reshape(*given.shape[:-1], width)

    def export_map(self, run: RunLike, path: Destination) -> None:
        """Saves an alignment's or a map's maps as a NumPy archive. A table has a row for each number."""
        with delivering(path, "npz") as file:
            if isinstance(path, Table):
                from kinemap.formats.vectors.write import write_entries

                self.download(run, "maps.npz", archive := file.with_suffix(".npz"))
                write_entries(file, archive)
            elif file.suffix == ".npz":
                self.download(run, "maps.npz", file)
            else:
                raise InvalidInput(f"a map is a NumPy archive; end {file.name!r} in .npz")

    def export_dictionary(self, run: RunLike, path: Destination) -> None:
        """Saves an alignment's or a map's dictionary as .csv or .jsonl."""
        from kinemap.formats.table.write import write_table
        from kinemap.formats.text import extension

        columns, rows = self._dictionary_table(found := self.get_run(run))
        numbers = [name for name, field in dictionary_fields(found).items() if field.type == field.TYPE_DOUBLE]
        with delivering(path) as file:
            if found.kind != "map" and extension(file.name) == ".csv":
                columns, rows = with_remarks(columns, rows)
            write_table(file, columns, rows, numbers=numbers)

    def _dictionary_table(self, run: Run, limit: int | None = None) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The columns and rows of an export."""
        if run.kind == "map":
            return list(MATCH_COLUMNS), list(map(match_cells, self.matches(run, limit=limit)))
        rows = self.dictionary(run, limit=limit)
        extras = TIME_COLUMNS if any(row.HasField(name) for row in rows for name in TIME_COLUMNS) else ()

        def cells(row: pb.DictionaryRow) -> tuple[Any, ...]:
            names = None if row.automatic else row.law, _given(row, "source"), _given(row, "target")
            return *names, row.count, row.confidence, *(_given(row, column) for column in extras)

        return ["law", "from", "to", "count", "confidence", *extras], list(map(cells, rows))

    def _side(self, given: LogSource | Run, kind: str, columns: LogColumns | None) -> pb.MapSide:
        """`columns` is None for a space."""
        if (run := self._run_named(given)) or isinstance(given, Run):
            return pb.MapSide(run=run, kind=kind)
        if columns is not None:
            return pb.MapSide(import_log=self._log_request(given, **columns), kind=kind)
        if not isinstance(given, str | os.PathLike):
            raise InvalidInput("a space is a file or a run; for sequences, pass logs=True")
        return pb.MapSide(import_space=ImportSpaceRequest(file=self.upload(given)), kind=kind)


def dictionary_fields(run: Run) -> Any:
    """The protobuf fields behind the columns of its dictionary."""
    return (pb.Match if run.kind == "map" else pb.DictionaryRow).DESCRIPTOR.fields_by_name


def with_remarks(columns: list[str], rows: list[tuple[Any, ...]]) -> tuple[list[str], list[tuple[Any, ...]]]:
    """An alignment's rows with a last column that says what their empty cells mean. Any word could be a real name."""
    placed = {law for law, _, target, *_ in rows if target is not None}

    def remark(law: str | None, source: str | None, target: str | None) -> str | None:
        if target is None:
            return "unknown" if law in placed else "unmatched"
        return " ".join(["automatic"] * (law is None) + ["start"] * (source is None)) or None

    return [*columns, "remark"], [(*row, remark(*row[:3])) for row in rows]


def _given(row: Any, field: str) -> Any:
    return getattr(row, field) if row.HasField(field) else None


def match_cells(match: pb.Match) -> tuple[Any, ...]:
    return match.source, match.target, match.confidence, _given(match, "moved"), _given(match, "counterpart")
