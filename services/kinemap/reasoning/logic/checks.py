"""What `check:` statements mean: they are tested on what is stated or derived, where all else is false."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kinemap.core.errors import InvalidInput, unknown
from kinemap.core.limits import at_most
from kinemap.core.plurals import counted
from kinemap.reasoning import limits
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.language.theory import Statement, Theory
from kinemap.reasoning.logic.clauses import normal_form
from kinemap.reasoning.logic.closure import Closure


class Outcome(NamedTuple):
    check: Statement
    variables: Sequence[str]  # those of its leading `forall`
    violators: Sequence[Sequence[str]]  # their first values for which it is false
    total: int


def revised_checks(
    base: Sequence[Statement], added: Sequence[Statement], retracted: Sequence[Statement], theory: Theory
) -> list[Statement]:
    """A new check may use only the theory's names, since a misspelled premise would make it pass.

    An earlier one stays when the last fact with one of its names is retracted.
    """
    kept = {check.formula: check for check in (*base, *added)}
    for check in retracted:
        if check.formula not in kept:
            raise unknown("statement to retract that reads", check.text, [other.text for other in base])
    checks = [check for formula, check in kept.items() if all(formula != other.formula for other in retracted)]
    at_most("the number of checks", len(checks), limits.CHECKS)
    earlier = {check.formula for check in base}
    for check in checks:
        is_new = check.formula not in earlier
        for atom in f.atoms(check.formula):
            if is_new and atom.predicate not in theory.arities:
                raise InvalidInput(f"{check.source}: {unknown('predicate', atom.predicate, theory.arities)}")
            if len(atom.terms) != (arity := theory.arities.get(atom.predicate, len(atom.terms))):
                raise InvalidInput(f"{check.source}: {atom.predicate!r} takes {counted(arity, 'argument')}")
        for name in f.constants(check.formula):
            if is_new and name not in theory.terms:
                raise InvalidInput(f"{check.source}: {unknown('term', name, theory.terms)}")
    return checks


def outcome_of(check: Statement, closure: Closure) -> Outcome:
    body, theory, tables = check.formula, closure.theory, closure.tables
    terms = list(dict.fromkeys([*theory.terms, *f.constants(body)]))
    if retracted := len(terms) - len(theory.terms):  # they are elements of which only the rules say anything
        tables = replace(Closure(theory, retracted).tables, terms={name: at for at, name in enumerate(terms)})
    variables: list[f.Variable] = []
    while isinstance(body, f.ForAll):
        variables, body = [*variables, *body.variables], body.body
    variables = [variable for variable in dict.fromkeys(variables) if variable in f.free_variables(body)]
    found = tables.matches(normal_form(f.Not(body), check.source)).only(variables)
    count = found.count if terms or not variables else 0
    rows = (found.row(row) for row in range(min(count, limits.VIOLATORS) if variables else 0))
    violators = [[terms[row[variable]] for variable in variables] for row in rows]
    return Outcome(check, [variable.name for variable in variables], violators, count)
