"""What runs store, and its format: an .npz of arrays, with everything else as JSON beside them. Never pickle."""

import json
import os
import struct
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Generic, TypeVar

import numpy as np

from kinemap.core.alignment import Dictionary, Machine
from kinemap.core.errors import newer_format
from kinemap.core.log import Log
from kinemap.core.source import Part, Source
from kinemap.core.space import Partition, Space
from kinemap.core.world import World

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from google.protobuf.message import Message

ARTIFACT_VERSION = 3
_ZIP_HEADER = struct.Struct("<26xHH")  # of a member; it ends with the lengths of the two fields that follow

Value = TypeVar("Value")
Record = TypeVar("Record", bound="DataclassInstance")
Reply = TypeVar("Reply", bound="Message")


@dataclass(frozen=True)
class Product(Generic[Value]):
    """One kind of stored value. `flatten` gives arrays and JSON values by name, and `rebuild` undoes it."""

    name: str
    flatten: Callable[[Value], Mapping[str, Any]]
    rebuild: Callable[[dict[str, Any]], Value]

    @property
    def file(self) -> str:
        return f"{self.name}.npz"

    def write(self, path: Path, value: Value) -> None:
        parts = self.flatten(value)
        arrays: dict[str, Any] = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
        rest = {name: part for name, part in parts.items() if name not in arrays}
        header = json.dumps({"format_version": ARTIFACT_VERSION, **rest}, default=_plain)
        if objects := [name for name, array in arrays.items() if array.dtype.hasobject]:
            raise TypeError(f"{objects[0]} holds Python objects, which NumPy would pickle")
        with path.open("wb") as file:
            np.savez(file, json=np.frombuffer(header.encode(), np.uint8), **arrays)

    def read(self, path: Path) -> Value:
        parts = _arrays(path)
        parts |= json.loads(parts.pop("json").tobytes())
        if (version := parts.pop("format_version")) > ARTIFACT_VERSION:
            raise newer_format(f"the stored {self.name}", version, ARTIFACT_VERSION)
        return self.rebuild(parts)


def flat_product(name: str, record: type[Record]) -> Product[Record]:
    """Stores a dataclass of arrays, strings and numbers. Its field names are then part of the stored format."""
    names = [field.name for field in fields(record)]
    return Product(name, lambda value: {name: getattr(value, name) for name in names}, lambda parts: record(**parts))


def message_product(name: str, kind: type[Reply]) -> Product[Reply]:
    def flatten(message: Reply) -> dict[str, Any]:
        return {"message": np.frombuffer(message.SerializeToString(deterministic=True), np.uint8)}

    return Product(name, flatten, lambda parts: kind.FromString(parts["message"].tobytes()))


def _arrays(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            return {member.filename.removesuffix(".npy"): _array(file, member) for member in archive.infolist()}
    except SystemError as error:
        # NumPy reads headers with `ast`, which before Python 3.11.8 can fail while another thread uses it.
        if "AST constructor" not in str(error):
            raise
        return _arrays(path)


def _array(file: BinaryIO, member: zipfile.ZipInfo) -> np.ndarray:
    """Straight from the file, whose SHA-256 was checked. `np.load` would copy it twice more, and compute a CRC."""
    file.seek(member.header_offset)
    file.seek(sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))), os.SEEK_CUR)
    return np.lib.format.read_array(file, allow_pickle=False)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else list(value)


def _flatten_space(space: Space) -> dict[str, Any]:
    vectors = {f"vectors_{i}": partition.vectors for i, partition in enumerate(space.values())}
    return {"kinds": list(space), "tokens": [partition.tokens for partition in space.values()], **vectors}


def _rebuild_space(parts: dict[str, Any]) -> Space:
    return {kind: Partition(parts["tokens"][i], parts[f"vectors_{i}"]) for i, kind in enumerate(parts["kinds"])}


def _rebuild_dictionary(parts: dict[str, Any]) -> Dictionary:
    """Version 0.2.0 also stored a range for each count."""
    return Dictionary(**{name: part for name, part in parts.items() if name not in ("count_low", "count_high")})


def _rebuild_source(parts: dict[str, Any]) -> Source:
    parts["parts"] = [Part(*part) for part in parts.get("parts", ())]
    return Source(**parts)


WORLD = flat_product("world", World)
LOG = flat_product("log", Log)
SAMPLE = flat_product("sample", Log)  # of a log that is in buckets, to train on
SOURCE = replace(flat_product("source", Source), rebuild=_rebuild_source)
SPACE: Product[Space] = Product("space", _flatten_space, _rebuild_space)
DICTIONARY = replace(flat_product("dictionary", Dictionary), rebuild=_rebuild_dictionary)
MACHINE = flat_product("machine", Machine)
