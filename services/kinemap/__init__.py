"""Recover which law connects which states from two logs with no shared key."""

import importlib
from typing import TYPE_CHECKING, Any

from kinemap.core.errors import KinemapError

if TYPE_CHECKING:
    from kinemap.client.client import Client
    from kinemap.client.sources import Files, Query

__all__ = ["Client", "Files", "KinemapError", "Query"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Imports the client on first use, which keeps `kinemap --help` and the workers free of it."""
    if name == "Client":
        return importlib.import_module("kinemap.client.client").Client
    if name in ("Files", "Query"):
        return getattr(importlib.import_module("kinemap.client.sources"), name)
    raise AttributeError(f"module 'kinemap' has no attribute {name!r}")
