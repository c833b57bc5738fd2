"""From a stored run to all that its queries need, so that a warm query touches no storage."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kinemap.core.alignment import Verdict
from kinemap.core.arrays import Floats
from kinemap.core.errors import Corrupt, WrongState
from kinemap.index.files import index_file, needs_index
from kinemap.query.links import Rows
from kinemap.query.searchable import Searchable
from kinemap.rpc.wire import verdict_message
from kinemap.store.products import DICTIONARY, SPACE
from kinemap.store.run import StoredRun
from kinemap.v1.query_pb2 import Provenance

if TYPE_CHECKING:
    from kinemap.index.search import Index

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Served:
    searchable: Searchable
    rows: Rows | None
    provenance: Provenance


def load(run: StoredRun) -> Served:
    space = run.load(SPACE)
    indexes = {kind: _index(run, position, space[kind].vectors) for position, kind in enumerate(space)}
    rows = Rows(run.load(DICTIONARY)) if run.record.has(DICTIONARY) else None
    provenance = Provenance(run=run.record.id, verdict=verdict_message(_brief(run.record.verdict)))
    return Served(Searchable(space, indexes), rows, provenance)


def _index(run: StoredRun, position: int, vectors: Floats) -> "Index":
    # Every command imports this module, but only queries should wait for FAISS.
    from kinemap.index import clusters
    from kinemap.index.search import Index

    if not needs_index(vectors):
        return Index(vectors)
    try:
        with run.open(index_file(position)) as path:
            return Index(vectors, clusters.mapped(path, vectors))
    except (Corrupt, WrongState) as error:
        logger.warning("rebuilding a search index in memory", extra={"run": run.record.id, "cause": str(error)})
        return Index(vectors, clusters.build(vectors))


def _brief(verdict: Verdict | None) -> Verdict | None:
    """Every reply carries this, so it holds only what a caller must not miss."""
    if verdict is None:
        return None
    return Verdict("reliable", "") if verdict.level == "reliable" else replace(verdict, evidence=(), warnings=())
