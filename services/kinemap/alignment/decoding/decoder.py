"""Translates a sequence from either level to the other, and says what may come next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kinemap.alignment.decoding.automaton import Automaton, Level
from kinemap.alignment.decoding.trellis import Trellis
from kinemap.alignment.recovery.types import number_of
from kinemap.core.alignment import NO_LAW, NO_STATE, Machine
from kinemap.core.arrays import Floats, Ints

NAMED = 5  # states or tokens named in a fault


@dataclass(frozen=True)
class Option:
    """A law on a transition. `source` is None at the start of a case, and `law` if silent or not known."""

    law: str | None
    source: str | None
    target: str
    probability: float
    silent: bool  # no action is logged for it


@dataclass(frozen=True)
class TranslatedStep(Option):
    """One step of the likeliest reading. Its probability, and its alternatives', is given the whole sequence."""

    alternatives: Sequence[Option]


@dataclass(frozen=True)
class Fault:
    """A step that the machine does not expect. At the end of a case, `token` is empty."""

    position: int
    token: str
    reason: str
    expected: Sequence[str]


@dataclass(frozen=True)
class Translation:
    """With a fault, this covers only what comes before it. A silent step gives no law, and an unknown law ''."""

    steps: Sequence[TranslatedStep]
    tokens: Sequence[str]
    probability: float  # that this is the whole of the right reading
    fault: Fault | None


@dataclass(frozen=True)
class Forecast:
    options: Sequence[Option]
    stop: float  # the probability that the case ends here
    fault: Fault | None


class Decoder:
    """Build one for each alignment and keep it. It never changes, so threads may share it.

    `level` is always that of the input. A sequence is read as the beginning of a case where it can be one, and as a
    piece from the middle of a case otherwise.
    """

    def __init__(self, machine: Machine, states: Sequence[str], laws: Sequence[str]) -> None:
        self._changes_only = machine.changes_only
        self._names: Mapping[Level, Sequence[str]] = {"state": states, "law": laws}
        self.numbers = {level: {name: i for i, name in enumerate(names)} for level, names in self._names.items()}
        self.automata = {level: Automaton.of(machine, len(laws), level) for level in self._names}
        self._trailing = self.automata["law"].trailing()

    def translate(self, tokens: Sequence[str], level: Level, alternatives: int = 3) -> Translation:
        """Laws give the states up to the next action or the end of the case, so a last action's burst is included."""
        trellis, fault = self._read(tokens, level)
        automata = [self.automata[level]] * len(trellis)
        if level == "law" and self._trailing and trellis.read(self._trailing, 0):
            automata.append(self._trailing)
        path, probability = trellis.likeliest()
        steps: list[TranslatedStep] = []
        for automaton, arc, (arcs, shares) in zip(automata, path, trellis.posteriors(), strict=True):
            if level == "law":
                steps += self._silent_steps(automaton, arc, arcs, shares)
            others = automaton.arc.move[arcs] != automaton.arc.move[arc]
            best = self._option(automaton, arc, float(shares[~others].sum()))
            if automaton is not self._trailing and (best.law is not None or best.source is not None):
                rivals = self._options(automaton, arcs[others], shares[others], alternatives)
                steps.append(TranslatedStep(best.law, best.source, best.target, best.probability, best.silent, rivals))
        laws = [step.law or "" for step in steps if not step.silent]
        return Translation(steps, self._visited(steps) if level == "law" else laws, probability, fault)

    def next_steps(self, tokens: Sequence[str], level: Level, k: int = 10) -> Forecast:
        """What follows the sequence, likeliest first; for an empty one, how cases begin. Laws are followed by laws."""
        trellis, fault = self._read(tokens, level)
        if fault:
            return Forecast([], 0.0, fault)
        arcs, shares = self._onward(trellis, level)
        stop = float(trellis.belief @ self.automata[level].stop[trellis.nodes])
        return Forecast(self._options(self.automata[level], arcs, shares, k), min(stop, 1.0), None)

    def fault_at(self, tokens: Sequence[str], level: Level, position: int, *, is_piece: bool = False) -> Fault:
        """Explains one step of a case, or its end. After any earlier impossible step, it reads on from anywhere."""
        automaton = self.automata[level]
        numbers = [self.numbers[level][token] for token in tokens[:position]]
        if level == "state" and position:  # the last state is all that matters
            numbers, is_piece = numbers[-1:], True
        trellis = Trellis(automaton, automaton.anywhere if is_piece else automaton.start, numbers)
        while len(trellis) < len(numbers):
            numbers = numbers[len(trellis) + 1 :]
            trellis = Trellis(automaton, automaton.anywhere, numbers)
        return self._fault(trellis, tokens, level, position)

    def _read(self, tokens: Sequence[str], level: Level) -> tuple[Trellis, Fault | None]:
        numbers = [number_of(level, token, self.numbers[level]) for token in tokens]
        automaton = self.automata[level]
        trellis = Trellis(automaton, automaton.start, numbers)
        if len(trellis) < len(numbers):
            trellis = max(trellis, Trellis(automaton, automaton.anywhere, numbers), key=len)
        return trellis, self._fault(trellis, tokens, level, len(trellis)) if len(trellis) < len(numbers) else None

    def _onward(self, trellis: Trellis, level: Level) -> tuple[Ints, Floats]:
        automaton = self.automata[level]
        arcs, owner = automaton.arcs(trellis.nodes)
        shares = automaton.arc.weight[arcs] * trellis.belief[owner]
        shown = (automaton.arc.source[arcs] != automaton.arc.target[arcs]) | (level == "law" or not self._changes_only)
        return arcs[shown], shares[shown]

    def _fault(self, trellis: Trellis, tokens: Sequence[str], level: Level, position: int) -> Fault:
        automaton = self.automata[level]
        arcs, shares = self._onward(trellis, level)
        possible, group = np.unique(automaton.key[arcs] % automaton.tokens, return_inverse=True)
        likeliest = possible[np.argsort(-np.bincount(group, shares), kind="stable")[: NAMED + 1]]
        names = (self._names[level][token] for token in likeliest.tolist())
        expected = [name for name in names if name not in tokens[position : position + 1]][:NAMED]
        if position == len(tokens):
            reason = f"the case ends {self._place(trellis)}, where cases rarely or never end; it may still be open"
            return Fault(position, "", reason, expected)
        token = tokens[position]
        number = self.numbers[level].get(token)
        if number is None:
            reason = f"{token!r} is not a known {level}"
        elif level == "law" and not any(
            len(automaton.arcs(np.array([node]), number)[0]) for node in (automaton.start, automaton.anywhere)
        ):
            reason = f"{token!r} was matched to no transition"
        else:
            how = "rarely" if len(automaton.arcs(trellis.nodes, number)[0]) else "never"
            reason = f"{token!r} {how} comes {self._place(trellis)}"
        return Fault(position, token, reason, expected)

    def _place(self, trellis: Trellis) -> str:
        if not len(trellis):
            return "first" if trellis.nodes[0] == len(self._names["state"]) else "here"
        nodes = trellis.nodes[np.argsort(-trellis.belief, kind="stable")].tolist()
        names = [repr(self._names["state"][node]) for node in nodes[:NAMED]]
        more = [f"{len(nodes) - NAMED} more"] if len(nodes) > NAMED else []
        return "after state " + " or ".join(names + more)

    def _visited(self, steps: Sequence[TranslatedStep]) -> list[str]:
        first = [step.source for step in steps[:1] if step.source is not None]
        return first + [step.target for step in steps if not (self._changes_only and step.source == step.target)]

    def _silent_steps(self, automaton: Automaton, arc: int, arcs: Ints, shares: Floats) -> list[TranslatedStep]:
        """Those within an arc, each with the probability that it is taken between the same two actions."""
        silence, columns, states = self.automata["law"].silence, automaton.arc, self._names["state"]
        if silence is None or columns.origin[arc] == columns.source[arc]:
            return []
        # An opening law follows no silent steps, and nor does the first law of a piece.
        may_pass = (columns.source[arcs] != NO_STATE) & (columns.node[arcs] != automaton.anywhere)
        origins, ends, shares = columns.origin[arcs[may_pass]], columns.source[arcs[may_pass]], shares[may_pass]
        return [
            TranslatedStep(
                None, states[a], states[b], min(float(shares @ silence.passing(origins, ends, a, b)), 1.0), True, ()
            )
            for a, b in silence.likeliest(int(columns.origin[arc]), int(columns.source[arc]))
        ]

    def _options(self, automaton: Automaton, arcs: Ints, shares: Floats, count: int) -> list[Option]:
        _, first, group = np.unique(automaton.arc.move[arcs], return_index=True, return_inverse=True)
        shares = np.bincount(group, shares).astype(float)
        order = np.lexsort((first, -shares))[:count]
        return [self._option(automaton, int(arcs[first[i]]), float(shares[i])) for i in order if shares[i] > 0]

    def _option(self, automaton: Automaton, arc: int, probability: float) -> Option:
        columns, states = automaton.arc, self._names["state"]
        law, source = columns.law[arc], columns.source[arc]
        return Option(
            None if law == NO_LAW else self._names["law"][law],
            None if source == NO_STATE else states[source],
            states[columns.target[arc]],
            min(probability, 1.0),
            bool(columns.silent[arc]),
        )
