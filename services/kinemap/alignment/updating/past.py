"""What an update builds on. An alignment that was never updated is first cut into segments."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.inputs import hints_in, vectors_for
from kinemap.alignment.products import PRECEDENTS, SETTINGS, TRAINED_VECTORS
from kinemap.alignment.replies.links import link_fields, totals_of
from kinemap.alignment.updating import tally
from kinemap.alignment.updating.reading import first_readings
from kinemap.alignment.updating.tally import Tally
from kinemap.core.errors import WrongState
from kinemap.core.links import Links
from kinemap.core.log import Log
from kinemap.core.parallel import together
from kinemap.jobs.job import Job
from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.partitions import is_partition
from kinemap.merged.segments.flattening import Flattened, no_links
from kinemap.merged.segments.history import History
from kinemap.merged.segments.layout import Layout
from kinemap.rpc.wire import unpack
from kinemap.store.links import HISTORY
from kinemap.store.products import DICTIONARY, Product, Value
from kinemap.store.run import StoredRun
from kinemap.v1 import alignment_pb2 as pb

TALLY = "tally-"
TALLIES = Product(TALLY, tally.flattened, tally.rebuilt)
ALIGN_AGAIN = "put the exports in a folder for each log, and align those"


class Past:
    """The files of the run before, and over them those that this attempt has written."""

    def __init__(self, job: Job, run: StoredRun) -> None:
        run.record.require_alignment()
        self._job, self.run, self._dropped = job, run, set[str]()
        self.result = unpack(run.record.result, pb.AlignResult)
        self.name = run.record.id.removeprefix("run-")  # for new files, as no other update on the way here had it
        self.logs = self.result.update.logs or first_readings(run, job.input)
        self.history = History.of(run) if run.record.has(HISTORY) else self._cut(AlignedLogs(run, job.input))
        self.settings = self.load(SETTINGS)

    @contextmanager
    def open(self, artifact: str) -> Iterator[Path]:
        if (own := self._job.folder / artifact).exists():
            yield own
        else:
            with self.run.open(artifact) as path:
                yield path

    def load(self, product: Product[Value]) -> Value:
        with self.open(product.file) as path:
            return product.read(path)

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
        history.write(self._job.folder)
        for artifact, blob in self.run.record.artifacts.items():
            if artifact not in self._dropped and not (self._job.folder / artifact).exists():
                self._job.kept[artifact] = blob

    def _files(self) -> set[str]:
        return {*self.run.record.artifacts, *(path.name for path in self._job.folder.iterdir())} - self._dropped

    def _cut(self, logs: AlignedLogs) -> History:
        job, record = self._job, self.run.record
        if self.result.method == pb.ALIGN_METHOD_PAPER:
            raise WrongState(f"{record.label} is by the paper's method, which trains on whole logs; {ALIGN_AGAIN}")
        links = logs.links or no_links(logs.states, logs.laws)  # first, as it reads the logs meanwhile
        states, laws = logs.states, logs.laws
        are_unnamed = (
            log.has_cases and not (part.has_ids or part.case_guesses)
            for log, part in zip(links.logs, laws.parts, strict=True)
        )
        if states.log.cases is None or any(are_unnamed) or any(log.reading.gap for log in self.logs):
            raise WrongState(f"the cases of {record.label} have no ids that a later export would repeat; {ALIGN_AGAIN}")
        job.progress(0, "cutting the history into segments, which only a first update needs")
        if not record.has(SETTINGS):
            job.save(SETTINGS, _settings_of_format_2(self.run))
        spaces = {"state": (states, "state_space"), "law": (laws, "law_space")}
        trained = {
            kind: vectors_for(side.log, job.input(record.inputs[at]), kind) for kind, (side, at) in spaces.items()
        }
        job.save(TRAINED_VECTORS, trained)
        self.drop(["links.npz"])

        def counts() -> None:
            for kind, (side, _) in spaces.items():
                job.save(PRECEDENTS[kind], Precedent.of(side.log))
            if logs.links:
                first = tally_of(states.log, laws.log, links, self.load(SETTINGS))
                job.save(replace(TALLIES, name=f"{TALLY}first"), first)

        def segments() -> History:
            cells = [logs.cells(number, side.source.columns) for number, side in enumerate((states, laws))]
            empty = History.empty(Layout.of(states, laws, links))
            return empty.adding(Flattened(states, laws, links, cells), job.folder, "first")

        return together(segments, counts)[0]


def tally_of(states: Log, laws: Log, links: Links, settings: pb.AlignRequest) -> Tally:
    return Tally.of(states, laws, links, hints_in(settings), totals_of(link_fields(states, laws, links)))


def _settings_of_format_2(run: StoredRun) -> pb.AlignRequest:
    """It did not keep a file of answers, but only a row that the user gave has a confidence of 1."""
    request, rows = unpack(run.record.request, pb.AlignRequest), run.load(DICTIONARY)
    for row in (rows.confidence == 1).nonzero()[0] if request.HasField("known_file") else ():
        law, source, target = rows.named(row)
        request.known.add(law=law, source=source, target=target, automatic=law is None)
    request.ClearField("known_file")
    return request
