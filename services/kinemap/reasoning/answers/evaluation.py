"""Link prediction: filtered ranks of held-out facts, in both directions, with the mean rank of ties."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.progress import Progress, silent
from kinemap.reasoning import limits
from kinemap.reasoning.knowledge.base import KnowledgeBase
from kinemap.reasoning.language.formula import Atom
from kinemap.reasoning.language.theory import Statement
from kinemap.reasoning.logic.tables import among
from kinemap.reasoning.models.model import Listed
from kinemap.reasoning.models.probabilities import LEAST, looked_up
from kinemap.reasoning.models.semantics import margins

CELLS = 1 << 23  # scores held at once
TIE_BREAK = 1e-10  # times a margin, which then decides only between equal probabilities
ENTAILED = 2.0 * limits.MEMBERS  # added for what closure derives: more than all the votes and a probability


@dataclass(frozen=True)
class RankScores:
    facts: int
    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float
    mean_rank: float
    chance_mrr: float  # of a random order
    unseen: int  # facts with a term or predicate that the knowledge base lacks; each is ranked in the middle
    already_known: int  # facts that it holds, which flatter the scores
    plausible_precision: float | None = None  # None if no model votes, or no atom is plausible
    plausible_recall: float | None = None
    dismissed: float | None = None  # the share of the facts that are `implausible` or refuted


def scores(knowledge: KnowledgeBase, predicate: str, heads: Ints, tails: Ints) -> Floats:
    """By head and tail, in the order that answers take: the entailed, then by votes, probability and margin."""
    total = np.zeros((len(heads), len(tails)))
    for table in _margins(knowledge, predicate, heads, tails):
        total += TIE_BREAK * table
        if knowledge.voters:
            total += table > 0
    if predicate in knowledge.probabilities:
        keys = heads[:, None] * len(knowledge.models[0].points) + tails
        total += np.nan_to_num(looked_up(knowledge.probabilities[predicate], keys), nan=LEAST)
    tables = knowledge.closure.tables
    total[_cells(tables.true[predicate], tables.size, heads, tails)] += ENTAILED
    return total


def unanimous(knowledge: KnowledgeBase, predicate: str) -> tuple[Bools, Bools]:
    """By head and tail, the atoms that closure does not derive and are `plausible`, and `implausible` or refuted."""
    size, tables = len(knowledge.theory.terms), knowledge.closure.tables
    votes = np.zeros((size, size), np.int8)
    for table in _margins(knowledge, predicate, np.arange(size), np.arange(size)):
        votes += table > 0
    plausible, dismissed = votes == len(knowledge.voters), votes == 0
    plausible.flat[tables.true[predicate]] = False
    if predicate in knowledge.probabilities:
        leads = knowledge.leads(predicate)
        dismissed[*leads[(leads < size).all(1)].T] = False
    return plausible, dismissed


def _margins(knowledge: KnowledgeBase, predicate: str, heads: Ints, tails: Ints) -> Iterator[Floats]:
    for model in knowledge.models:
        meaning = model.predicates[predicate]
        assert not isinstance(meaning, Listed)
        yield margins(model, meaning, heads, tails)


def evaluate(
    knowledge: KnowledgeBase, held_out: Sequence[Statement], also_true: Sequence[Statement], progress: Progress = silent
) -> RankScores:
    """An answer competes with every term that is not true by the knowledge base's facts or either list."""
    size = len(knowledge.theory.terms)
    distinct = list({fact.formula: fact for fact in held_out}.values())
    asked, true = _keys(knowledge, distinct), _keys(knowledge, [*knowledge.theory.facts, *distinct, *also_true])
    unseen = len(distinct) - sum(map(len, asked.values()))
    ranks, rivals = [np.full(2 * unseen, (max(size, 2) + 1) / 2)], [np.full(2 * unseen, max(size, 2))]
    for number, (predicate, keys) in enumerate(asked.items()):
        progress(number / len(asked), "ranking")
        for batch in np.array_split(keys, 1 + len(keys) * size // CELLS):
            heads, tails, everyone = batch // size, batch % size, np.arange(size)
            for rows, columns, forward in (np.unique(heads), everyone, True), (everyone, np.unique(tails), False):
                table = scores(knowledge, predicate, rows, columns)
                own = table[np.searchsorted(rows, heads), np.searchsorted(columns, tails)][:, None]
                table[_cells(true[predicate], size, rows, columns)] = -np.inf
                others = table[np.searchsorted(rows, heads)] if forward else table.T[np.searchsorted(columns, tails)]
                ranks.append(1 + (others > own).sum(1) + (others == own).sum(1) / 2)
                rivals.append(1 + np.isfinite(others).sum(1))
    rank, candidates = np.concatenate(ranks), np.concatenate(rivals)
    harmonic = np.cumsum(1 / np.arange(1, candidates.max() + 1))
    hits = float(np.mean(rank <= 1)), float(np.mean(rank <= 3)), float(np.mean(rank <= 10))
    chance = float(np.mean(harmonic[candidates - 1] / candidates))
    known = len({fact.formula for fact in distinct} & {fact.formula for fact in knowledge.theory.facts})
    votes = _word_scores(knowledge, asked, true) if knowledge.voters else []
    return RankScores(len(distinct), float(np.mean(1 / rank)), *hits, float(rank.mean()), chance, unseen, known, *votes)


def _word_scores(knowledge: KnowledgeBase, asked: dict[str, Ints], true: dict[str, Ints]) -> list[float | None]:
    """The precision and recall of `plausible`, and the share of facts dismissed, apart from what closure derives."""
    claimed = right = wanted = found = lost = 0
    for predicate, keys in asked.items():
        plausible, dismissed = (table.ravel() for table in unanimous(knowledge, predicate))
        claimed, right = claimed + int(plausible.sum()), right + int(plausible[true[predicate]].sum())
        wanted += int((~among(keys, knowledge.closure.tables.true[predicate])).sum())
        found, lost = found + int(plausible[keys].sum()), lost + int(dismissed[keys].sum())
    return [part / whole if whole else None for part, whole in ((right, claimed), (found, wanted), (lost, wanted))]


def _keys(knowledge: KnowledgeBase, facts: Sequence[Statement]) -> dict[str, Ints]:
    """The keys of the binary facts that the knowledge base has the words for."""
    terms, keys = knowledge.theory.terms, defaultdict(list)
    for fact in facts:
        match fact.formula:
            case Atom(name, (str(head), str(tail))) if knowledge.theory.arities.get(name) == 2:
                if head in terms and tail in terms:
                    keys[name].append(terms[head] * len(terms) + terms[tail])
    return {name: np.unique(found) for name, found in keys.items()}


def _cells(keys: Ints, size: int, heads: Ints, tails: Ints) -> tuple[Ints, Ints]:
    """Where some atoms lie in a table of sorted heads and tails."""
    keys = keys[among(keys // size, heads) & among(keys % size, tails)]
    return np.searchsorted(heads, keys // size), np.searchsorted(tails, keys % size)
