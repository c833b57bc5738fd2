"""Whatever a file holds, a reader gives something sound or a refusal."""

import io
import random
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from kinemap.core.errors import KinemapError
from kinemap.core.space import Partition
from kinemap.formats.logs.options import FORMATS
from kinemap.formats.pairs import read_known, read_pairs
from kinemap.formats.vectors.read import read_vectors
from kinemap.formats.vectors.write import write_vectors
from tests.formats.samples import CSV, read, upload
from tests.formats.test_log_formats import MAKERS

ROUNDS = 100
PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\xe9\"',;|\t\n\r []{}<>:-+./09#"),
    b"",
    b"nan",
    b"null",
    b"1e999",
    b"\\ud800",
]
PIECES += [b"9" * 30, b"\xef\xbb\xbf", "²٣".encode(), b"case", b"time", b"sep=;\n"]
OPTIONS = [
    {"gap": 60},
    {"case": "none"},
    {"case": "1", "event": "2"},
    {"event": "+"},
    {"time": "1+3"},
    {"event": "none"},
]
OPTIONS += [{"time_format": form} for form in ("%d%d", "%Y-%m-%d %H:%M:%S", "excel", "year-first")]
OPTIONS += [{"format": name} for name in FORMATS] + [{"separator": mark} for mark in "é \\"] + [{}] * 30
LOGS = MAKERS | {
    "csv": lambda folder: CSV.encode(),
    "txt": lambda folder: b"# walks\na,b,c\nb,a\n",
    "ndjson": lambda folder: b'["a", "b"]\n["b"]\n',
}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def damaged(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.8:  # otherwise only the archive's checksum is tested
        stream = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
            victim = rng.choice([part for part in old.namelist() if "sheet" in part or "npy" in part])
            for part in old.namelist():
                new.writestr(part, damaged(old.read(part), rng) if part == victim else old.read(part))
        return stream.getvalue()
    data = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at, piece = rng.randrange(len(data) + 1), rng.choice(PIECES)
        data[at : at + rng.choice([0, 1, len(piece), len(piece), 20, len(data)])] = piece
    return bytes(data)


@pytest.mark.parametrize("extension", LOGS)
def test_logs(tmp_path, extension):
    content, rng = LOGS[extension](tmp_path), random.Random(0)
    for _ in range(ROUNDS // 8 if extension == "parquet" else ROUNDS):
        with suppress(KinemapError):
            log, _ = read(tmp_path, damaged(content, rng), f"a.{extension}", **rng.choice(OPTIONS))
            assert log.offsets[-1] == len(log.tokens)
            assert log.lengths.min() > 0 and log.counts().min() > 0
            assert all(token.encode() for token in log.vocabulary)
            assert len(set(log.vocabulary)) == len(log.vocabulary)
            assert log.times is None or not np.isinf(log.times).any()


@pytest.mark.parametrize("extension", ["vec", "bin", "glove", "npz", "npy", "jsonl", "csv"])
def test_vectors(tmp_path, extension):
    path, rng = tmp_path / f"v.{extension}", random.Random(0)
    write_vectors(path, {"state": Partition(["a", "é"], np.array([[0.5, -1], [2, 3]], np.float32))})
    for _ in range(ROUNDS):
        with suppress(KinemapError):
            for part in read_vectors(upload(tmp_path, damaged(path.read_bytes(), rng)), path.name)[0].values():
                assert np.isfinite(part.vectors).all() and part.vectors.dtype == np.float32
                assert len({token.encode() for token in part.tokens}) == len(part.vectors) > 0


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", b"law,from,to,known\na,X,Y,certain\n"), ("a.jsonl", b'{"law": "a", "from": "X", "to": "Y"}\n')],
)
def test_pairs_and_known_rows(tmp_path, name, content):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        path = upload(tmp_path, damaged(content, rng))
        with suppress(KinemapError):
            assert all(source and target for source, target in read_pairs(path, name))
        with suppress(KinemapError):
            assert all(row.law and row.target for row in read_known(path, name))
