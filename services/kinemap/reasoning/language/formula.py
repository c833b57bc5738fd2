"""Function-free first-order formulas with equality."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Variable:
    name: str  # starts with `?` when it is a query's free variable


Term: TypeAlias = Variable | str  # a constant is its name


@dataclass(frozen=True, slots=True)
class Atom:
    predicate: str
    terms: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Equal:
    terms: tuple[Term, ...]  # two


@dataclass(frozen=True, slots=True)
class Not:
    body: "Formula"


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple["Formula", ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple["Formula", ...]


@dataclass(frozen=True, slots=True)
class Implies:
    parts: tuple["Formula", ...]  # the premise and the conclusion


@dataclass(frozen=True, slots=True)
class Iff:
    parts: tuple["Formula", ...]  # two


@dataclass(frozen=True, slots=True)
class ForAll:
    variables: tuple[Variable, ...]
    body: "Formula"


@dataclass(frozen=True, slots=True)
class Exists:
    variables: tuple[Variable, ...]
    body: "Formula"


Formula: TypeAlias = Atom | Equal | Not | And | Or | Implies | Iff | ForAll | Exists

TRUE = And(())
FALSE = Or(())


def children(formula: Formula) -> tuple[Formula, ...]:
    if isinstance(formula, Atom | Equal):
        return ()
    return (formula.body,) if isinstance(formula, Not | ForAll | Exists) else formula.parts


def subformulas(formula: Formula) -> Iterator[Formula]:
    """The formula and everything in it, from left to right."""
    waiting = [formula]
    while waiting:
        yield (current := waiting.pop())
        waiting.extend(reversed(children(current)))


def depth(formula: Formula) -> int:
    """Without recursion, as it is what decides whether recursion is safe."""
    levels, level = 0, [formula]
    while level:
        levels, level = levels + 1, [child for parent in level for child in children(parent)]
    return levels


def atoms(formula: Formula) -> list[Atom]:
    return [formula] if isinstance(formula, Atom) else [part for part in subformulas(formula) if isinstance(part, Atom)]


def constants(formula: Formula) -> list[str]:
    """In order of first appearance."""
    leaves = [formula] if isinstance(formula, Atom) else subformulas(formula)
    terms = (term for leaf in leaves if isinstance(leaf, Atom | Equal) for term in leaf.terms)
    return list(dict.fromkeys(term for term in terms if isinstance(term, str)))


def uses_equality(formula: Formula) -> bool:
    return any(isinstance(part, Equal) for part in subformulas(formula))


def free_variables(formula: Formula) -> list[Variable]:
    """In order of first appearance."""
    if isinstance(formula, Atom | Equal):
        return list(dict.fromkeys(term for term in formula.terms if isinstance(term, Variable)))
    bound = formula.variables if isinstance(formula, ForAll | Exists) else ()
    inner = (variable for child in children(formula) for variable in free_variables(child))
    return list(dict.fromkeys(variable for variable in inner if variable not in bound))


def nested_variables(formula: Formula) -> int:
    """The most variables that are bound at once."""
    own = len(formula.variables) if isinstance(formula, ForAll | Exists) else 0
    return own + max(map(nested_variables, children(formula)), default=0)


def substitute(formula: Formula, value: Callable[[Variable], Term]) -> Formula:
    """Replaces each free variable."""

    def visit(part: Formula, bound: frozenset[Variable]) -> Formula:
        match part:
            case Atom() | Equal():
                terms = tuple(term if isinstance(term, str) or term in bound else value(term) for term in part.terms)
                return Atom(part.predicate, terms) if isinstance(part, Atom) else Equal(terms)
            case Not():
                return Not(visit(part.body, bound))
            case ForAll() | Exists():
                return type(part)(part.variables, visit(part.body, bound.union(part.variables)))
            case _:
                return type(part)(tuple(visit(child, bound) for child in part.parts))

    return visit(formula, frozenset())
