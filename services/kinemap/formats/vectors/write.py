"""Writing a space for other tools."""

import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Floats
from kinemap.core.errors import InvalidInput
from kinemap.core.space import Space
from kinemap.formats.output import replacing
from kinemap.formats.table.write import write_batches, write_json_lines
from kinemap.formats.text import extension, shown
from kinemap.formats.vectors.names import EXTENSIONS, format_of

ENDS_A_TOKEN = re.compile(r"[ \t\r\n\0]")


def write_vectors(path: Path, space: Space, format: str = "") -> None:
    """Every number reads back as the same float32. See `unique_keys` for the formats that have no kinds."""
    tokens = [token for partition in space.values() for token in partition.tokens]
    kinds = [kind for kind, partition in space.items() for _ in partition.tokens]
    vectors = _stacked(space)
    match format_of(path.name, format) or extension(path.name):
        case "jsonl":
            rows = zip(tokens, kinds, map(_short, vectors), strict=True)
            write_json_lines(path, ({"token": token, "kind": kind, "vector": vector} for token, kind, vector in rows))
        case "csv" | ".parquet" as chosen:
            columns = ["token", "kind", *(f"d{number}" for number in range(vectors.shape[1]))]
            table = pa.table([tokens, kinds, *vectors.T], names=columns)
            write_batches(path, table.schema, [table], "." + chosen.removeprefix("."))
        case "npz":
            archive = io.BytesIO()  # a zip file is written with seeks, which a gzip stream does not allow
            np.savez(archive, tokens=np.array(tokens, str), kinds=np.array(kinds, str), vectors=vectors)
            with replacing(path) as stream:
                stream.write(archive.getbuffer())
        case "npy":
            with replacing(path) as stream:
                np.lib.format.write_array(stream, vectors)
        case "word2vec" | "word2vec-binary" | "glove" as chosen:
            _write_words(path, _words(space), vectors, chosen)
        case _:
            extensions = ", ".join(sorted(EXTENSIONS))
            raise InvalidInput(f"cannot tell the format from the name {path.name!r}; end it in one of {extensions}")


def write_entries(path: Path, archive: Path) -> None:
    """A NumPy archive's vectors and matrices as a table, with a row for each number."""
    with np.load(archive) as arrays:
        matrices = {name: np.atleast_2d(arrays[name]) for name in arrays if arrays[name].dtype.kind == "f"}
    schema = pa.schema({"array": pa.string(), "row": pa.int64(), "column": pa.int64(), "value": pa.float64()})
    parts = (
        pa.table(
            [pa.repeat(name, matrix.size), *np.indices(matrix.shape).reshape(2, -1), matrix.ravel()], schema=schema
        )
        for name, matrix in matrices.items()
    )
    write_batches(path, schema, parts)


def unique_keys(space: Space) -> list[str]:
    """One key a vector: the token, or `kind:token` for all of them if two kinds share a spelling."""
    tokens = [token for partition in space.values() for token in partition.tokens]
    if len(set(tokens)) == len(tokens):
        return tokens
    return [f"{kind}:{token}" for kind, partition in space.items() for token in partition.tokens]


def _words(space: Space) -> list[str]:
    keys = unique_keys(space)
    fix = "export as .jsonl, .csv or .npz, which hold any token"
    if spaced := next(filter(ENDS_A_TOKEN.search, keys), None):
        raise InvalidInput(f"word2vec and GloVe files end a token at a space, so cannot hold {shown(spaced)}; {fix}")
    if len(set(keys)) < len(keys):
        raise InvalidInput(f"two vectors would be named {shown(Counter(keys).most_common(1)[0][0])}; {fix}")
    return keys


def _stacked(space: Space) -> Floats:
    sizes = {partition.dimensions for partition in space.values()}
    if len(sizes) != 1:
        raise InvalidInput(f"one file holds vectors of one size, not of {sorted(sizes)}; export one kind at a time")
    return np.concatenate([partition.vectors for partition in space.values()], dtype=np.float32)


def _short(vector: Floats) -> list[float]:
    """Floats that print with no more digits than a float32 has."""
    return list(map(float, vector.astype(str).tolist()))


def _write_words(path: Path, words: list[str], vectors: Floats, format: str) -> None:
    binary = format == "word2vec-binary"
    with replacing(path) as stream:
        if format != "glove":
            stream.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        for word, vector in zip(words, vectors.astype("<f4", copy=False), strict=True):
            numbers = vector.tobytes() if binary else " ".join(vector.astype(str).tolist()).encode()
            stream.write(b"%b %b\n" % (word.encode(), numbers))
