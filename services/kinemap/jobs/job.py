"""What a job function sees of the world."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from kinemap.core.alignment import Verdict
from kinemap.core.progress import Progress
from kinemap.core.space import Space
from kinemap.store.objects import Blob, Objects
from kinemap.store.products import SPACE, Product, Value
from kinemap.store.run import PREVIOUS, RunRecord, StoredRun
from kinemap.v1.common_pb2 import File

if TYPE_CHECKING:
    import pyarrow as pa

    from kinemap.jobs.pieces import Pieces
    from kinemap.jobs.shuffling import Route

Files: TypeAlias = Mapping[str, Blob]  # by name
Item = TypeVar("Item")


@dataclass
class Job:
    """One attempt at a run, or one piece of it. Nothing that it saves is seen until it returns."""

    seed: int
    progress: Progress
    folder: Path  # every file left here becomes an artifact
    _objects: Objects
    _inputs: Mapping[str, RunRecord]
    _uploads: Mapping[str, Blob]
    _pieces: "Pieces"
    kept: dict[str, Blob] = field(default_factory=dict)  # files of its pieces or of `previous` that are artifacts too
    metrics: dict[str, float] = field(default_factory=dict)
    verdict: Verdict | None = None

    @property
    def previous(self) -> StoredRun:
        """The run that this one continues, if its kind does."""
        return self.input(self._pieces.run.inputs[PREVIOUS])

    def input(self, run_id: str) -> StoredRun:
        """A run that the request names, as in `job.input(request.log).load(LOG)`, or an input of such a run."""
        return StoredRun(self._inputs[run_id], self._objects)

    @contextmanager
    def open(self, file: File) -> Iterator[Path]:
        """A file of the request. The path's name means nothing: use `file.name`."""
        with self._objects.open(self._uploads[file.upload_id]) as path:
            yield path

    def spread(
        self, step: str, work: Callable[[Item, "Job"], None], items: Sequence[Item], progress: Progress
    ) -> list[Files]:
        """What `work` stores for each item: on the cluster's workers if there is a cluster, and else in turn.

        A later attempt takes over the pieces that are done, so `step` must differ between a job's calls, and the same
        run must always give the same items. `work` is a function of a module, and spreads nothing itself.
        """
        return self._pieces.spread(step, work, items, progress)

    def shuffle(
        self, step: str, route: "Route[Item]", items: Sequence[Item], parts: int, progress: Progress
    ) -> list[Files]:
        """Sends each item's rows to the parts that `route` names, as `spread` would. `gathered` reads a part."""
        return self._pieces.shuffle(step, route, items, parts, progress)

    def gathered(self, part: Files) -> "pa.Table | None":
        from kinemap.jobs.shuffling import FILE, rows_in

        with self.stored(part).open(FILE) as path:
            return rows_in(path)

    def stored(self, files: Files) -> StoredRun:
        """A piece's files, to read as an input's are."""
        return StoredRun(replace(self._pieces.run, artifacts=files), self._objects)

    def save(self, product: Product[Value], value: Value) -> None:
        product.write(self.folder / product.file, value)

    def save_space(self, space: Space) -> None:
        """Saves a space with its indexes, which lets the query service serve this run."""
        from kinemap.index.files import write_indexes

        self.save(SPACE, space)
        write_indexes(space, self.folder)
