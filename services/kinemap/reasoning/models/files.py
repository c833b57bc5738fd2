"""Vector models as plain values, for storage and as JSON that people can read and write."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.limits import at_most
from kinemap.formats.text import check_names
from kinemap.reasoning import limits
from kinemap.reasoning.models.model import Affine, Listed, Meaning, Patch, Translation, VectorModel

LARGEST = 1e12  # of a coordinate, so that squares of products stay finite


def describe(model: VectorModel) -> dict[str, Any]:
    """Nested dictionaries of arrays, strings and numbers."""
    predicates = {name: _describe(meaning) for name, meaning in model.predicates.items()}
    return {"terms": model.terms, "points": model.points, "patch_axes": model.patch_axes, "predicates": predicates}


def _describe(meaning: Meaning) -> dict[str, Any]:
    if isinstance(meaning, Affine):
        return {"mode": "affine", **vars(meaning), "patch": meaning.patch and vars(meaning.patch)}
    return {"mode": "listed", **vars(meaning)}  # a translation has a mode of its own


def json_lines(models: Sequence[VectorModel]) -> Iterator[bytes]:
    """One model a line, in pieces."""
    encoder = json.JSONEncoder(default=np.ndarray.tolist, allow_nan=False)
    for model in models:
        yield encoder.encode(describe(model)).encode()
        yield b"\n"


def read_models(text: str, name: str) -> list[VectorModel]:
    """One JSON object, or several one after another."""
    models: list[VectorModel] = []
    decoder, rest = json.JSONDecoder(), text.lstrip()
    while rest or not models:
        at_most(f"the number of models in {name}", len(models) + 1, limits.MEMBERS)
        try:
            description, end = decoder.raw_decode(rest)
            models.append(model_of(description))
        except KeyError as error:
            raise InvalidInput(f"{name}, model {len(models) + 1}: the key {error} is missing; add it") from None
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise InvalidInput(f"{name}, model {len(models) + 1} is not a vector model in JSON: {error}") from None
        check_names([*models[-1].terms, *models[-1].predicates], name)
        rest = rest[end:].lstrip()
    return models


def model_of(description: Mapping[str, Any]) -> VectorModel:
    """Undoes `describe`. Raises ValueError, KeyError or TypeError for anything else."""
    terms, points = description["terms"], _numbers(description, "points", (None, None))
    if not (isinstance(terms, list) and all(isinstance(term, str) for term in terms) and len(set(terms)) == len(terms)):
        raise ValueError("terms must be a list of distinct strings")
    if len(points) < max(len(terms), 1):
        raise ValueError("points must have a row for each term")
    meanings = {}
    for name, meaning in description["predicates"].items():
        try:
            meanings[name] = _meaning(meaning, *points.shape)
        except ValueError as error:
            raise ValueError(f"in predicate {name!r}, {error}") from None
    return VectorModel(terms, points, meanings, int(description.get("patch_axes", 0)))


def _meaning(fields: Mapping[str, Any], elements: int, axes: int) -> Meaning:
    mode, arity = fields["mode"], fields.get("arity", 2)
    if not isinstance(arity, int) or arity not in (range(limits.ARITY + 1) if mode == "listed" else (1, 2)):
        raise ValueError(f"arity must be 1 or 2, or up to {limits.ARITY} in mode listed")
    if mode == "listed":
        if elements**arity >= 1 << 62:
            raise ValueError("there are too many possible tuples to number")
        empty = not len(fields["tuples"])
        return Listed(
            arity, np.zeros((0, arity), np.int64) if empty else _indices(fields, "tuples", (None, arity), elements)
        )
    vector, delta = _numbers(fields, "vector", (None,)), float(fields.get("delta", 0))
    if not 0 <= delta <= LARGEST:
        raise ValueError("delta must be a number, 0 or more")
    if mode in ("distance", "direction"):
        if mode == "direction" and not np.linalg.norm(vector):
            raise ValueError("a direction cannot be zero")
        return Translation(
            arity, mode, _indices({"axes": range(axes), **fields}, "axes", vector.shape, axes), vector, delta
        )
    if mode != "affine":
        raise ValueError("mode must be affine, distance, direction or listed")
    head = _numbers(fields, "head", (None, None, None))
    if head.shape[1] != head.shape[2] or not 0 < len(vector) == len(head) * head.shape[1] <= min(
        axes, limits.DIMENSIONS
    ):
        raise ValueError(f"head must be square blocks that cover the vector's axes, at most {limits.DIMENSIONS}")
    patch = _patch(fields["patch"], axes) if fields.get("patch") else None
    return Affine(arity, head, _numbers(fields, "tail", head.shape), vector, delta, patch)


def _patch(fields: Mapping[str, Any], axes: int) -> Patch:
    own, vector = _indices(fields, "axes", (None,), axes), _numbers(fields, "vector", (None,))
    shape = len(vector), len(own)
    return Patch(own, _numbers(fields, "head", shape), _numbers(fields, "tail", shape), vector)


def _numbers(fields: Mapping[str, Any], key: str, shape: Sequence[int | None]) -> Floats:
    values = fields[key] if isinstance(fields[key], np.ndarray) else np.array(fields[key], np.float64)
    if values.ndim != len(shape) or any(
        size not in (None, found) for size, found in zip(shape, values.shape, strict=True)
    ):
        raise ValueError(
            f"{key} must have the shape {' x '.join(str('n' if size is None else size) for size in shape)}"
        )
    if not (np.abs(values) <= LARGEST).all():
        raise ValueError(f"{key} must hold numbers no larger than {LARGEST:g}")
    return np.asarray(values)


def _indices(fields: Mapping[str, Any], key: str, shape: Sequence[int | None], count: int) -> Ints:
    values = _numbers(fields, key, shape)
    if not ((values >= 0) & (values < count) & (values % 1 == 0)).all():
        raise ValueError(f"{key} must hold whole numbers from 0 to {count - 1}")
    return values.astype(np.int64)
