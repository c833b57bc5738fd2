"""The stored form of the models: each field under its path, such as `0.model.timing.lags.tick`."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from kinemap.alignment.linking.clock import Clock
from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.times import Lags
from kinemap.alignment.linking.model import LinkModel, Timing, Trained
from kinemap.alignment.linking.relation import Relation

RECORDS = {record.__name__: record for record in (Trained, LinkModel, Relation, Timing, Clock, Lags, Match)}


def flattened(models: Sequence[Trained | Clock | None]) -> dict[str, Any]:
    """The entry `models` has their structure, with the path of each array in its place."""
    arrays: dict[str, Any] = {}

    def outline(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if is_dataclass(value):
            parts = {field.name: outline(getattr(value, field.name), f"{path}.{field.name}") for field in fields(value)}
            return {"record": type(value).__name__, "fields": parts}
        return (
            [outline(one, f"{path}.{at}") for at, one in enumerate(value)] if isinstance(value, list | tuple) else value
        )

    return {"models": [outline(model, str(number)) for number, model in enumerate(models)], **arrays}


def rebuilt(parts: dict[str, Any]) -> Sequence[Any]:
    def value(outline: Any) -> Any:
        if not isinstance(outline, dict):
            return list(map(value, outline)) if isinstance(outline, list) else outline
        if "array" in outline:
            return parts[outline["array"]]
        return RECORDS[outline["record"]](**{name: value(field) for name, field in outline["fields"].items()})

    return list(map(value, parts["models"]))
