"""Recover which law connects which states from two logs with no shared key."""

import importlib
from typing import TYPE_CHECKING, Any

from kinemap.core.errors import KinemapError

if TYPE_CHECKING:
    from kinemap.client.client import Client
    from kinemap.client.destinations import Stdout, Table
    from kinemap.client.sources import Files, Query

__all__ = ["Client", "Files", "KinemapError", "Query", "Stdout", "Table"]
_CLIENT_MODULES = {
    "Client": "client",
    "Files": "sources",
    "Query": "sources",
    "Stdout": "destinations",
    "Table": "destinations",
}
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """Imports the client on first use, which keeps `kinemap --help` and the workers free of it."""
    if name in _CLIENT_MODULES:
        return getattr(importlib.import_module(f"kinemap.client.{_CLIENT_MODULES[name]}"), name)
    raise AttributeError(f"module 'kinemap' has no attribute {name!r}")
