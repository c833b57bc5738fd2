"""Statements, and the theory that a knowledge base holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kinemap.core.errors import InvalidInput, unknown
from kinemap.core.limits import at_most
from kinemap.core.plurals import counted
from kinemap.formats.cells import respelled
from kinemap.reasoning import limits
from kinemap.reasoning.language.formula import Atom, Closed, Formula, atoms, constants, renamed
from kinemap.reasoning.language.writing import written


@dataclass(frozen=True, slots=True)
class Statement:
    """A closed formula, and where it came from."""

    formula: Formula
    source: str = ""  # such as "family.kb, line 12"
    weight: float | None = None  # None for a hard statement
    # Set on a fact recovered by an alignment, which counts as hard until a taught statement contradicts it.
    confidence: float | None = None
    unique_names: bool = True  # False in TPTP, where two constants may name one thing
    is_check: bool = False  # it is only tested, and so belongs to no theory

    @property
    def text(self) -> str:
        return "check: " * self.is_check + ("" if self.weight is None else f"{self.weight!r}: ") + written(self.formula)

    @property
    def is_fact(self) -> bool:
        return isinstance(self.formula, Atom) and self.weight is None

    @property
    def is_completed(self) -> bool:
        """Whether this is a `closed:` statement whose tuples have been found."""
        return isinstance(self.formula, Closed) and self.formula.tuples is not None

    def distinct_constants(self) -> list[str]:
        """Those that it takes to be different things. TPTP does so only for "distinct objects"."""
        return [name for name in constants(self.formula) if self.unique_names or name.startswith('"')]


@dataclass(frozen=True, eq=False)
class Theory:
    """Distinct statements. Terms and predicates are numbered by name, so that no order in a file changes a result."""

    statements: Sequence[Statement]

    @cached_property
    def facts(self) -> list[Statement]:
        return [statement for statement in self.statements if statement.is_fact]

    @cached_property
    def rules(self) -> list[Statement]:
        return [statement for statement in self.statements if not statement.is_fact]

    @cached_property
    def hard(self) -> list[Statement]:
        return [statement for statement in self.statements if statement.weight is None]

    @cached_property
    def closed(self) -> dict[str, Statement]:
        """The `closed:` statements, by predicate."""
        return {rule.formula.predicate: rule for rule in self.rules if isinstance(rule.formula, Closed)}

    @cached_property
    def terms(self) -> dict[str, int]:
        names = {name for statement in self.statements for name in constants(statement.formula)}
        return {name: number for number, name in enumerate(sorted(names))}

    @cached_property
    def has_unique_names(self) -> bool:
        return all(statement.unique_names for statement in self.statements)

    @cached_property
    def arities(self) -> dict[str, int]:
        first: dict[str, tuple[int, str]] = {}
        for statement in self.statements:
            for atom in atoms(statement.formula):
                arity, source = first.setdefault(atom.predicate, (len(atom.terms), statement.source))
                if arity != len(atom.terms):
                    raise InvalidInput(
                        f"{statement.source}: {atom.predicate!r} has {counted(len(atom.terms), 'argument')} here "
                        f"and {arity} in {source}; give a predicate the same number everywhere"
                    )
        return {name: first[name][0] for name in sorted(first)}

    def as_spelled(self, formula: Formula) -> Formula:
        """With this theory's own names, where those have a no-break space or a separate accent that reading removes."""
        return renamed(formula, self._spellings) if self._spellings else formula

    def all_as_spelled(self, statements: Sequence[Statement]) -> list[Statement]:
        if not self._spellings:
            return list(statements)
        return [replace(statement, formula=self.as_spelled(statement.formula)) for statement in statements]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        names = self.terms | self.arities
        return {respelled(name): name for name in names if not name.isascii() and respelled(name) not in names}

    def without(self, statements: Iterable[Statement]) -> "Theory":
        dropped = set(statements)
        return Theory([statement for statement in self.statements if statement not in dropped])


def revised(base: Sequence[Statement], added: Sequence[Statement], retracted: Sequence[Statement] = ()) -> Theory:
    """`base` less what is retracted, plus what is added. A formula that is given again replaces its earlier self."""
    kept = {statement.formula: statement for statement in base}
    known = set(kept) if retracted else set()
    for statement in retracted:
        if statement.formula not in known:
            texts = (other.text for other in base if other.is_fact == statement.is_fact)
            raise unknown("statement to retract that reads", statement.text, texts)
        kept.pop(statement.formula, None)
    kept |= {statement.formula: statement for statement in reversed(added)}
    order = dict.fromkeys(statement.formula for statement in (*base, *added))
    theory = Theory([kept[formula] for formula in order if formula in kept])
    if not theory.statements:
        raise InvalidInput("the knowledge base would hold no statement; give it at least one fact or rule")
    check_size(theory)
    return theory


def check_size(theory: Theory) -> None:
    at_most("the number of facts", len(theory.facts), limits.FACTS)
    at_most("the number of rules", len(theory.rules), limits.RULES)
    at_most("the number of terms", len(theory.terms), limits.TERMS)
    at_most("the number of predicates", len(theory.arities), limits.PREDICATES)
    for name, arity in theory.arities.items():
        at_most(f"the number of arguments of {name!r}", arity, limits.ARITY)
