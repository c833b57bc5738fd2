"""The command groups, and the options that many commands share. Importing this must stay cheap, for `--help`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from kinemap import __version__


def group(description: str) -> typer.Typer:
    """Plain help, because rich's would double the time of `--help`."""
    settings: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings=settings,
    )


def examples(*commands: str) -> str:
    """An epilog that keeps its lines."""
    return "\n".join(["\b", "Examples:", *(f"  kinemap {command}" for command in commands)])


app = group("Recover which law connects which states from two logs with no shared key, and query both in one space.")
app.info.epilog = examples("demo", "align states.csv actions.csv --name tickets", "between tickets Assigned Closed")
importing = group("Read a log, a world or vectors from a file.")
exporting = group("Write what a run holds to a file, a pipe or a database.")
app.add_typer(importing, name="import")
app.add_typer(exporting, name="export")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kinemap {__version__}")
        raise typer.Exit


@app.callback()
def _common_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Name = Annotated[str, typer.Option("--name", help="A name for the result.", show_default=False)]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="The seed of all random choices.")]
Force = Annotated[bool, typer.Option("--force", help="Move the name even from a reliable result to a worse one.")]
Out = Annotated[Path, typer.Option("--out", "-o", help="The file to write. Its extension gives the format.")]
EXPORT_HELP = "A file, whose extension gives the format; - for standard output; or a database URL, with --table."
To = Annotated[str, typer.Option("--out", "-o", help=EXPORT_HELP)]
ToFormat = Annotated[
    str, typer.Option("--format", help="With --out -: an extension, such as jsonl.", show_default=False)
]
ToTable = Annotated[str, typer.Option("--table", help="With --out URL: the table to replace.", show_default=False)]
RunName = Annotated[str, typer.Argument(metavar="NAME", help="A run's name or id.")]
