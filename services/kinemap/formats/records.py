"""The values of a JSON or JSON Lines file, with their line numbers."""

import json
from collections.abc import Iterator
from typing import Any

from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.formats.text import numbered_lines

# A number keeps its spelling, because here it is as often a name or an id as a quantity.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """One JSON value, with its numbers as text."""
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        where = f"{name}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InvalidInput(f"{where}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise LimitExceeded(f"{name}, line {first_line}: JSON values are nested too deeply") from None


def json_lines(text: str, name: str) -> Iterator[tuple[int, Any]]:
    return ((number, parse_json(line, name, number)) for number, line in numbered_lines(text))


def json_objects(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, value in json_lines(text, name):
        if not isinstance(value, dict):
            raise InvalidInput(f"{name}, line {number}: expected one JSON object a line")
        yield number, value
