"""Horn closure: the facts that rules force, and the statements behind each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinemap.core.arrays import Ints
from kinemap.core.errors import LimitExceeded
from kinemap.core.limits import at_most
from kinemap.reasoning import limits
from kinemap.reasoning.language.formula import And, Atom, Equal, Variable
from kinemap.reasoning.language.theory import Statement, Theory
from kinemap.reasoning.logic.clauses import Clause, clauses_of
from kinemap.reasoning.logic.tables import NOTHING, UNIT, Bindings, Tables, among

NEWEST = ""  # no predicate has this name, so a join can read the last round's facts under it


class Closure:
    """The least tables that hold a theory's facts and obey its hard Horn clauses, by semi-naive evaluation.

    `witnesses` adds elements that no term names.
    """

    def __init__(self, theory: Theory, witnesses: int = 0) -> None:
        self.theory = theory
        self.clauses = [clause for rule in theory.rules for clause in clauses_of(rule)]
        hard = [clause for clause in self.clauses if clause.statement.weight is None]
        # Equality is read as identity here, which is right only if different constants are different things.
        self._horn = [
            clause for clause in hard if clause.is_horn and (theory.has_unique_names or not clause.conditions)
        ]
        self.is_complete = len(self._horn) == len(hard)  # then whatever atom follows from the theory is in the tables
        self._true: dict[str, Ints] = dict.fromkeys(theory.arities, NOTHING)
        self._rounds: dict[str, Ints] = dict.fromkeys(theory.arities, NOTHING)  # when each became true
        self.tables = Tables(max(len(theory.terms) + witnesses, 1), theory.terms, self._true)
        if self.tables.size ** max(theory.arities.values(), default=0) >= 1 << 62:
            raise LimitExceeded(
                f"a predicate has too many arguments to number its atoms over {self.tables.size:,} elements; "
                "name each case with a term, and describe it with binary predicates"
            )
        self._given: dict[str, dict[int, Statement]] = defaultdict(dict)
        for fact in theory.facts:
            assert isinstance(fact.formula, Atom)
            self._given[fact.formula.predicate][self._key(fact.formula)] = fact
        self._close()

    def _key(self, atom: Atom) -> int:
        key = 0
        for name in atom.terms:
            assert isinstance(name, str)
            key = key * self.tables.size + self.theory.terms[name]
        return key

    @property
    def derived(self) -> int:
        return sum(int(np.count_nonzero(rounds)) for rounds in self._rounds.values())

    @property
    def forbids_nothing(self) -> bool:
        """Then any atom may be added to the theory."""
        return self.is_complete and all(clause.conclusions for clause in self._horn)

    def conflicts(self) -> Iterator[list[Statement]]:
        """For each instance of a rule that the tables break, statements that cannot all hold."""
        for clause in self._horn:
            if not clause.conclusions:
                broken = self.tables.matches(clause.breach)
                for row in range(broken.count):
                    yield self.support(clause.premises, broken.take(np.array([row])), [clause.statement])

    def support(
        self, atoms: Sequence[Atom], values: Bindings = UNIT, also: Sequence[Statement] = ()
    ) -> list[Statement]:
        """The facts and rules of one shortest derivation of some true atoms."""
        used = dict.fromkeys(also)
        waiting = [(atom.predicate, int(self.tables.keys(atom.terms, values)[0])) for atom in atoms]
        seen = set(waiting)
        while waiting:
            predicate, key = waiting.pop()
            fact = self._given[predicate].get(key)
            statement, premises = (fact, []) if fact else self._last_step(predicate, key)
            used[statement] = None
            waiting.extend(premise for premise in premises if premise not in seen)
            seen.update(premises)
        return list(used)

    def _last_step(self, predicate: str, key: int) -> tuple[Statement, list[tuple[str, int]]]:
        keys = np.array([key])
        when = self._round_of(predicate, keys)[0]
        arguments = self.tables.arguments(keys, self.theory.arities[predicate])
        places = Bindings(1, {Variable(f"#{i}"): values for i, values in enumerate(arguments)})
        for clause in self._horn:
            if clause.conclusions and clause.conclusions[0].predicate == predicate:
                unified = map(Equal, zip(places.columns, clause.conclusions[0].terms, strict=True))
                rows = self.tables.matches(And((*unified, *clause.premises, *clause.conditions)), places)
                for atom in clause.premises:
                    rows = rows.where(self._round_of(atom.predicate, self.tables.keys(atom.terms, rows)) < when)
                if rows.count:
                    premises = [
                        (atom.predicate, int(self.tables.keys(atom.terms, rows)[0])) for atom in clause.premises
                    ]
                    return clause.statement, premises
        raise AssertionError("a derived fact has a derivation")

    def _round_of(self, predicate: str, keys: Ints) -> Ints:
        return self._rounds[predicate][np.searchsorted(self._true[predicate], keys)]

    def _close(self) -> None:
        definite = [clause for clause in self._horn if clause.conclusions]
        given = {predicate: [np.fromiter(keys, np.int64)] for predicate, keys in self._given.items()}
        newest, round_ = self._add(given, 0), 0
        while newest or not round_:
            round_ += 1
            found = defaultdict(list)
            for clause in definite:
                head = clause.conclusions[0]
                for rows in self._firings(clause, newest) if round_ > 1 else [self._match(clause, clause.premises)]:
                    rows = self.tables.spread(rows, [term for term in clause.variables if term in head.terms])
                    found[head.predicate].append(self.tables.keys(head.terms, rows))
            newest = self._add(found, round_)
            at_most("the number of facts that the rules derive", self.derived, limits.DERIVED_FACTS)

    def _firings(self, clause: Clause, newest: dict[str, Ints]) -> Iterator[Bindings]:
        """The instances whose premises hold, and include a fact of the last round."""
        for i, premise in enumerate(clause.premises):
            if premise.predicate in newest:
                latest = replace(self.tables, true={NEWEST: newest[premise.predicate]})
                rows = latest.matches(Atom(NEWEST, premise.terms))
                yield self._match(clause, clause.premises[:i] + clause.premises[i + 1 :], rows)

    def _match(self, clause: Clause, premises: list[Atom], rows: Bindings = UNIT) -> Bindings:
        return self.tables.matches(And((*premises, *clause.conditions)), rows)

    def _add(self, found: Mapping[str, Sequence[Ints]], round_: int) -> dict[str, Ints]:
        added = {}
        for predicate, batches in found.items():
            keys = np.unique(np.concatenate(batches))
            if len(keys := keys[~among(keys, self._true[predicate])]):
                places = np.searchsorted(self._true[predicate], keys)
                self._true[predicate] = np.insert(self._true[predicate], places, keys)
                self._rounds[predicate] = np.insert(self._rounds[predicate], places, round_)
                added[predicate] = keys
        return added
