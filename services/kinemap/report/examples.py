"""Chooses a few cases to draw, from the start of the merged log and of the links between cases."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from kinemap.client.client import Client
from kinemap.core.alignment import CONFIDENT
from kinemap.v1.common_pb2 import Run
from kinemap.v1.linking_pb2 import ExportCasesRequest, ExportEventsRequest

SAMPLE_BYTES = 8 << 20  # of each export: some thousands of cases
HANDY_CHANGES, HANDY_ACTIONS = 6, 8  # an example should show several changes, and still fit on a screen

Row: TypeAlias = dict[str, Any]


def examples(client: Client, run: Run) -> dict[str, str]:
    """Some ids of the state log, each with what its case shows."""
    links = _first_rows(client._alignment.ExportCases(ExportCasesRequest(run=run.id, file_name="cases.jsonl")))
    cases = first_cases(client, run)
    in_doubt = [link for link in links if 1 - CONFIDENT < link["confidence"] < CONFIDENT]
    doubtful = {link["state_case"] for link in in_doubt}
    sure = [case for case, rows in cases.items() if case not in doubtful and any(map(_is_surely_caused, rows))]
    automatic = {case for case in sure if any(row["law"] is None and _is_change(row) for row in cases[case][1:])}
    bursts = {case for case in sure if any(_is_burst(*pair) for pair in pairwise(cases[case]))}
    kinds = {
        "A typical case": [case for case in sure if case not in automatic and case not in bursts],
        "A case with an automatic change": [case for case in sure if case in automatic],
        "One action, several changes": [case for case in sure if case in bursts],
        "A link in doubt": _most_contested(in_doubt),
    }
    chosen: dict[str, str] = {}
    for title, fitting in kinds.items():
        if others := [case for case in fitting if case not in chosen]:
            chosen[min(others, key=lambda case: _unhandiness(cases[case]))] = title
    return chosen


def first_cases(client: Client, run: Run) -> dict[str, list[Row]]:
    """The first rows of the merged log, by case of the state log."""
    cases: dict[str, list[Row]] = defaultdict(list)
    for row in _first_rows(client._alignment.ExportEvents(ExportEventsRequest(run=run.id, file_name="events.jsonl"))):
        if row["state_case"] is not None:
            cases[row["state_case"]].append(row)
    return cases


def _first_rows(call: Any) -> list[Row]:
    """Of a call that streams JSON Lines."""
    text = bytearray()
    for reply in call:
        text += reply.chunk
        if len(text) > SAMPLE_BYTES:
            call.cancel()
            break
    return [json.loads(line) for line in text.split(b"\n")[:-1]]


def _most_contested(in_doubt: Sequence[Row]) -> list[str]:
    """The best example of doubt is a merged link whose unit another case competes for."""
    claims = Counter((link["log"], link["law_case"]) for link in in_doubt)
    ranks = [(claims[link["log"], link["law_case"]] > 1, link["merged"]) for link in in_doubt]
    best = max(ranks, default=None)
    return [link["state_case"] for link, rank in zip(in_doubt, ranks, strict=True) if rank == best]


def _unhandiness(rows: Sequence[Row]) -> tuple[int, int]:
    """First of all, an example should have actions from every log."""
    logs = [row["log"] for row in rows if row["law"] is not None]
    return -len(set(logs)), abs(sum(map(_is_change, rows)) - HANDY_CHANGES) + max(len(logs) - HANDY_ACTIONS, 0)


def _is_change(row: Row) -> bool:
    return bool(row["from"] != row["to"])


def _is_surely_caused(row: Row) -> bool:
    return _is_change(row) and row["law"] is not None and (row["confidence"] or 0) >= CONFIDENT


def _is_burst(first: Row, second: Row) -> bool:
    """Two changes beside one row of an action log."""
    cells = [name for name in first if name.startswith("law:")]
    is_same = bool(cells) and all(first[name] == second[name] for name in ("law", *cells))
    return is_same and first["law"] is not None and _is_change(first) and _is_change(second)
