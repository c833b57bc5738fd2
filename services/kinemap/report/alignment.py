"""What the report on an alignment holds."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinemap.alignment.products import TRAINED_VECTORS
from kinemap.client.analysis import Rules
from kinemap.client.client import Client
from kinemap.client.mapping import TIME_COLUMNS, with_remarks
from kinemap.client.runs import result_of
from kinemap.core.alignment import PREDICTIVE
from kinemap.core.arrays import Floats
from kinemap.core.enums import enum_word
from kinemap.core.space import Space
from kinemap.report import bounds
from kinemap.report.analysis import analysis_of
from kinemap.report.case_map import case_map
from kinemap.report.cases import shown_cases
from kinemap.report.licences import VIZ
from kinemap.report.page import Page
from kinemap.report.questions import questions_of
from kinemap.report.sources import sources_of
from kinemap.report.spaces import Side, space_figures, trained_partition
from kinemap.report.tables import Table, table_of
from kinemap.report.values import VALUE_COLUMNS, tables_in, value_table
from kinemap.report.words import doubt_of, signed
from kinemap.v1.alignment_pb2 import AlignMethod, AlignResult
from kinemap.v1.common_pb2 import Run
from kinemap.v1.linking_pb2 import LinkBasis

UNMATCHED = 30  # laws that are named; the rest are counted
OFTEN_STARTS = 0.2  # of all cases; a lower bar would mark every state of a small system with uniform starts
USUALLY_STOPS = 0.5  # of the visits to a state
SCRIPTS = "transitions", "layout", "machine", "spaces", "questions", "alignment"


def alignment_page(client: Client, run: Run, file: str, cases: bool | Sequence[str], rules: Rules | None) -> Page:
    """`file` is the name that the page will have."""
    result = result_of(run, AlignResult)
    analysis = analysis_of(client, run, rules) if result.linked_cases or rules is not None else None
    timelines = shown_cases(client, run, bool(result.linked_cases), cases)
    columns, listed = with_remarks(*client._dictionary_table(run, bounds.ROWS))
    if result.link_basis:  # a count of actions in unknown states makes no claim, so it has no confidence
        listed = [(*row[:4], None, *row[5:]) if row[2] is None else row for row in listed]
    table = table_of(columns, listed, total=result.rows)
    questions, sheet = questions_of(client, run, bool(cases), ["--out", file, *_flags(cases, rules)])
    values = value_table(client, run, result)
    dictionary, machine = client.machine(run)
    unmatched = np.setdiff1d(np.arange(len(dictionary.laws)), dictionary.law[dictionary.placed])
    lost = [dictionary.laws[law] for law in unmatched[:UNMATCHED]]
    rows = [*(row[1:4] for row in sheet["rows"]), *(row[:3] for row in table["rows"])]
    laws, states = [*lost, *(row[0] for row in rows)], [state for row in rows for state in row[1:]]
    trained = _trained(client, run)
    sides = {"state": Side(trained["state"], states), "law": Side(trained["law"], laws)}
    context = {
        "result": result,
        "logs": sources_of(client, run),
        "method": enum_word(AlignMethod.DESCRIPTOR, result.method),
        "basis": enum_word(LinkBasis.DESCRIPTOR, result.link_basis),
        "judged": "linked" if result.link_basis else "align",
        "doubt": doubt_of(client, run, result),
        "geometry_predicts": any(s.name == "midpoint_fit" and s.value >= PREDICTIVE for s in run.verdict.evidence),
        "has_automatic": any(row[0] is None for row in table["rows"]),
        "analysis": analysis,
        "timelines": timelines,
        "with_ids": bool(cases),
        "case_map": case_map(client, run, with_ids=bool(cases)) if result.linked_cases else None,
        "unmatched": lost,
        "value_tables": tables_in(values),
        **questions,
    }
    shown = set(states)

    def where(probability: Floats, least: float) -> list[str]:
        pairs = zip(dictionary.states, probability.tolist(), strict=True)
        return [state for state, value in pairs if value >= least and state in shown]

    stays = [(state, median) for state, median in analysis["stays"] if state in shown] if analysis else []
    data = {
        "dictionary": table,
        "durations": _durations(table) + [(median, signed(median)) for _, median in stays],
        "stays": stays,
        "sheet": sheet,
        "values": table_of(VALUE_COLUMNS, values, total=len(values)) if cases and values else None,
        "starts": where(machine.start, OFTEN_STARTS),
        "stops": where(machine.stop, USUALLY_STOPS),
        "spaces": space_figures(client, run, sides),
    }
    return Page("alignment.html", context, data, [VIZ, *(f"static/{name}.js" for name in SCRIPTS)])


def _trained(client: Client, run: Run) -> Space:
    """The vectors before their map."""
    if run.kind == "update":
        return client._load(run, TRAINED_VECTORS)
    return {kind: trained_partition(client, run.inputs[f"{kind}_space"], kind) for kind in ("state", "law")}


def _flags(cases: bool | Sequence[str], rules: Rules | None) -> list[str]:
    """Those of `kinemap report` that make such a page again."""
    flags = ["--cases"] * cases if isinstance(cases, bool) else [f"--case={case}" for case in cases]
    return flags + ([f"--rules={Path(rules).name}"] if isinstance(rules, str | os.PathLike) else [])


def _durations(table: Table) -> list[tuple[float, str]]:
    """Each number of seconds in the table, and how the terminal says it."""
    columns = [i for i, name in enumerate(table["columns"]) if name in TIME_COLUMNS]
    seconds = dict.fromkeys(row[i] for row in table["rows"] for i in columns if row[i] is not None)
    return [(value, signed(value)) for value in seconds]
