"""Dictionaries, matches and findings, a page at a time."""

import re
from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from google.protobuf.message import Message

from kinemap.alignment.products import FINDINGS, MATCHES, FindingTable, MatchTable
from kinemap.core import limits
from kinemap.core.alignment import Dictionary
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput, unknown
from kinemap.rpc.wire import verdict_message
from kinemap.store.products import DICTIONARY
from kinemap.store.run import RUN_ID, StoredRun
from kinemap.store.store import Store
from kinemap.v1 import alignment_pb2 as pb

PAGE_TOKEN = re.compile(rf"({RUN_ID.pattern}):([0-9]{{1,10}})")

Row = TypeVar("Row", bound=Message)


class PageRequest(Protocol):
    run: str
    page_size: int
    page_token: str


class Page:
    """A page's token holds the run's id, so a name that moves between pages cannot mix two runs' rows."""

    def __init__(self, store: Store, request: PageRequest) -> None:
        self._size = request.page_size or limits.PAGE_SIZE
        limits.within("page_size", self._size, 1, limits.PAGE_SIZE)
        token = PAGE_TOKEN.fullmatch(request.page_token)
        if request.page_token and not token:
            raise InvalidInput("page_token is not one that this call returned; start again without it")
        self.run = store.resolve(token[1] if token else request.run).record
        self._start = int(token[2]) if token else 0

    def fill(self, order: Ints, row: Callable[[int], Row]) -> tuple[list[Row], str]:
        """The rows that fit one reply, and the next page's token."""
        rows: list[Row] = []
        room = limits.REPLY_BYTES
        for message in map(row, order[self._start : self._start + self._size].tolist()):
            room -= message.ByteSize()
            if rows and room < 0:
                break
            rows.append(message)
        end = self._start + len(rows)
        return rows, f"{self.run.id}:{end}" if end < len(order) else ""


def list_dictionary(store: Store, request: pb.ListDictionaryRequest) -> pb.ListDictionaryResponse:
    limits.within("min_confidence", request.min_confidence, 0, 1)
    page = Page(store, request)
    dictionary, order = store.loaded(page.run.id, _load_dictionary)
    wanted = dictionary.confidence >= request.min_confidence
    if request.HasField("law"):
        if request.law not in dictionary.laws:
            raise unknown("law", request.law, dictionary.laws)
        wanted &= dictionary.law == dictionary.laws.index(request.law)
    if request.HasField("state"):
        if request.state not in dictionary.states:
            raise unknown("state", request.state, dictionary.states)
        state = dictionary.states.index(request.state)
        wanted &= (dictionary.source == state) | (dictionary.target == state)

    def row(i: int) -> pb.DictionaryRow:
        law, source, target = dictionary.named(i)
        return pb.DictionaryRow(
            law=law or "",
            source=source,
            target=target,
            count=dictionary.count[i],
            confidence=dictionary.confidence[i],
            automatic=law is None,
            lag=_cell(dictionary.lag, i),
            lag_spread=_cell(dictionary.lag_spread, i),
            dwell=_cell(dictionary.dwell, i),
        )

    rows, token = page.fill(order[wanted[order]], row)
    verdict = verdict_message(page.run.verdict)
    return pb.ListDictionaryResponse(rows=rows, next_page_token=token, total_size=int(wanted.sum()), verdict=verdict)


def list_matches(store: Store, request: pb.ListMatchesRequest) -> pb.ListMatchesResponse:
    page = Page(store, request)
    table, by_movement = store.loaded(page.run.id, _load_matches)

    def row(i: int) -> pb.Match:
        moved = None if np.isnan(table.moved[i]) else table.moved[i]
        return pb.Match(
            source=table.source[i],
            target=table.target[i],
            confidence=table.confidence[i],
            moved=moved,
            counterpart=table.counterpart[i] if table.counterpart else None,
        )

    rows, token = page.fill(by_movement if request.by_movement else np.arange(len(by_movement)), row)
    verdict = verdict_message(page.run.verdict)
    return pb.ListMatchesResponse(matches=rows, next_page_token=token, total_size=len(by_movement), verdict=verdict)


def list_findings(store: Store, request: pb.ListFindingsRequest) -> pb.ListFindingsResponse:
    page = Page(store, request)
    table = store.loaded(page.run.id, _load_findings)

    def row(i: int) -> pb.Finding:
        return pb.Finding(
            sequence=table.sequence[i],
            case=table.case[i],
            impossible=bool(table.impossible[i]),
            probability=table.probability[i],
            fault=pb.Fault(
                position=table.position[i], token=table.token[i], reason=table.reason[i], expected=table.expected[i]
            ),
        )

    rows, token = page.fill(np.arange(len(table.sequence)), row)
    return pb.ListFindingsResponse(findings=rows, next_page_token=token, total_size=len(table.sequence))


def _cell(column: Floats | None, row: int) -> float | None:
    return None if column is None or np.isnan(column[row]) else float(column[row])


def _load_dictionary(run: StoredRun) -> tuple[Dictionary, Ints]:
    dictionary = run.load(DICTIONARY)
    return dictionary, np.lexsort((-dictionary.confidence, -dictionary.count))


def _load_matches(run: StoredRun) -> tuple[MatchTable, Ints]:
    table = run.load(MATCHES)
    return table, np.argsort(-table.moved, kind="stable")


def _load_findings(run: StoredRun) -> FindingTable:
    return run.load(FINDINGS)
