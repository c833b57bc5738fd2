import csv
import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from kinemap.formats.cells import escaped
from kinemap.formats.logs import write_xes as xes
from kinemap.formats.output import TABLE_SUFFIXES
from kinemap.formats.table.write import TEXT, table_bytes, timestamps, write_batches

TABLE = pa.table(
    {
        "text": ["=x", None, 'a,"b"\n'],
        "coded": pa.DictionaryArray.from_arrays([1, None, 1], ["unused", "@é"]),
        "count": [1, None, -3],
        "lag": [2.0, math.nan, -1e-9],
        "sure": [True, None, False],
        "time": timestamps(np.array([0.25, np.nan, 1_705_158_240])),
    }
)


def written(path, table=TABLE):
    write_batches(path, table.schema, [table[:1], table[:0], table[1:]])
    return path


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def test_each_type_in_csv(tmp_path):
    assert csv_rows(written(tmp_path / "t.csv")) == [
        TABLE.column_names,
        ["'=x", "'@é", "1", "2.0", "true", "1970-01-01T00:00:00.250000Z"],
        [""] * 6,
        ['a,"b"\n', "'@é", "-3", "-1e-9", "false", "2024-01-13T15:04:00.000000Z"],
    ]


def test_each_type_in_json_lines(tmp_path):
    assert [list(json.loads(line).values()) for line in written(tmp_path / "t.jsonl").read_text().splitlines()] == [
        ["=x", "@é", 1, 2.0, True, "1970-01-01T00:00:00.250000Z"],
        [None] * 6,
        ['a,"b"\n', "@é", -3, -1e-9, False, "2024-01-13T15:04:00.000000Z"],
    ]


def test_parquet_keeps_types_and_text(tmp_path):
    read = pq.read_table(written(tmp_path / "t.parquet"))
    assert read.drop_columns("lag").to_pydict() == TABLE.drop_columns("lag").to_pydict()


@pytest.mark.parametrize(("name", "size"), [("t.csv", 35), ("t.jsonl", 0)])
def test_a_table_with_no_rows(tmp_path, name, size):
    write_batches(tmp_path / name, TABLE.schema, [])
    assert (tmp_path / name).stat().st_size == size


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("'=+-@ \t\r\n\x1f\x85\xa0\u1680\u2028\u3000＝1aé,\"\\", max_size=4), min_size=1, max_size=20))
def test_any_text_is_exact_in_json_lines_and_escaped_in_csv(tmp_path_factory, texts):
    folder, table = tmp_path_factory.getbasetemp(), pa.table({"a": texts, "b": texts})
    lines = written(folder / "any.jsonl", table).read_text().splitlines()
    assert [json.loads(line)["b"] for line in lines] == texts
    assert csv_rows(written(folder / "any.csv", table))[1:] == [[escaped(text)] * 2 for text in texts]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_a_batch_is_given_out_before_the_next_is_made(suffix):
    made = []
    batches = (made.append(word) or pa.table({"word": [word]}) for word in ["first", "second"])
    pieces = table_bytes(pa.schema({"word": pa.string()}), batches, suffix)
    assert any(b"first" in bytes(piece) for piece in pieces)
    assert made == ["first"]


def test_a_time_past_the_year_9999_is_written_as_none():
    assert timestamps(np.array([253_402_300_800.0, 0.0])).is_null().to_pylist() == [True, False]


def test_xes_has_what_the_standards_schema_asks_for():
    names = [xes.CASE, xes.ACTIVITY, "law:Case ID", "law:Case_ID", "law:m² (€)", "1"]
    log = etree.fromstring(b"".join(xes.xes_bytes([pa.table({name: pa.array(["x"], TEXT) for name in names})])))
    types = '<attribute name="version" type="decimal"/><attribute name="key" type="Name"/>'
    schema = f'<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"><complexType>{types}</complexType>'
    schema = etree.XMLSchema(etree.fromstring(schema + "</element></schema>"))
    keys = log.xpath("trace/event/*/@key")
    assert len(set(keys)) == 5 and keys[2] == "law:Case_ID"
    for key in keys:
        schema.assertValid(etree.Element("a", key=key, version=log.get("xes.version")))
    assert [part.tag for part in log] == ["extension"] * 2 + ["global"] * 2 + ["classifier", "trace"]
    assert log.xpath("classifier/@keys") == log.xpath("global[@scope='event']/*/@key")
