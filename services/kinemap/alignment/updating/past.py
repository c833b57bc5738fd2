"""What an update builds on."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kinemap.alignment.inputs import vectors_for
from kinemap.alignment.products import SETTINGS
from kinemap.alignment.updating.first import FIRST_HISTORY, cut_some, has_ids, prepare
from kinemap.alignment.updating.reading import first_readings
from kinemap.alignment.updating.tally import TALLIES, TALLY, Tally
from kinemap.core.errors import WrongState
from kinemap.jobs.job import Job
from kinemap.merged.aligned import INPUTS, LEVELS, AlignedLogs
from kinemap.merged.partitions import is_partition
from kinemap.merged.segments.history import History
from kinemap.merged.segments.uncut import ALIGNED, Uncut, aligned_files
from kinemap.rpc.wire import unpack
from kinemap.store.links import HISTORY, LINKS
from kinemap.store.products import DICTIONARY, Product, Value
from kinemap.store.run import StoredRun
from kinemap.v1 import alignment_pb2 as pb

ALIGN_AGAIN = "put the exports in a folder for each log, and align those"


class Past:
    """The files of the run before, and over them those that this attempt has written."""

    def __init__(self, job: Job, run: StoredRun) -> None:
        run.record.require_alignment()
        self._job, self.run, self._stored, self._dropped = job, run, run, set[str]()
        self._uncut: Uncut | None = None
        self.result = unpack(run.record.result, pb.AlignResult)
        self.name = run.record.id.removeprefix("run-")  # for new files, as no other update on the way here had it
        self.logs = self.result.update.logs or first_readings(run, job.input)
        self.history = History.of(run) if run.record.has(HISTORY) else self._first_history()
        self.settings = self.load(SETTINGS)

    def has(self, artifact: str) -> bool:
        return self._stored.has(artifact) or (self._job.folder / artifact).exists()

    @contextmanager
    def open(self, artifact: str) -> Iterator[Path]:
        if (own := self._job.folder / artifact).exists():
            yield own
        else:
            with self._stored.open(artifact) as path:
                yield path

    def load(self, product: Product[Value]) -> Value:
        with self.open(product.file) as path:
            return product.read(path)

    def cut(self, numbers: Sequence[int]) -> None:
        """Gives these segments of the history their files, if they have none yet."""
        if not all(self.has(self.history.segments[number].files[0]) for number in numbers):
            self._job.progress(0.2, "reading old cases that no update has needed before")
            self._uncut = self._uncut or Uncut.read(self)
            cut_some(self._uncut, self.history, self.history.uncut(self), numbers, self._job.folder)

    def tally_with(self, change: Tally, *, afresh: bool = False) -> Tally:
        """Stores the change alone, until the changes outweigh the sum before them."""
        names = sorted(name for name in self._files() if name.startswith(TALLY))
        earlier = [] if afresh else [self.load(replace(TALLIES, name=name.removesuffix(".npz"))) for name in names]
        whole = Tally.summed([*earlier, change])
        sizes = [sum(len(own.events) for own in one.histograms) for one in (whole, *earlier, change)]
        is_summed = afresh or sum(sizes[1:]) > 2 * sizes[0]
        self.drop(names if is_summed else [])
        self._job.save(replace(TALLIES, name=TALLY + self.name), whole if is_summed else change)
        return whole

    def drop(self, artifacts: Collection[str]) -> None:
        self._dropped.update(artifacts)
        for artifact in artifacts:
            (self._job.folder / artifact).unlink(missing_ok=True)

    def hand_on(self, history: History) -> None:
        """Stores the history, and shares each file of the run before that still holds."""
        self.drop(self.history.files - history.files)
        if history is not self.history:  # the merged log has changed
            self.drop(list(filter(is_partition, self.run.record.artifacts)))
        if not history.uncut(self):
            self.drop([name for name in self._files() if name.startswith(ALIGNED)])
        history.write(self._job.folder)
        for artifact, blob in self._stored.record.artifacts.items():
            if artifact not in self._dropped and not (self._job.folder / artifact).exists():
                self._job.kept[artifact] = blob

    def _files(self) -> set[str]:
        return {*self._stored.record.artifacts, *(path.name for path in self._job.folder.iterdir())} - self._dropped

    def _first_history(self) -> History:
        """Of an alignment that was never updated."""
        job, record = self._job, self.run.record
        if self.result.method == pb.ALIGN_METHOD_PAPER:
            raise WrongState(f"{record.label} is by the paper's method, which trains on whole logs; {ALIGN_AGAIN}")
        no_ids = WrongState(f"the cases of {record.label} have no ids that a later export would repeat; {ALIGN_AGAIN}")
        if any(log.reading.gap for log in self.logs):
            raise no_ids
        states, laws = (job.input(record.inputs[field]).record for field in INPUTS)
        self._stored = job.stored({**record.artifacts, **aligned_files(states, laws, record)})
        self.drop([LINKS.file, FIRST_HISTORY.file])
        if record.has(FIRST_HISTORY):
            return History.of(self.run, FIRST_HISTORY)

        logs = AlignedLogs(self.run, job.input)
        links = logs.links  # first, as it reads the logs meanwhile
        sides = logs.states, logs.laws
        if not has_ids(*sides, links):
            raise no_ids
        job.progress(0, "listing the history, which only a first update needs")
        if not record.has(SETTINGS):
            job.save(SETTINGS, _settings_of_format_2(self.run))
        trained = {
            level: vectors_for(side.log, job.input(record.inputs[f"{level}_space"]), level)
            for level, side in zip(LEVELS, sides, strict=True)
        }
        history, self._uncut = prepare(job, self, sides, links, self.load(SETTINGS), trained)
        return history


def _settings_of_format_2(run: StoredRun) -> pb.AlignRequest:
    """It did not keep a file of answers, but only a row that the user gave has a confidence of 1."""
    request, rows = unpack(run.record.request, pb.AlignRequest), run.load(DICTIONARY)
    for row in (rows.confidence == 1).nonzero()[0] if request.HasField("known_file") else ():
        law, source, target = rows.named(row)
        request.known.add(law=law, source=source, target=target, automatic=law is None)
    request.ClearField("known_file")
    return request
