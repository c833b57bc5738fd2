"""The kinemap command."""

import atexit
import gc
import importlib
import sys
from collections.abc import Sequence

from kinemap.cli.head_start import ANALYSES, computes_here, head_start_for, imports_for
from kinemap.cli.signals import exiting_on_signals
from kinemap.core.errors import explain

# Importing a module registers its commands. `--help` lists them in this order.
TOPICS = (
    *("demo", "align", "updating", "linking", "analysis", "cases", "report", "alignment", "query", "mapping"),
    *("reasoning", "world", "embedding", "reproduction", "runs", "serving", "operating"),
)


def main(arguments: Sequence[str] | None = None) -> None:
    # Imports make many objects and no garbage, so collecting during them, or at exit, only delays a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    own = sys.argv[1:] if arguments is None else ()  # a program that passes arguments may have other threads
    if own and own[0] in ANALYSES and computes_here(own):
        from kinemap.cli.tuning import tune_for_one_answer

        tune_for_one_answer()
    with exiting_on_signals(), imports_for(own), head_start_for(arguments or own):
        _run(arguments)


def _run(arguments: Sequence[str] | None) -> None:
    from kinemap.cli.commands import app
    from kinemap.cli.flags import Command
    from kinemap.cli.output import note

    words = sys.argv[1:] if arguments is None else arguments
    for topic in ["analysis"] if words and words[0] in ANALYSES else TOPICS:
        importlib.import_module(f"{__name__}.{topic}")
    app.registered_commands.sort(key=lambda command: TOPICS.index(command.callback.__module__.rpartition(".")[2]))
    for group in [app, *(added.typer_instance for added in app.registered_groups if added.typer_instance)]:
        for command in group.registered_commands:
            command.cls = Command
            command.short_help = (command.callback.__doc__ or "").partition("\n")[0]  # wrapped, where it would be cut
    try:
        app(arguments, prog_name="kinemap")
    except Exception as error:
        # An OSError is about a file that the user named, and protobuf raises ValueError for a value out of range.
        refusal = explain(error) or (error if isinstance(error, OSError | ValueError) else None)
        if refusal is None:
            raise
        for line in f"kinemap: {refusal}".split("\n"):
            note(line)
        sys.exit(1)
