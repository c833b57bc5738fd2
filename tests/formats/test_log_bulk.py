"""The fast readers must give what the general ones give, or decline."""

import csv
import io
import json
import random
from datetime import datetime, timedelta

import numpy as np
import pytest

from kinemap.core.errors import KinemapError
from kinemap.formats.logs import bulk
from kinemap.formats.logs import read as reading
from kinemap.formats.logs.events import Findings
from kinemap.formats.logs.interning import Interner
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.logs.plain_arrays import plain_arrays
from tests.formats.samples import read, upload

NAMES = ["a", "NA", " a ", "007", "é", "e\u0301", "", 'say "hi"', '"', "a,b;c", "two\nlines", "'=1", "long name " * 4]
TIME_FORMS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%f+02:00",
    "%d/%m/%Y %H:%M",
    "%b %d, %Y %I:%M %p",
    "%m/%d/%y",
    "1%j%H%M%S",
]


def regular_log(seed):
    rng = random.Random(seed)
    stream = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        stream, delimiter=rng.choice(",;\t"), quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])
    )
    header = ["note", "case", "activity", "time", "lifecycle"]
    writer.writerows([["A title"], []] * (seed % 2) + [header])
    for _ in range(200):
        time = (datetime(2024, 1, 1) + timedelta(minutes=rng.randrange(10**6))).strftime(TIME_FORMS[seed % 6])
        row = [rng.choice(NAMES), f"c{rng.randrange(30)}", rng.choice(NAMES), time, rng.choice(["start", "complete"])]
        writer.writerow(rng.choices([row, [], header, [""] * 5, [*row[:3], "", ""]], [50, 1, 1, 1, 1])[0])
    return stream.getvalue().encode().rstrip(b"\r\n" if seed % 3 else b"")


def outcome(folder, content, monkeypatch, threshold, **options):
    monkeypatch.setattr(reading, "BULK_BYTES", threshold)
    try:
        log, report = read(folder, content, **options)
    except KinemapError as error:
        return str(error)
    assert (log.tokens.dtype, log.offsets.dtype) == (np.int32, np.int64)
    times = None if log.times is None else np.nan_to_num(log.times, nan=-1).tolist()
    return list(log), log.vocabulary, log.cases, times, report.columns, set(report.skipped), sorted(report.notes)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(bulk, "BLOCK_BYTES", 2048)


@pytest.mark.parametrize("seed", range(12))
def test_regular_files_are_scanned_with_the_same_result(tmp_path, monkeypatch, seed):
    content = regular_log(seed)
    options = {"event": "activity+lifecycle"} if seed > 9 else {}
    assert bulk.regular_csv_events(upload(tmp_path, content), "a.csv", LogOptions(**options), Findings())
    slow = outcome(tmp_path, content, monkeypatch, 1 << 30, **options)
    assert not isinstance(slow, str)
    assert outcome(tmp_path, content, monkeypatch, 0, **options) == slow


@pytest.mark.parametrize("seed", range(60))
def test_damaged_files_give_the_same_result_or_refusal(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    content = bytearray(regular_log(seed))
    at = rng.randrange(2048, len(content))
    content[at : at + rng.randrange(2)] = rng.choice(
        [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xe9", b' "', b"9", b" ", b""]
    )
    assert outcome(tmp_path, bytes(content), monkeypatch, 0) == outcome(tmp_path, bytes(content), monkeypatch, 1 << 30)


def test_a_late_date_settles_the_order_of_earlier_blocks(tmp_path, monkeypatch):
    text = "case,event,time\n" + "1,a,01/02/2024\n" * 500
    assert "day-first or month-first" in outcome(tmp_path, text, monkeypatch, 0)
    events = bulk.regular_csv_events(upload(tmp_path, text + "1,a,01/22/2024\n"), "a.csv", LogOptions(), Findings())
    assert events.time[-1] - events.time[0] == 20 * 86_400


def test_plain_json_arrays_are_scanned_as_a_parser_reads_them_or_declined():
    rng = random.Random(0)
    lines = [["é", "", "a, b"], ["]", "x\ny"], ["é"]]
    text = "\n".join([json.dumps(lines[0]), json.dumps(lines[1], separators=",:"), '["é"]'])
    assert plain_arrays(text) and plain_arrays(text + "\n")
    for _ in range(500):
        at = rng.randrange(len(text) + 1)
        changed = text[:at] + rng.choice(["", *'"\\[], \n\0a']) + text[at + rng.randrange(2) :]
        if scanned := plain_arrays(changed):
            parsed = list(map(json.loads, changed.removesuffix("\n").split("\n")))
            tokens = [token for line in parsed for token in line]
            assert [scanned[0][row] for row in range(len(tokens))] == tokens
            assert (scanned[0].values, scanned[1].tolist()) == (list(dict.fromkeys(tokens)), list(map(len, parsed)))


def test_the_interner_numbers_like_a_dictionary_as_it_grows_and_widens():
    rng = random.Random(0)
    interner, numbers, expected = Interner(), {}, []
    for block in range(30):
        cells = [b"x" * rng.randrange(block + 1) + b"%d" % rng.randrange(3000) for _ in range(rng.randrange(1, 2000))]
        interner.add(np.array(cells))
        expected += [numbers.setdefault(cell, len(numbers)) for cell in cells]
    codes, names = interner.finish()
    assert (codes.tolist(), names.tolist()) == (expected, list(numbers))
