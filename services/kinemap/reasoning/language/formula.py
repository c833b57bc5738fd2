"""Function-free first-order formulas with equality."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True, slots=True)
class Closed(And):
    """`closed: p`, a whole statement: the predicate holds of nothing but `tuples`.

    Those are what the rest of a theory states or derives, so they are None until `logic.completion` has found them,
    and they take no part in equality. It has no parts, so a walk over subformulas finds nothing in it.
    """

    parts: tuple["Formula", ...] = field(default=(), compare=False)
    predicate: str = ""
    arity: int = field(default=0, compare=False)
    tuples: tuple[tuple[str, ...], ...] | None = field(default=None, compare=False, repr=False)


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
    if isinstance(formula, Closed):
        return list(dict.fromkeys(name for names in formula.tuples or () for name in names))
    leaves = [formula] if isinstance(formula, Atom) else subformulas(formula)
    terms = (term for leaf in leaves if isinstance(leaf, Atom | Equal) for term in leaf.terms)
    return list(dict.fromkeys(term for term in terms if isinstance(term, str)))


def uses_equality(formula: Formula) -> bool:
    return any(isinstance(part, Equal | Closed) for part in subformulas(formula))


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


def exceptions(formula: Formula) -> set[str]:
    """The predicates whose absence a premise asks for, as `q` in `p and not q -> r`."""

    def visit(part: Formula, signs: frozenset[bool], in_premise: bool) -> set[str]:
        opposite = frozenset(not sign for sign in signs)
        match part:
            case Atom():
                return {part.predicate} if in_premise and True in signs else set()
            case Not():
                return visit(part.body, opposite, in_premise)
            case Implies((premise, conclusion)):
                return visit(premise, opposite, True) | visit(conclusion, signs, in_premise)
            case Iff():  # each side is the other's premise
                either = opposite | signs if in_premise else opposite
                return {name for side in part.parts for name in visit(side, either, True)}
            case _:
                return {name for child in children(part) for name in visit(child, signs, in_premise)}

    return visit(formula, frozenset([True]), False)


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


def renamed(formula: Formula, names: Mapping[str, str]) -> Formula:
    """Replaces the constants and the predicates that `names` has."""
    if isinstance(formula, Atom | Closed):
        formula = replace(formula, predicate=names.get(formula.predicate, formula.predicate))
    if isinstance(formula, Atom | Equal):
        return replace(formula, terms=tuple(names.get(t, t) if isinstance(t, str) else t for t in formula.terms))
    if isinstance(formula, Not | ForAll | Exists):
        return replace(formula, body=renamed(formula.body, names))
    return replace(formula, parts=tuple(renamed(part, names) for part in formula.parts))
