"""What alignment runs store besides a space, a dictionary and a machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.spaces.maps import VectorMap
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.jobs.job import Job
from kinemap.store.links import LINK_MODELS
from kinemap.store.products import LOG, SPACE, Product, flat_product
from kinemap.store.run import StoredRun
from kinemap.v1.alignment_pb2 import AlignRequest

if TYPE_CHECKING:
    from kinemap.alignment.linking.model import Trained

MAP_PARTS = "centre", "matrix", "offset"


@dataclass(frozen=True, eq=False)
class MatchTable:
    """A map's dictionary, by column, the most confident row first."""

    source: Sequence[str]
    target: Sequence[str]
    confidence: Floats
    moved: Floats  # the distance to the counterpart; NaN where a token has no vector
    counterpart: Sequence[str] = ()  # empty in maps from before 0.3.0


@dataclass(frozen=True, eq=False)
class FindingTable:
    """The worst cases of a checked log, by column."""

    sequence: Ints
    case: Sequence[str | None]
    impossible: Bools
    probability: Floats
    position: Ints
    token: Sequence[str | None]
    reason: Sequence[str]
    expected: Sequence[Sequence[str]]


def _flatten_maps(maps: Mapping[str, VectorMap]) -> dict[str, Any]:
    """Users download this file, so its arrays have names to be read: `law_matrix`, `source_centre`."""
    return {"maps": list(maps)} | {f"{name}_{part}": getattr(maps[name], part) for name in maps for part in MAP_PARTS}


def _rebuild_maps(parts: dict[str, Any]) -> Mapping[str, VectorMap]:
    return {name: VectorMap(*(parts[f"{name}_{part}"] for part in MAP_PARTS)) for name in parts["maps"]}


def _flatten_settings(request: AlignRequest) -> dict[str, Any]:
    """Without the ids of runs and requests, so that the same work gives the same bytes."""
    kept = AlignRequest.FromString(request.SerializeToString())
    for field in "options", "states", "laws", "state_space", "law_space":
        kept.ClearField(field)
    return {"request": np.frombuffer(kept.SerializeToString(), np.uint8)}


MAPS: Product[Mapping[str, VectorMap]] = Product("maps", _flatten_maps, _rebuild_maps)
MATCHES = flat_product("matches", MatchTable)
PRECEDENTS = {level: flat_product(f"{level}_precedent", Precedent) for level in ("state", "law")}
# What an update or a further review needs: the request with every answer so far, and the vectors before their map.
SETTINGS = Product("settings", _flatten_settings, lambda parts: AlignRequest.FromString(parts["request"].tobytes()))
TRAINED_VECTORS = replace(SPACE, name="trained_vectors")
CLOCKS: Product[dict[str, Any]] = Product("clocks", dict, dict)  # the models', which alone change in most updates
FINDINGS = flat_product("findings", FindingTable)
# For each world of a batch: the figures of each method and control, by name.
BATCH_SCORES: Product[Sequence[Mapping[str, Mapping[str, float]]]] = Product(
    "scores", lambda worlds: {"worlds": worlds}, lambda parts: parts["worlds"]
)


def load_models(run: StoredRun) -> Sequence["Trained | None"]:
    """As in `linking.model.Learned`. Format 2 stored none."""
    from kinemap.alignment.linking import stored

    models = stored.rebuilt(run.load(LINK_MODELS)) if run.record.has(LINK_MODELS) else []
    if not run.record.has(CLOCKS):
        return models
    return [one and one.with_clock(own) for one, own in zip(models, stored.rebuilt(run.load(CLOCKS)), strict=True)]


def load_precedent(job: Job, alignment: StoredRun, level: str) -> Precedent:
    """Only an alignment that has a history stores it, as its logs may be too large to load."""
    if alignment.record.has(PRECEDENTS[level]):
        return alignment.load(PRECEDENTS[level])
    return Precedent.of(job.input(alignment.record.inputs[f"{level}s"]).load(LOG))
