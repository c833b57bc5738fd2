"""Answers. `entailed` and `refuted` come from logic alone; where it gives neither, the verified models vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput, LimitExceeded, NotFound, unknown
from kinemap.core.plurals import counted
from kinemap.reasoning import limits
from kinemap.reasoning.knowledge.base import KnowledgeBase
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.language.theory import Statement
from kinemap.reasoning.logic.clauses import normal_form
from kinemap.reasoning.logic.entailment import denial, deny
from kinemap.reasoning.logic.solver import Decision, Prover
from kinemap.reasoning.logic.tables import Bindings
from kinemap.reasoning.models.model import Listed, Meaning
from kinemap.reasoning.models.probabilities import LEAST, looked_up
from kinemap.reasoning.models.semantics import Interpretation

SHOWN_STRANGERS = 3

Word: TypeAlias = Literal["entailed", "refuted", "plausible", "implausible", "unknown"]


@dataclass(frozen=True)
class Answer:
    word: Word
    votes: Sequence[bool] = ()  # whether the formula is true in each verified model
    used: Sequence[Statement] = ()
    timed_out: bool = False  # then it may be entailed or refuted although the word does not say so
    notes: Sequence[str] = ()
    probability: float | None = None  # 1 or 0 by logic; else only for an atom or its negation, where calibrated


@dataclass(frozen=True)
class Binding:
    terms: Sequence[str]  # one for each free variable
    score: float  # the mean degree over the models
    answer: Answer


def ask(knowledge: KnowledgeBase, formula: f.Formula, seconds: float) -> Answer:
    """For a closed formula."""
    strangers = _strangers(knowledge, formula)
    notes = [f"{stranger}, so the models cannot vote" for stranger in strangers]
    votes, with_leads = [], None
    if knowledge.status != "verified":
        notes.append(f"no verified model can vote, as the knowledge base's status is {knowledge.status}")
    elif not strangers:
        try:
            votes = [Interpretation(model, most_rows=limits.QUERY_ROWS).holds(formula) for model in knowledge.voters]
            if len(set(votes)) == 1 and (reading := _with_leads(knowledge, formula)):
                with_leads = reading.holds(formula)
        except LimitExceeded as error:
            votes = []
            notes.append(f"the models did not vote, as {error}")
    prover = Prover(seconds)
    answer = _answer(knowledge, formula, votes, with_leads, prover)
    if answer.word == "unknown" and with_leads is not None:
        notes.append("the models agree, but the answer turns on facts that are too likely to dismiss")
    if answer.word not in ("entailed", "refuted"):
        return replace(answer, notes=notes)
    proved = formula if answer.word == "entailed" else f.Not(formula)
    if strangers and deny(knowledge.closure, f.Not(proved), prover).outcome == "unsatisfiable":
        raise InvalidInput(f"the rules leave no room for another thing: {strangers[0]}")
    if any(statement.is_completed for statement in answer.used):  # z3 is slow to show that a long list can be obeyed
        return answer
    tidy = prover.minimise(answer.used, knowledge.theory.hard, [denial(knowledge.theory, proved)])
    return replace(answer, used=tidy.core)


def rank(
    knowledge: KnowledgeBase, formula: f.Formula, count: int, seconds: float, unseen: bool = False
) -> list[Binding]:
    """The best terms for the free variables: those that closure entails, then by votes, probability and score.

    `unseen` leaves out those that are entailed or refuted.
    """
    if strangers := _strangers(knowledge, formula):
        raise strangers[0]
    variables, terms = f.free_variables(formula), list(knowledge.theory.terms)
    total = len(terms) ** len(variables)
    if total > limits.CANDIDATES:
        raise LimitExceeded(
            f"the query is past the limit of {limits.CANDIDATES:,} values for its free variables; "
            "replace a variable by a term"
        )
    values = {x: np.arange(total) // len(terms) ** i % len(terms) for i, x in enumerate(reversed(variables))}
    readings = (Interpretation(model, True, limits.QUERY_ROWS) for model in knowledge.models)
    degrees = np.array([reading.degrees(formula, values, total) for reading in readings])
    votes, scores = degrees[: len(knowledge.voters)] > 0, degrees.mean(0)
    derived, excluded = (_derived(knowledge, claim, values, total) for claim in (formula, f.Not(formula)))
    likely = np.nan_to_num(_probabilities(knowledge, formula, values, total), nan=LEAST)
    order = np.lexsort((-scores, -likely, -votes.sum(0), excluded, ~derived))
    with_leads = reading.degrees(formula, values, total) > 0 if (reading := _with_leads(knowledge, formula)) else None
    prover = Prover(seconds)
    found: list[Binding] = []
    for row in order[~(derived | excluded)[order]] if unseen else order:
        chosen = {variable: terms[values[variable][row]] for variable in variables}
        ground, led = f.substitute(formula, chosen.__getitem__), None if with_leads is None else bool(with_leads[row])
        answer = _answer(knowledge, ground, votes[:, row].tolist(), led, prover)
        if not (unseen and answer.word in ("entailed", "refuted")):
            found.append(Binding(list(chosen.values()), float(scores[row]), answer))
        if len(found) == count:
            break
    return sorted(found, key=lambda binding: (binding.answer.word != "entailed", binding.answer.word == "refuted"))


def _with_leads(knowledge: KnowledgeBase, formula: f.Formula) -> Interpretation | None:
    """The first model with every lead true as well, if the formula's predicates have any.

    A few models cannot show a chance of one in fifty, and one that held all such atoms would be nothing like the facts.
    This is no model of the rules, so it has no vote. It only keeps the voters from having the last word.
    """
    model = knowledge.models[0]
    names = {atom.predicate for atom in f.atoms(formula)} & knowledge.probabilities.keys()
    meanings: dict[str, Meaning] = {
        name: Listed(leads.shape[1], np.unique(np.vstack([Interpretation(model).true_tuples(name), leads]), axis=0))
        for name in names
        if len(leads := knowledge.leads(name))
    }
    if not meanings:
        return None
    return Interpretation(replace(model, predicates={**model.predicates, **meanings}), most_rows=limits.QUERY_ROWS)


def _answer(
    knowledge: KnowledgeBase, formula: f.Formula, votes: Sequence[bool], with_leads: bool | None, prover: Prover
) -> Answer:
    """A verified model in which the formula is false shows that it is not entailed, which spares the solver."""
    timed_out = False
    claims: list[tuple[Word, f.Formula, bool]] = [
        ("entailed", formula, all(votes)),
        ("refuted", formula.body if isinstance(formula, f.Not) else f.Not(formula), not any(votes)),
    ]
    for word, claim, possible in claims:
        decision = deny(knowledge.closure, claim, prover) if possible else Decision("satisfiable")
        if decision.outcome == "unsatisfiable":
            return Answer(word, votes, decision.core, probability=float(word == "entailed"))
        timed_out |= decision.outcome == "undecided"
    word = "unknown" if len({*votes, with_leads} - {None}) != 1 else "plausible" if votes[0] else "implausible"
    probability = float(_probabilities(knowledge, formula, {}, 1)[0]) if votes else np.nan
    return Answer(word, votes, timed_out=timed_out, probability=None if np.isnan(probability) else probability)


def _probabilities(knowledge: KnowledgeBase, formula: f.Formula, values: dict[f.Variable, Ints], total: int) -> Floats:
    """NaN for all but an atom or its negation: atoms are not independent, so theirs give no other's."""
    if isinstance(formula, f.Not):
        return 1 - _probabilities(knowledge, formula.body, values, total)
    if not (isinstance(formula, f.Atom) and formula.predicate in knowledge.probabilities):
        return np.full(total, np.nan)
    # Keys count witnesses among the elements, and the closure has none.
    tables = replace(knowledge.closure.tables, size=len(knowledge.models[0].points))
    return looked_up(knowledge.probabilities[formula.predicate], tables.keys(formula.terms, Bindings(total, values)))


def _derived(knowledge: KnowledgeBase, formula: f.Formula, values: dict[f.Variable, Ints], total: int) -> Bools:
    """The rows that closure alone entails. It can tell only for a formula that more facts never make false."""
    derived, closure = np.zeros(total, bool), knowledge.closure
    normal = normal_form(formula, "the query")

    def is_settled(denied: f.Formula) -> bool:
        return denied.predicate in closure.closed if isinstance(denied, f.Atom) else knowledge.theory.has_unique_names

    for part in f.subformulas(normal):
        if isinstance(part, f.ForAll) or (isinstance(part, f.Not) and not is_settled(part.body)):
            return derived
    if total:
        derived[closure.tables.keys(list(reversed(values)), closure.tables.matches(normal))] = True
    return derived


def _strangers(knowledge: KnowledgeBase, formula: f.Formula) -> list[NotFound]:
    """What is wrong with each name that the knowledge base does not know."""
    theory = knowledge.theory
    for atom in f.atoms(formula):
        if len(atom.terms) != (arity := theory.arities.get(atom.predicate, len(atom.terms))):
            raise InvalidInput(f"{atom.predicate!r} takes {counted(arity, 'argument')}, not {len(atom.terms)}")
    predicates = dict.fromkeys(atom.predicate for atom in f.atoms(formula) if atom.predicate not in theory.arities)
    terms = [name for name in f.constants(formula) if name not in theory.terms]
    return [
        *(unknown("term", name, theory.terms) for name in terms[:SHOWN_STRANGERS]),
        *(unknown("predicate", name, theory.arities) for name in list(predicates)[:SHOWN_STRANGERS]),
    ]
