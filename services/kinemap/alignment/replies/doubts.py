"""The links in doubt that are most worth asking about."""

from typing import TYPE_CHECKING

import numpy as np

from kinemap.alignment.replies.explanation import linked_logs
from kinemap.core.alignment import CONFIDENT
from kinemap.core.links import UNLINKED
from kinemap.store.links import is_linked
from kinemap.v1 import linking_pb2 as pb

if TYPE_CHECKING:
    from kinemap.store.store import Store

MOST_CANDIDATES = 5


def link_questions(store: "Store", run: str, most: int) -> list[pb.LinkQuestion]:
    """By the number of actions that an answer is expected to move. One for units that compete for a case."""
    record = store.resolve(run).record
    if not is_linked(record):
        return []
    logs = linked_logs(store, record)
    links, asked, questions = logs.links, set(), list[pb.LinkQuestion]()
    best = np.zeros(len(links.action_law_case))
    np.maximum.at(best, links.action, links.confidence)
    edges = np.flatnonzero(
        (links.confidence == best[links.action]) & (np.abs(links.confidence - 0.5) < CONFIDENT - 0.5)
    )
    sizes = np.bincount(links.action_law_case - UNLINKED)[links.law_case[edges] - UNLINKED]
    sizes[links.law_case[edges] == UNLINKED] = 1
    order = np.argsort(np.abs(links.confidence[edges] - 0.5) * sizes - sizes / 2, kind="stable")
    for edge, size in zip(edges[order].tolist(), sizes[order].tolist(), strict=True):
        if len(questions) == most:
            break
        action = int(links.action[edge])
        if ("unit", action) in asked or ("case", links.state_case[edge]) in asked:
            continue
        own = np.flatnonzero((links.action == action) & (10 * links.confidence >= links.confidence[edge]))
        own = own[np.argsort(-links.confidence[own], kind="stable")[:MOST_CANDIDATES]]
        asked |= {("unit", action), *(("case", case) for case in links.state_case[own].tolist())}
        name = logs.names.of_unit(int(links.law_case[edge]), action)
        candidates = [
            pb.LinkCandidate(state_case=logs.state_id(int(links.state_case[at])), confidence=links.confidence[at])
            for at in own
        ]
        text = f"Which case of the state log does {name!r} belong to?"
        questions.append(pb.LinkQuestion(law_case=name, candidates=candidates, actions=size, text=text))
    return questions
