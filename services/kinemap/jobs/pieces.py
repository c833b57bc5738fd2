"""The pieces of a job. Each leaves files and then a list of them, which tells later attempts that it is done."""

import json
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from kinemap import __version__
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress, silent
from kinemap.jobs.job import Files, Item, Job
from kinemap.jobs.order import Order
from kinemap.store.objects import Blob, Objects
from kinemap.store.run import RunRecord

if TYPE_CHECKING:
    from kinemap.jobs.shuffling import Route

Computed: TypeAlias = Callable[[Mapping[int, str]], Iterator[tuple[str, Files]]]  # from pieces' numbers and names


def pieces_prefix(run: RunRecord) -> str:
    return f"runs/{run.id}/pieces"


class Pieces:
    def __init__(self, order: Order, objects: Objects, on_spreading: Callable[[], None] = lambda: None) -> None:
        self.run = order.run
        self.count = 0
        self._order = order
        self._objects = objects
        self._on_spreading = on_spreading
        self._lists = f"{pieces_prefix(order.run)}/done-{__version__}"  # another release may cut the work differently

    def new_job(self, progress: Progress = silent) -> Job:
        order, folder = self._order, Path(tempfile.mkdtemp(dir=self._objects.location.scratch))
        return Job(order.run.seed, progress, folder, self._objects, order.inputs, order.uploads, self)

    def store(self, job: Job, prefix: str) -> Files:
        names = sorted(path.name for path in job.folder.iterdir())
        blobs = in_parallel(lambda name: self._objects.move(f"{prefix}/{name}", job.folder / name), names)
        shutil.rmtree(job.folder)
        return job.kept | dict(zip(names, blobs, strict=True))

    def spread(
        self, step: str, work: Callable[[Item, Job], None], items: Sequence[Item], progress: Progress
    ) -> list[Files]:
        def computed(names: Mapping[int, str]) -> Iterator[tuple[str, Files]]:
            left = {name: items[number] for number, name in names.items()}
            if self._order.cluster:
                from kinemap.jobs.cluster.spreading import spread

                return spread(self._order, work, left)
            return ((name, self.compute(name, work, item)) for name, item in left.items())

        return self._completed(step, len(items), computed, progress)

    def shuffle(
        self, step: str, route: "Route[Item]", items: Sequence[Item], parts: int, progress: Progress
    ) -> list[Files]:
        def computed(names: Mapping[int, str]) -> Iterator[tuple[str, Files]]:
            if self._order.cluster:
                from kinemap.jobs.cluster.shuffle import shuffle

                return shuffle(self._order, route, items, names)
            from kinemap.jobs.shuffling import in_turn, save_batches

            gathered = in_turn(route, items, names, self.new_job())
            return ((name, self.compute(name, save_batches, batches)) for name, batches in gathered)

        return self._completed(step, parts, computed, progress)

    def compute(self, name: str, work: Callable[[Item, Job], None], item: Item, progress: Progress = silent) -> Files:
        work(item, job := self.new_job(progress))
        # A piece may be computed twice at once, and neither may overwrite what the other has listed.
        files = self.store(job, f"{pieces_prefix(self.run)}/{name}-{secrets.token_hex(4)}")
        with tempfile.NamedTemporaryFile("w", dir=self._objects.location.scratch) as listing:
            json.dump({file: asdict(blob) for file, blob in files.items()}, listing)
            listing.flush()
            self._objects.put(f"{self._lists}/{name}", Path(listing.name))
        return files

    def _completed(self, step: str, count: int, computed: Computed, progress: Progress) -> list[Files]:
        self._on_spreading()
        self.count += count
        names = [f"{step.replace(' ', '-')}-{number}" for number in range(count)]
        done = self._done(names)
        progress(len(done) / max(count, 1), step)
        if left := {number: name for number, name in enumerate(names) if name not in done}:
            for name, files in computed(left):
                done[name] = files
                progress(len(done) / count, step)
        return [done[name] for name in names]

    def _done(self, names: Sequence[str]) -> dict[str, Files]:
        listed, done = self._objects.list(self._lists), dict[str, Files]()
        with tempfile.NamedTemporaryFile(dir=self._objects.location.scratch) as listing:
            for name in (name for name in names if f"{self._lists}/{name}" in listed):
                self._objects.download(f"{self._lists}/{name}", path := Path(listing.name))
                with suppress(ValueError):  # cut short by a power cut
                    done[name] = {file: Blob(**blob) for file, blob in json.loads(path.read_bytes()).items()}
        return done
