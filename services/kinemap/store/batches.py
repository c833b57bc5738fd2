"""What the stages of a reproduction hand each other: many small worlds in one file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinemap.core.groups import offsets_of
from kinemap.core.log import Log
from kinemap.core.space import Space
from kinemap.core.world import WalkedWorld
from kinemap.store.products import DICTIONARY, SPACE, Product, Value


def _prefixed(prefix: str, parts: Any) -> dict[str, Any]:
    return {f"{prefix}.{name}": part for name, part in parts.items()}


def _grouped(parts: dict[str, Any]) -> dict[str, dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {}
    for key, part in parts.items():
        prefix, _, name = key.partition(".")
        groups.setdefault(prefix, {})[name] = part
    return groups


def _flatten_log(log: Log) -> dict[str, Any]:
    """In the narrowest integers, which makes a thousand small worlds a quarter of the size."""
    tokens, lengths = (values.astype(np.min_scalar_type(values.max())) for values in (log.tokens, log.lengths))
    return {"tokens": tokens, "lengths": lengths, "vocabulary": log.vocabulary}


def _rebuild_log(parts: dict[str, Any]) -> Log:
    offsets = offsets_of(parts["lengths"])
    return Log(parts["tokens"].astype(np.int32), offsets, parts["vocabulary"])


def _flatten_world(world: WalkedWorld) -> dict[str, Any]:
    logs = _prefixed("states", _flatten_log(world.states)) | _prefixed("laws", _flatten_log(world.laws))
    return logs | _prefixed("truth", DICTIONARY.flatten(world.truth))


def _rebuild_world(parts: dict[str, Any]) -> WalkedWorld:
    groups = _grouped(parts)
    return WalkedWorld(
        _rebuild_log(groups["states"]), _rebuild_log(groups["laws"]), DICTIONARY.rebuild(groups["truth"])
    )


def _batch(name: str, one: Product[Value]) -> Product[Sequence[Value]]:
    def flatten(values: Sequence[Value]) -> dict[str, Any]:
        return {
            key: part for i, value in enumerate(values) for key, part in _prefixed(str(i), one.flatten(value)).items()
        }

    def rebuild(parts: dict[str, Any]) -> Sequence[Value]:
        groups = _grouped(parts)
        return [one.rebuild(groups[str(i)]) for i in range(len(groups))]

    return Product(name, flatten, rebuild)


BATCH_LOGS = _batch("batch_logs", Product("world", _flatten_world, _rebuild_world))
BATCH_SPACES: Product[Sequence[Space]] = _batch("batch_spaces", SPACE)
