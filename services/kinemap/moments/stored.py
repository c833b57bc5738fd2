"""What a run stores of a space of moments. The field names of these dataclasses are part of the stored format."""

from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

from kinemap.moments.forecasting import Tuning
from kinemap.moments.space import MomentSpace
from kinemap.store.products import Product, flat_product


def _flatten(record: Any, prefix: str = "") -> dict[str, Any]:
    parts: dict[str, Any] = {}
    for field in fields(record):
        value, key = getattr(record, field.name), prefix + field.name
        parts |= _flatten(value, f"{key}.") if is_dataclass(value) else {key: value}
    return parts


def _rebuild(parts: dict[str, Any], record: Any = MomentSpace, prefix: str = "") -> Any:
    return record(
        **{
            name: _rebuild(parts, kind, f"{prefix}{name}.") if is_dataclass(kind) else parts[prefix + name]
            for name, kind in get_type_hints(record).items()
        }
    )


MOMENTS: Product[MomentSpace] = Product("moments", _flatten, _rebuild)
TUNING = flat_product("tuning", Tuning)
