"""Reading a log's source again.

Any caller can store an origin on a server. Following another's would upload the files that they name, or run their SQL
with this user's password on a host of their choice. So an origin is signed with a key that never leaves the home.
"""

import hmac
import json
from contextlib import suppress
from pathlib import Path

from kinemap.client.sources import Files, Query
from kinemap.core import home as homes
from kinemap.core.errors import InvalidInput, WrongState
from kinemap.formats.text import listed
from kinemap.v1.world_pb2 import ImportLogRequest, LogOrigin


def signed(origin: LogOrigin, home: Path) -> LogOrigin:
    copy = LogOrigin()
    copy.CopyFrom(origin)
    if origin.paths or origin.url:
        with suppress(InvalidInput, OSError):  # a server's client needs no home, and then cannot read a source again
            copy.signature = _signature(origin, home)
    return copy


def source_of(request: ImportLogRequest, home: Path) -> Files | Query:
    origin, fix = request.origin, "give the new exports"
    if not request.HasField("origin"):
        raise WrongState(f"there is no record of where {request.file.name} came from; {fix}")
    if not (origin.paths or origin.url):
        raise WrongState(f"{origin.name} cannot be read again; {fix}")
    if not hmac.compare_digest(origin.signature.encode(), _signature(origin, home).encode()):
        place = listed([origin.url] if origin.url else list(origin.paths), 200)
        raise WrongState(f"{place} was recorded by another user or home, so it is not read unasked; {fix}")
    return Query(origin.url, origin.query) if origin.url else Files(list(origin.paths))


def _signature(origin: LogOrigin, home: Path) -> str:
    fields = json.dumps([origin.name, list(origin.paths), origin.url, origin.query])
    return hmac.new(homes.secret(home, homes.SOURCES_KEY).encode(), fields.encode(), "sha256").hexdigest()
