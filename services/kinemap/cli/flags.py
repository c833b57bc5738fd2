"""What every command does beyond Typer's own: it takes `-100` as a token, and answers for the flags it suggests."""

import re
from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperOption

from kinemap.core.errors import InvalidInput

FLAG = re.compile(r"-[^\d.].*", re.DOTALL)  # no flag starts with a digit
SUGGESTED_FLAG = re.compile(r"(?<= )--[a-z-]+")


def flags_named(refusal: Exception) -> set[str]:
    return set(SUGGESTED_FLAG.findall(str(refusal)))


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Puts the positional arguments after `--`, where a negative number is not taken for a flag."""
        with_value = _flags(option for option in _options(self) if not option.is_flag)
        options: list[str] = []
        positional: list[str] = []
        words = iter(args)
        for word in words:
            if word == "--":
                positional.extend(words)
            elif not FLAG.fullmatch(word):
                positional.append(word)
            elif word not in with_value:
                options.append(word)
            elif (value := next(words, None)) is not None:
                options += word, value
            else:
                return super().parse_args(ctx, [word])  # which says that the value is missing
        return super().parse_args(ctx, [*options, "--", *positional])

    def invoke(self, ctx: Any) -> Any:
        """Readers suggest the flags of `import`, of which other commands that take a file have only some."""
        try:
            return super().invoke(ctx)
        except InvalidInput as refusal:
            importers = ctx.find_root().command.commands["import"].commands.values()
            theirs = _flags(option for importer in importers for option in _options(importer))
            if lacking := ", ".join(sorted((flags_named(refusal) & theirs) - _flags(_options(self)))):
                advice = f"For {lacking}, read the file with `kinemap import` first, and give its --name here."
                raise InvalidInput(f"{refusal}\n{advice}") from None
            raise


def _options(command: TyperCommand) -> list[TyperOption]:
    return [parameter for parameter in command.params if isinstance(parameter, TyperOption)]


def _flags(options: Iterable[TyperOption]) -> set[str]:
    return {flag for option in options for flag in option.opts}
