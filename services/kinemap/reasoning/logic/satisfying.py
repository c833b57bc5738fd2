"""Satisfying propositional clauses while granting as many wishes as can be, the strongest first.

Variables are numbered from 1, and a negative literal is a negation.
"""

from collections import defaultdict
from collections.abc import Sequence

import z3

from kinemap.reasoning.logic.solver import Deadline


class OutOfTime(Exception):
    """The solver could not tell in time whether the clauses can be satisfied."""


def satisfy(clauses: Sequence[Sequence[int]], wishes: Sequence[int], deadline: Deadline) -> set[int] | None:
    """The true literals of an assignment, or None if there is none. `wishes` has a literal for every variable."""
    # Propagation alone is enough for Horn clauses and for most others, at a small part of a solver's cost.
    granted = _Propagation(clauses).grant(wishes)
    return _drop_from_cores(clauses, wishes, deadline) if granted is None else granted


class _Propagation:
    def __init__(self, clauses: Sequence[Sequence[int]]) -> None:
        self._clauses = clauses
        self._true: set[int] = set()
        self._watchers: dict[int, list[list[int]]] = defaultdict(list)
        for clause in clauses:
            if len(watched := list(clause)) > 1:
                self._watchers[watched[0]].append(watched)
                self._watchers[watched[1]].append(watched)

    def grant(self, wishes: Sequence[int]) -> set[int] | None:
        """None at a dead end, which does not show that there is no assignment."""
        if not all(clause and self._assume(clause[0]) for clause in self._clauses if len(clause) < 2):
            return None
        return self._true if all(self._assume(wish) or self._assume(-wish) for wish in wishes) else None

    def _assume(self, literal: int) -> bool:
        """Makes a literal true with all that it forces, or changes nothing if that falsifies a clause."""
        if literal in self._true or -literal in self._true:
            return literal in self._true
        trail = [literal]
        self._true.add(literal)
        if all(self._falsify(-forced, trail) for forced in trail):  # the trail grows as it is read
            return True
        self._true.difference_update(trail)
        return False

    def _falsify(self, literal: int, trail: list[int]) -> bool:
        """Each clause watches its first two literals, and needs no visit while neither is false."""
        true, visited = self._true, self._watchers[literal]
        staying = self._watchers[literal] = []
        for position, clause in enumerate(visited):
            if clause[0] == literal:
                clause[0], clause[1] = clause[1], literal
            spare = 0 if clause[0] in true else next((i for i in range(2, len(clause)) if -clause[i] not in true), 0)
            if spare:
                clause[1], clause[spare] = clause[spare], literal
                self._watchers[clause[1]].append(clause)
            elif -clause[0] in true:
                staying.extend(visited[position:])
                return False
            else:
                staying.append(clause)
                if clause[0] not in true:
                    true.add(clause[0])
                    trail.append(clause[0])
        return True


def _drop_from_cores(clauses: Sequence[Sequence[int]], wishes: Sequence[int], deadline: Deadline) -> set[int] | None:
    """Assumes every wish, and gives up the weakest of each set that cannot hold together."""
    context = z3.Context()
    solver = z3.SolverFor("QF_FD", ctx=context)

    def text(literal: int) -> str:
        return f"v{literal}" if literal > 0 else f"(not v{-literal})"

    declarations = (f"(declare-const v{abs(wish)} Bool)" for wish in wishes)
    assertions = (f"(assert (or false {' '.join(map(text, clause))}))" for clause in clauses)
    solver.from_string("".join([*declarations, *assertions]))
    variables = [z3.Bool(f"v{abs(wish)}", context) for wish in wishes]
    literals = [variable if wish > 0 else z3.Not(variable) for wish, variable in zip(wishes, variables, strict=True)]
    ranks = {literal.get_id(): rank for rank, literal in enumerate(literals)}
    assumed = {rank: literal.as_ast() for rank, literal in enumerate(literals)}
    while deadline.left:
        solver.set(timeout=max(1, int(1000 * deadline.left)), ctrl_c=False)
        # Solver.check would inspect every assumption in Python on every call.
        array = (z3.Ast * len(assumed))(*assumed.values())
        result = z3.Z3_solver_check_assumptions(context.ref(), solver.solver, len(assumed), array)
        if result == z3.Z3_L_TRUE:
            model = solver.model()
            values = (rank in assumed or z3.is_true(model.eval(x, True)) for rank, x in enumerate(literals))
            return {wish if value else -wish for wish, value in zip(wishes, values, strict=True)}
        if result != z3.Z3_L_FALSE:
            break
        if not (core := [ranks[literal.get_id()] for literal in solver.unsat_core()]):
            return None
        del assumed[max(core)]
    raise OutOfTime
