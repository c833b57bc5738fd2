"""Files that wait for a run to read them."""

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


def receive(store: Store, chunks: Iterable[bytes]) -> str:
    """Stores the bytes and returns their id. Nothing is kept of a stream that breaks off or is too long."""
    upload_id = f"upload-{secrets.token_hex(8)}"
    with scratch(store.settings) as folder:
        with (folder / "upload").open("wb") as file:
            for chunk in chunks:
                limits.at_most("the upload's size in bytes", file.tell() + len(chunk), limits.FILE_BYTES)
                file.write(chunk)
        # It is deleted once it has been read. If a power cut comes first, its checksum fails the run.
        blob = store.objects.move(upload_key(upload_id), folder / "upload", flush=False)
    with store.database.connect() as connection:
        row = {"id": upload_id, "size": blob.size, "sha256": blob.sha256, "created": store.database.now}
        connection.execute(sa.insert(uploads).values(row))
    return upload_id


def claim(connection: sa.Connection, upload_id: str, run_id: str) -> None:
    free = sa.update(uploads).where(uploads.c.id == upload_id, uploads.c.run_id.is_(None))
    if not upload_id.isprintable() or not connection.execute(free.values(run_id=run_id)).rowcount:
        raise NotFound(f"upload_id {upload_id!r} is unknown, or another run has used it; upload the file again")


def of_run(connection: sa.Connection, run_id: str) -> dict[str, Blob]:
    rows = connection.execute(sa.select(uploads).where(uploads.c.run_id == run_id))
    return {row.id: Blob(upload_key(row.id), row.size, row.sha256) for row in rows}


def release(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[str]:
    """Forgets uploads, and returns the keys to delete once the transaction has committed."""
    forgotten = connection.scalars(sa.delete(uploads).where(condition).returning(uploads.c.id))
    return [upload_key(upload_id) for upload_id in forgotten]
