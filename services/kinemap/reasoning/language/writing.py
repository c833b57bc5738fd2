"""Formulas as .kb text that reads back as the same formula."""

import json
import re

from kinemap.formats.cells import respelled
from kinemap.reasoning.language.formula import (
    And,
    Atom,
    Closed,
    Equal,
    Exists,
    ForAll,
    Formula,
    Iff,
    Implies,
    Not,
    Or,
    Term,
    Variable,
)

NAME = re.compile(r"\w+(?:[-.]\w+)*")
KEYWORDS = frozenset({"not", "and", "or", "forall", "exists"})
CONNECTIVES = {
    Iff: (" <-> ", 1),
    Implies: (" -> ", 2),
    Or: (" or ", 3),
    And: (" and ", 4),
}  # with how tightly they bind
TIGHTEST = 5


def written(formula: Formula) -> str:
    return _written(formula, 0, frozenset())


def _written(formula: Formula, context: int, bound: frozenset[str]) -> str:
    match formula:
        case Atom(predicate, terms):
            arguments = ", ".join(_term(term, bound) for term in terms)
            return _term(predicate, frozenset()) + (f"({arguments})" if terms else "")
        case Closed():
            return f"closed: {_term(formula.predicate, frozenset())}"
        case Equal(terms):
            return " = ".join(_term(term, bound) for term in terms)
        case Not(Equal(terms)):
            return " != ".join(_term(term, bound) for term in terms)
        case Not():
            return "not " + _written(formula.body, TIGHTEST, bound)
        case ForAll() | Exists():
            names = [variable.name for variable in formula.variables]
            word = "forall" if isinstance(formula, ForAll) else "exists"
            text, level = f"{word} {' '.join(names)}: {_written(formula.body, 0, bound.union(names))}", 0
        case _ if not formula.parts:
            return "$true" if isinstance(formula, And) else "$false"
        case _:
            sign, level = CONNECTIVES[type(formula)]
            text = sign.join(_written(part, level + 1, bound) for part in formula.parts)
    return f"({text})" if level < context else text


def _term(term: Term, bound: frozenset[str]) -> str:
    if isinstance(term, Variable):
        return term.name
    needs_escapes = term != respelled(term)  # or it would be read back as another name
    plain = NAME.fullmatch(term) and term not in KEYWORDS and term not in bound and not needs_escapes
    return term if plain else json.dumps(term, ensure_ascii=needs_escapes)
