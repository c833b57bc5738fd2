"""Tries other accounts of how the logs were kept than the one that the lengths of cases first suggested."""

import numpy as np

from kinemap.alignment.recovery.decipher.chain import Form
from kinemap.alignment.recovery.decipher.clues import FEW_REPEATS, Clues
from kinemap.alignment.recovery.decipher.island import Island, best_of
from kinemap.alignment.recovery.decipher.odds import odds
from kinemap.alignment.recovery.decipher.race import BUDGET, Race
from kinemap.alignment.recovery.decipher.reading import paths_of
from kinemap.alignment.recovery.verdict import LUCK, RISK
from kinemap.core.parallel import in_parallel


def with_forms(
    clues: Clues, leader: Island, tried: list[Island], forms: list[Form], rng: np.random.Generator
) -> list[Island]:
    """An island for each form, old or new. Each gets the leader's emissions, so that none loses by an unlucky start."""
    islands = {island.form: island for island in tried}
    for form in forms:
        if form not in islands:
            islands[form] = Island(clues.problem(form, leader.problem.corpus), rng.spawn(1)[0])
    islands[leader.form] = leader
    found, others = leader.best, [island for island in islands.values() if island is not leader]
    in_parallel(lambda island: island.carry(found), others)
    return list(islands.values())


def silent_winners(clues: Clues, tried: list[Island], is_complete: bool, rng: np.random.Generator) -> list[Island]:
    """The forms with silent changes that clearly beat all those tried.

    The best form is given them. If it falls short, it is searched afresh too, and with an opening.
    """
    best = best_of(tried).best
    form = best.problem.chain.form._replace(silent=True)
    is_complete = is_complete and not best.problem.chain.choices.drift_of(best.usage)
    others = [form._replace(opening=True), *[Form(opening=True, idle=False, silent=True)] * clues.has_few_laws()]
    return _winners(clues, tried, [form] if is_complete else [form, *others], rng, afresh=not is_complete)


def idle_winners(clues: Clues, tried: list[Island], rng: np.random.Generator) -> list[Island]:
    """The best form with idling, if that clearly beats it. Silent changes hide the length that idle actions add."""
    form = best_of(tried).form
    is_hidden = form.silent and clues.steps.repeats < FEW_REPEATS
    return _winners(clues, tried, [form._replace(idle=True)], rng, afresh=False) if is_hidden else []


def _winners(
    clues: Clues, tried: list[Island], forms: list[Form], rng: np.random.Generator, *, afresh: bool
) -> list[Island]:
    """Starts the untried forms from the best fit, and keeps those that beat it at odds of 1 to RISK."""
    best, known = best_of(tried).best, {island.form for island in tried}
    untried = [form for form in dict.fromkeys(forms) if form not in known]
    islands = [Island(clues.problem(form, best.problem.corpus), rng.spawn(1)[0]) for form in untried]

    def begin(island: Island) -> None:
        island.carry(best)
        if afresh and island.work < BUDGET / 50:
            island.restart()
            island.improve()

    in_parallel(begin, islands)
    return [island for island in islands if odds(island.best, best, paths_of(clues, island.best, rng).misfit) < RISK]


def rigid_lead(clues: Clues, others: list[Island], best: float, rng: np.random.Generator) -> float:
    """Idling lets a rewired chain fit nearly anything. A form that does as well without it faces a fairer control."""
    rigid = [island for island in others if not (island.form.idle or island.form.silent)]
    if not rigid:
        return -np.inf
    island = best_of(rigid)
    events, behind = island.problem.corpus.events, best - island.score
    if behind > LUCK * events:
        return -np.inf
    return (island.score - max(behind, 0) - Race.against(clues, island, rng).control.score) / events
