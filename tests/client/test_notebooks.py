"""The frames that the client returns, and how an alignment is displayed."""

import base64
import re
from xml.etree import ElementTree

import pandas

from kinemap import Client
from kinemap.client.diagram import Arrow, machine_svg
from tests.client.conftest import SCRIPT


def labels(svg):
    return {text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def test_a_logs_own_columns_come_back_with_their_types(client, linked, frames):
    merged = client.events_frame(linked)
    given = frames[0].set_index("ref").add_prefix("state:").drop(columns="state:status")
    kept = merged.dropna(subset="state:ref").set_index("state:ref").loc[given.index, given.columns]
    assert kept.to_dict("list") == given.to_dict("list")
    assert [str(merged[column].dtype) for column in ("time", "state:time", "state:ref", "state:cost")] == [
        *["datetime64[us, UTC]"] * 2,
        *["Int64", "float64"],
    ]


def test_a_frame_with_no_values_has_its_types(client, linked):
    differences = client.compare_frame(linked, linked)
    assert differences.empty
    assert (differences["before"].dtype, differences["cases"].dtype) == ("float64", "int64")
    precedents = client.similar_frame(linked, "299")
    assert precedents["time"].dtype == pandas.DatetimeTZDtype("us", "UTC")


def test_an_alignment_shows_its_verdict_and_machine_after_its_client_has_closed(server, linked):
    with Client(server=server.address) as client:
        run, log = client.get_run(linked), client.get_run(linked.inputs["states"])
    page = run._repr_html_()
    assert "notebook &lt;i&gt;: reliable" in page
    assert not re.search("<script|<i>|http", page)
    svg = base64.b64decode(re.search('base64,([^"]+)', page)[1])
    assert labels(svg) == {"(start)", "New", SCRIPT, "Closed", "open", "take", "close"}
    assert log._repr_html_() is None


def test_a_machine_with_loops_and_control_characters_is_well_formed():
    arrows = [Arrow("a\0", "b", "x" * 99, 1, True), Arrow("b", "a\0", "&", 0, False), Arrow("b", "b", "y", 2, True)]
    assert labels(machine_svg(arrows)) == {"a\ufffd", "b", "x" * 35 + "…", "&", "y"}
