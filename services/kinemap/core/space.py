"""A space: vectors in named partitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from kinemap.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Partition:
    """Distinct tokens, the most frequent first where that is known, and a finite float32 row for each."""

    tokens: Sequence[str]
    vectors: Floats

    @cached_property
    def rows(self) -> dict[str, int]:
        return {token: row for row, token in enumerate(self.tokens)}

    @property
    def dimensions(self) -> int:
        return int(self.vectors.shape[1])


# Keyed by kind: `state` and `law`, `source` and `target`, `term`, or `token` when nothing more is known.
Space: TypeAlias = Mapping[str, Partition]
