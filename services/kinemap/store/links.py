"""The stored form of Links, and the migration of those that format 2 stored."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from google.protobuf import any_pb2

from kinemap.core.arrays import Floats
from kinemap.core.groups import offsets_of, ranges
from kinemap.core.links import UNLINKED, Compared, LinkedLog, Links, ValueTable
from kinemap.core.log import Log
from kinemap.store.products import Product, flat_product
from kinemap.store.run import RunRecord
from kinemap.v1.alignment_pb2 import AlignResult

# Both are stored as their parts: links need their logs to be migrated, and models belong to a service.
LINKS: Product[dict[str, Any]] = Product("links", dict, dict)
LINK_MODELS: Product[dict[str, Any]] = Product("link_models", dict, dict)
HISTORY: Product[dict[str, Any]] = Product("history", dict, dict)  # in place of LINKS: see `merged.segments`
VALUE_TABLE = flat_product("value_table", ValueTable)


def is_linked(run: RunRecord) -> bool:
    if run.has(HISTORY) and run.result:
        return bool(AlignResult.FromString(any_pb2.Any.FromString(run.result).value).link_basis)
    return run.has(LINKS)


def flattened(links: Links) -> dict[str, Any]:
    return {field.name: getattr(links, field.name) for field in fields(links)}


def links_from(parts: dict[str, Any], states: Log, laws: Log) -> Links:
    if "basis" in parts:
        return _from_format_2(parts, states, laws)
    logs, comparisons = [LinkedLog(*log) for log in parts["logs"]], [Compared(*one) for one in parts["comparisons"]]
    return replace(Links(**parts), logs=logs, comparisons=comparisons)


def _from_format_2(old: dict[str, Any], states: Log, laws: Log) -> Links:
    """It had one action log, one partner and one rival for a case, and two kinds of evidence."""
    has_cases, case, law_case = old["basis"] != "events", old["state_case"], old["law_case"]
    clock = old["clock_times"].tolist(), old["clock_ahead"].tolist()
    by_events = Compared("row" if old["basis"] == "rows" else "time" if clock[0] else "order")
    log = LinkedLog("", 0, old["basis"], has_cases, "", not has_cases, False, [0, 1], 0.0, *clock)
    merged = old["partner"][case] == law_case
    weighed = np.flatnonzero(merged | (old["rival"][case] == law_case))
    lengths, first_anchor = states.lengths[case[weighed]], np.full(len(case), UNLINKED)
    first_anchor[weighed] = offsets_of(lengths)[:-1]
    change, is_own = ranges(states.offsets[case[weighed]], lengths), merged[weighed].repeat(lengths)
    of_case = np.full(len(states) + 1, np.nan)
    of_case[case[merged]] = old["confidence"][merged]
    links = Links(
        logs=[log],
        comparisons=[by_events, Compared("values", is_of_ids=True)],
        action_law_case=np.repeat(np.arange(len(laws)) if has_cases else np.full(len(laws), UNLINKED), laws.lengths),
        more_ids=[],
        reread=np.empty(0, np.int64),
        reread_ahead=np.empty(0),
        state_case=case,
        law_case=law_case,
        action=laws.offsets[law_case],
        confidence=old["confidence"],
        weights=np.column_stack([old["event_evidence"], old["id_evidence"]]),
        merged=merged,
        first_anchor=first_anchor,
        anchor=np.where(is_own, old["cause"][change], old["rival_cause"][change]),
        anchor_weight=np.where(is_own, old["evidence"][change], old["rival_evidence"][change]),
        repeated=np.empty(0, np.int64),
        link_confidence=of_case[old["action_case"]] if has_cases else old["action_confidence"],
        **{
            name: old[name]
            for name in ("cause", "cause_confidence", "action_case", "action_after", "action_confidence")
        },
    )
    return links if has_cases else _with_an_edge_for_each_action(links, old["evidence"], states)


def _with_an_edge_for_each_action(links: Links, evidence: Floats, states: Log) -> Links:
    """A case's edges share one run of anchors, which are its causes."""
    action = np.flatnonzero(links.action_case != UNLINKED)
    action = action[np.lexsort([-links.link_confidence[action], links.action_case[action]])]
    weight, is_caused = np.zeros(len(links.action_case)), links.cause != UNLINKED
    np.add.at(weight, links.cause[is_caused], np.nan_to_num(evidence[is_caused]))
    return replace(
        links,
        state_case=links.action_case[action],
        law_case=np.full(len(action), UNLINKED),
        action=action,
        confidence=np.nan_to_num(links.link_confidence[action]),
        weights=np.column_stack([weight[action], np.zeros(len(action))]),
        merged=np.ones(len(action), bool),
        first_anchor=states.offsets[links.action_case[action]],
        anchor=links.cause,
        anchor_weight=evidence,
    )
