"""Indexes as a run's artifacts. Only large partitions have one, and it is a cache that can always be built again."""

from pathlib import Path

from kinemap.core.arrays import Floats
from kinemap.core.space import Space

# Below either size a scan costs about as much as the gRPC call around it, which leaves an index little to save.
FLAT_CELLS = 1 << 22
FLAT_TOKENS = 10_000


def needs_index(vectors: Floats) -> bool:
    return vectors.size > FLAT_CELLS and len(vectors) > FLAT_TOKENS


def index_file(position: int) -> str:
    """Named by the partition's position, since kinds may be users' text."""
    return f"index-{position}.faiss"


def write_indexes(space: Space, folder: Path) -> None:
    for position, partition in enumerate(space.values()):
        if needs_index(partition.vectors):
            from kinemap.index import clusters  # FAISS is slow to import, and most spaces are small

            clusters.save(clusters.build(partition.vectors), folder / index_file(position))
