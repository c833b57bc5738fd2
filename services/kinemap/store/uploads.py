"""Files that wait for a run to read them."""

import hashlib
import re
import secrets
from collections.abc import Iterable

import sqlalchemy as sa

from kinemap.core import limits
from kinemap.core.errors import NotFound
from kinemap.store.objects import Blob, scratch
from kinemap.store.store import Store
from kinemap.store.tables import uploads

KEY = re.compile(r"uploads/upload-[0-9a-f]{16}(#\d+)?")  # obstore adds the number while it writes


def upload_key(upload_id: str) -> str:
    return f"uploads/{upload_id}"


def receive(store: Store, chunks: Iterable[bytes], request_id: str = "") -> str:
    """Stores the bytes and returns their id. Nothing is kept of a stream that breaks off, is too long or repeats."""
    digits = hashlib.sha256(request_id.encode()).hexdigest()[:16] if request_id else secrets.token_hex(8)
    upload_id = f"upload-{digits}"
    with scratch(store.settings) as folder:
        with (folder / "upload").open("wb") as file:
            for chunk in chunks:
                limits.at_most("the upload's size in bytes", file.tell() + len(chunk), limits.UPLOAD_BYTES)
                file.write(chunk)
        with store.database.connect() as connection:  # so an outage of the database leaves no file either
            if _is_known(connection, upload_id):
                return upload_id
        # It is deleted once it has been read. If a power cut comes first, its checksum fails the run.
        blob = store.objects.move(upload_key(upload_id), folder / "upload", flush=False)
    with store.database.exclusive() as connection:
        if not _is_known(connection, upload_id):
            row = {"id": upload_id, "size": blob.size, "sha256": blob.sha256, "created": store.database.now}
            connection.execute(sa.insert(uploads).values(row))
    return upload_id


def claim(connection: sa.Connection, upload_id: str, run_id: str) -> None:
    free = sa.update(uploads).where(uploads.c.id == upload_id, uploads.c.run_id.is_(None))
    if not upload_id.isprintable() or not connection.execute(free.values(run_id=run_id)).rowcount:
        raise NotFound(f"upload_id {upload_id!r} is unknown, or another run has used it; upload the file again")


def size_of(connection: sa.Connection, upload_id: str) -> int:
    """0 for one that is unknown."""
    known = sa.select(uploads.c.size).where(uploads.c.id == upload_id)
    return (upload_id.isprintable() and connection.scalar(known)) or 0


def of_run(connection: sa.Connection, run_id: str) -> dict[str, Blob]:
    rows = connection.execute(sa.select(uploads).where(uploads.c.run_id == run_id))
    return {row.id: Blob(upload_key(row.id), row.size, row.sha256) for row in rows}


def release(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[str]:
    """Forgets uploads under `Database.exclusive`, and returns the keys to delete once that has committed."""
    forgotten = connection.scalars(sa.select(uploads.c.id).where(condition)).all()
    connection.execute(sa.delete(uploads).where(condition))
    return [upload_key(upload_id) for upload_id in forgotten]


def _is_known(connection: sa.Connection, upload_id: str) -> bool:
    return bool(connection.scalar(sa.select(uploads.c.id).where(uploads.c.id == upload_id)))
