"""The status of a TPTP problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kinemap.reasoning.language.formula import And, Not
from kinemap.reasoning.language.theory import Statement
from kinemap.reasoning.language.tptp import Problem
from kinemap.reasoning.logic.solver import Prover

TIDYING_SECONDS = 1.0  # the answer is known by then, and only its reasons get shorter


@dataclass(frozen=True)
class Proof:
    status: Literal["Theorem", "ContradictoryAxioms", "CounterSatisfiable", "Unknown"]
    used: Sequence[Statement] = ()
    note: str = ""


def prove(problem: Problem, seconds: float) -> Proof:
    """A problem without a conjecture is read as conjecturing $false; several conjectures must all hold."""
    goal = list(problem.negated_conjectures)
    if problem.conjectures:
        goal.append(Statement(Not(And(tuple(each.formula for each in problem.conjectures))), unique_names=False))
    decision = Prover(seconds).decide(problem.axioms, goal)
    if decision.outcome == "undecided":
        return Proof("Unknown", note=f"the solver reached no answer in {seconds:g} s; allow it more with --seconds")
    if decision.outcome == "satisfiable":
        return Proof("CounterSatisfiable", note="" if goal else "there is no conjecture, and the axioms are consistent")
    prover = Prover(min(seconds, TIDYING_SECONDS))
    used = prover.minimise(decision.core, problem.axioms, goal).core
    contradictory = not goal or prover.decide(used).outcome == "unsatisfiable"
    return Proof("ContradictoryAxioms" if contradictory else "Theorem", used)
