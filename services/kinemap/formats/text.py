"""A user's file, gzipped or not, as bytes, text or JSON. `name` is what the user calls it, in every message."""

import gzip
import json
import re
import tempfile
import unicodedata
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Any
from xml.parsers import expat

from kinemap.core import limits
from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.formats.cells import bare_number

GZIP_MAGIC = b"\x1f\x8b"
BLOCK_BYTES = 1 << 20
XML_BYTES = 1 << 14  # few enough tags to be freed before the garbage collector looks at them
START_LINES = 2000
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
OTHER_ENCODING = "save it as UTF-8, or give a log's --encoding"
SHOWN_CHARACTERS = 60
LISTED_CHARACTERS = 400  # five lines of a terminal
LOOK_ALIKE_NAMES = 1000  # among more than this, some differ only in letter case on purpose
TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
LINE = re.compile("^.*", re.MULTILINE)
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # XML 1.0 cannot hold these, even escaped
HALF_CHARACTER = re.compile("[\ud800-\udfff]")
# A number keeps its spelling, because here it is as often a name or an id as a quantity.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
FILLED = re.compile(r"[^\s\ufeff]")


def extension(name: str) -> str:
    """The extension that tells a file's format: `.csv` for `Log.CSV.gz`."""
    return PurePath(name.lower().removesuffix(".gz")).suffix


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


@contextmanager
def unpacked(path: Path, name: str, most: int = 0) -> Iterator[Path]:
    """The file itself, or a temporary gunzipped copy. Either is within `most` bytes, or else the usual limit."""
    most = most or limits.FILE_BYTES
    try:
        gzipped = first_bytes(path, len(GZIP_MAGIC)) == GZIP_MAGIC
    except OSError as error:
        raise InvalidInput(f"cannot read {name}: {error.strerror}") from None
    limits.at_most(f"the size of {name} in bytes", path.stat().st_size, most)
    if not gzipped:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="kinemap-") as folder:
        try:
            with gzip.open(path) as source, Path(folder, "unpacked").open("wb") as copy:
                while block := source.read(BLOCK_BYTES):
                    limits.at_most(f"the size of {name} after gunzip", copy.tell() + len(block), most)
                    copy.write(block)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInput(f"{name} is a damaged or incomplete gzip file ({error}); copy it again") from None
        except OSError as error:
            raise LimitExceeded(f"cannot unpack {name}: {error.strerror}; make room in the temporary folder") from None
        yield Path(copy.name)


def encoding_of(path: Path, name: str) -> str:
    with suppress(UnicodeError), path.open(encoding="utf-8", newline="") as stream:
        while stream.read(BLOCK_BYTES):  # the library would hold the whole file in memory
            pass
        return "utf-8"
    from charset_normalizer import from_path

    # Codes and short names are not prose, and judging them as prose misreads valid UTF-8. These arguments
    # leave nothing to judge, so the first encoding that fits every byte is taken.
    fit = from_path(path, steps=1, chunk_size=1, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    if (match := fit.best()) is None:
        raise InvalidInput(f"{name} is not text in UTF-8, UTF-16 or Windows-1252; {OTHER_ENCODING}")
    return match.encoding.replace("_", "-")


class Text:
    """An unpacked file that is read as text, with `\\n` for every line end."""

    def __init__(self, path: Path, name: str, encoding: str = "") -> None:
        self.path, self.name, self.encoding = path, name, encoding or encoding_of(path, name)

    def blocks(self) -> Iterator[str]:
        """Whole lines, about a megabyte at a time."""
        try:
            with self.path.open(encoding=self.encoding) as stream:
                block = stream.read(BLOCK_BYTES).removeprefix("\ufeff")
                while block := block + stream.readline():
                    if "\0" in block:
                        raise UnicodeError
                    yield block
                    block = stream.read(BLOCK_BYTES)
        except UnicodeError:
            problem = f"is not text in {self.encoding}, or holds NUL characters"
            raise InvalidInput(f"{self.name} {problem}; {OTHER_ENCODING}") from None

    @cached_property
    def start(self) -> str:
        """The first lines, from which a file's layout is told."""
        block = next(self.blocks(), "")[:BLOCK_BYTES]
        lines = block.split("\n", START_LINES)
        cut = len(lines) > START_LINES or (len(block) == BLOCK_BYTES and len(lines) > 1)
        return block.removesuffix(lines[-1]) if cut else block

    def read(self) -> str:
        return "".join(self.blocks())


def read_text(path: Path, name: str) -> str:
    with unpacked(path, name) as plain:
        return Text(plain, name).read()


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers. They are cut one at a time, as the text may be large."""
    return ((number, line[0]) for number, line in enumerate(LINE.finditer(text), 1) if line[0].strip())


def json_values(text: str, name: str, line: int = 1) -> Iterator[tuple[int, Any]]:
    """Values that follow one another, as JSON Lines and saved pages of an API do."""
    counted = end = 0
    while found := FILLED.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            start, line = line, line + text.count("\n", counted, error.pos)
            problem = f"not valid JSON ({error.msg})" + f", in the value that starts on line {start}" * (start < line)
            raise InvalidInput(f"{name}, line {line}, column {error.colno}: {problem}") from None
        except RecursionError:
            raise LimitExceeded(f"{name}, line {line}: JSON values are nested too deeply") from None
        yield line, value


def json_objects(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, value in json_values(text, name):
        if not isinstance(value, dict):
            raise InvalidInput(f"{name}, line {number}: expected one JSON object a line")
        yield number, value


def xml_tags(path: Path, name: str, encoding: str = "") -> Iterator[tuple[int, tuple[str, ...], dict[str, str]]]:
    """Each element's line, its tag after those around it, and its attributes. `encoding` overrides the file's own."""
    found, parser, around = [], expat.ParserCreate(), list[str]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        around.append(tag.rpartition(":")[2])
        if len(around) > limits.NESTING:
            raise LimitExceeded(f"{name}: elements are nested past the limit of {limits.NESTING}")
        found.append((parser.CurrentLineNumber, tuple(around), attributes))

    def refuse_entity(entity: str, *_: object) -> None:
        raise InvalidInput(f"{name} declares the XML entity {shown(entity)}; remove its DOCTYPE")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: around.pop()
    parser.StartDoctypeDeclHandler = lambda *_: found.append((parser.CurrentLineNumber, ("!DOCTYPE",), {}))
    parser.EntityDeclHandler = refuse_entity
    try:
        with path.open("rb") as stream:
            written = iter(lambda: stream.read(XML_BYTES), b"")
            for block in Text(path, name, encoding).blocks() if encoding else written:
                parser.Parse(block)
                yield from found
                found.clear()
        parser.Parse(b"", True)
        yield from found
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InvalidInput(
            f"{name} is not well-formed XML ({error}); export it again, or give a log's --encoding"
        ) from None


def check_names(names: Sequence[str], name: str) -> None:
    """Refuses tokens or case ids that could not be stored or sent."""
    longest = max(names, key=len, default="")
    limits.at_most(f"{name}: the length of {shown(longest)}", len(longest), limits.TOKEN_CHARACTERS)
    if HALF_CHARACTER.search("".join(names)):
        broken = next(filter(HALF_CHARACTER.search, names))
        raise InvalidInput(f"{name}: {shown(broken)} holds half of a Unicode character; correct or remove it")


def look_alikes(names: Collection[str]) -> list[str]:
    """A note on the first two names that may be one name, typed in two ways."""
    spellings: dict[str, str] = {}
    for token in names if len(names) <= LOOK_ALIKE_NAMES else ():
        plain = unicodedata.normalize("NFKC", token).translate(TYPOGRAPHY).casefold().strip().rstrip(".")
        if (other := spellings.setdefault(bare_number(plain), token)) != token:
            return [f"{shown(other)} and {shown(token)} look alike, and were kept apart"]
    return []


def shown(value: str, longest: int = SHOWN_CHARACTERS) -> str:
    """A user's value, quoted and cut short for a message."""
    return repr(value if len(value) <= longest else value[:longest] + "...")


def listed(values: Sequence[str], longest: int = SHOWN_CHARACTERS) -> str:
    """A user's values, quoted and cut short for a message."""
    texts = [shown(value, longest) for value in values[:LISTED_CHARACTERS]]
    fit = sum(end <= LISTED_CHARACTERS for end in accumulate(len(text) + 2 for text in texts)) or 1
    return ", ".join(texts[:fit]) + (f" and {len(values) - fit:,} more" if len(values) > fit else "")


def one_of(flag: str, value: str, choices: Sequence[str], otherwise: str = "") -> None:
    if value and value not in choices:
        raise InvalidInput(f"{flag} must be one of {', '.join(choices)}{otherwise}, not {shown(value)}")
