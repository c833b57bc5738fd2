"""Commands for whoever looks after a store. `migrate`, `backup` and `restore` reach it directly, not by gRPC."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemap.cli.commands import Json, app, examples
from kinemap.cli.output import report
from kinemap.cli.session import connect
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted

if TYPE_CHECKING:
    from kinemap.store.store import Store

BackupFile = Annotated[Path, typer.Argument(metavar="FILE", help="A .zip file.")]


@app.command(epilog=examples("migrate"))
def migrate(as_json: Json = False) -> None:
    """Create or upgrade the database's tables. SQLite needs no such step."""
    from kinemap.store.database import FORMAT_VERSION

    with closing(_open_store(migrate=True)) as store:
        store.objects.check()
    report({"format_version": FORMAT_VERSION}, f"The database is at format version {FORMAT_VERSION}.", as_json=as_json)


@app.command(epilog=examples("backup kinemap.zip"))
def backup(file: BackupFile, as_json: Json = False) -> None:
    """Write every run and its files to one archive."""
    from kinemap.store.backup import back_up

    with closing(_open_store()) as store:
        count = back_up(store, file)
    report({"runs": count}, f"Wrote {counted(count, 'run')} to {file}.", as_json=as_json)


@app.command(epilog=examples("restore kinemap.zip"))
def restore(file: BackupFile, as_json: Json = False) -> None:
    """Fill an empty home or database from a backup."""
    from kinemap.store import backup

    with closing(_open_store(migrate=True, restoring=True)) as store:
        count = backup.restore(store, file)
    report({"runs": count}, f"Restored {counted(count, 'run')}.", as_json=as_json)


@app.command(epilog=examples("gc --dry-run", "gc"))
def gc(
    grace: Annotated[int | None, typer.Option(min=0, help="Seconds to keep an unused upload. Default: 3,600.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and remove nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Remove the files that no run needs."""
    with connect() as client:
        count = client.collect_garbage(grace_seconds=grace, dry_run=dry_run)
    verb = "Found" if dry_run else "Removed"
    report({"files": count}, f"{verb} {counted(count, 'file')} that no run needs.", as_json=as_json)


@app.command(epilog=examples("health"))
def health(as_json: Json = False) -> None:
    """Exit with 0 if the server in KINEMAP_SERVER is serving."""
    from kinemap.client.health import check_health
    from kinemap.core.settings import Settings

    check_health(Settings.load())
    report({"status": "serving"}, "serving", as_json=as_json)


def _open_store(*, migrate: bool = False, restoring: bool = False) -> "Store":
    from kinemap.core.settings import Settings
    from kinemap.store.store import Store

    settings = Settings.load()
    if settings.server:
        raise InvalidInput("this command works on the store itself; unset KINEMAP_SERVER and use the server's settings")
    return Store(settings, migrate=migrate, restoring=restoring)
