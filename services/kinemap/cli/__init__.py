"""The kinemap command."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence

from kinemap.cli.commands import app
from kinemap.cli.output import note
from kinemap.core.errors import explain


def main(arguments: Sequence[str] | None = None) -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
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
