"""Results in the forms that other tools take: graph files, pandas and gensim."""

from typing import TYPE_CHECKING

from kinemap.client.destinations import Destination, delivering
from kinemap.client.embedding import EmbeddingCalls
from kinemap.client.mapping import MapCalls, dictionary_fields
from kinemap.client.runs import RunLike
from kinemap.client.typed import frame_of, imported_pandas
from kinemap.core.errors import WrongState, unknown

if TYPE_CHECKING:
    from gensim.models import KeyedVectors
    from pandas import DataFrame

    from kinemap.core.alignment import Dictionary, Machine
    from kinemap.core.arrays import Floats
    from kinemap.core.space import Space


class InteropCalls(MapCalls, EmbeddingCalls):
    def machine(self, run: RunLike) -> "tuple[Dictionary, Machine]":
        """An alignment as arrays: its dictionary, and the fitted process that numbers states and laws alike."""
        from kinemap.core.alignment import ALIGNMENTS
        from kinemap.store.products import DICTIONARY, MACHINE

        found = self.get_run(run)
        if found.kind not in ALIGNMENTS:
            raise WrongState(f"{found.name or found.id} is a run of kind {found.kind}; name an alignment")
        return self._load(found, DICTIONARY), self._load(found, MACHINE)

    def export_machine(self, run: RunLike, path: Destination) -> None:
        """Saves an alignment's states and laws as `.dot` or `.graphml`, with counts and confidence, or its edges."""
        from kinemap.formats.graphs.machine import write_machine

        with delivering(path, "dot") as file:
            write_machine(file, *self.machine(run))

    def dictionary_frame(self, run: RunLike) -> "DataFrame":
        """An alignment's dictionary or a map's matches, with the columns of `export_dictionary`."""
        columns, rows = self._dictionary_table(found := self.get_run(run))
        return frame_of(rows, columns, dictionary_fields(found))

    def vectors_frame(self, run: RunLike, *, kind: str = "") -> "DataFrame":
        """Any run's vectors, or those of one kind, indexed by kind and token. Columns are `d0`, `d1` and so on."""
        pandas = imported_pandas()
        space, vectors = self._stacked(run, kind)
        keys = [(name, token) for name, partition in space.items() for token in partition.tokens]
        index = pandas.MultiIndex.from_tuples(keys, names=["kind", "token"])
        frame: DataFrame = pandas.DataFrame(vectors, index).add_prefix("d")
        return frame

    def log_frame(self, run: RunLike) -> "DataFrame":
        """A log's events in order: `case`, `event`, and `time` in UTC if it has times."""
        from kinemap.core.log import case_ids

        pandas, log = imported_pandas(), self.log(run)
        events = pandas.Categorical.from_codes(log.tokens, log.vocabulary)
        frame: DataFrame = pandas.DataFrame({"case": pandas.Index(case_ids(log)).repeat(log.lengths), "event": events})
        if log.times is not None:
            frame["time"] = pandas.to_datetime((log.times * 1e6).round(), unit="us", utc=True)
        return frame

    def keyed_vectors(self, run: RunLike, *, kind: str = "") -> "KeyedVectors":
        """Any run's vectors, or those of one kind. Every key is `kind:token` if two kinds share a spelling."""
        from gensim.models import KeyedVectors

        from kinemap.formats.vectors.write import unique_keys

        space, vectors = self._stacked(run, kind)
        keyed = KeyedVectors(vectors.shape[1])
        keyed.add_vectors(unique_keys(space), vectors)
        return keyed

    def _stacked(self, run: RunLike, kind: str) -> "tuple[Space, Floats]":
        import numpy as np

        space = self.space(run)
        if kind and kind not in space:
            raise unknown("kind", kind, space)
        space = {kind: space[kind]} if kind else space
        return space, np.concatenate([partition.vectors for partition in space.values()])
