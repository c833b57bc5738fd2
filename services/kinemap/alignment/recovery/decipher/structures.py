"""Model selection among structures, beyond those that the lengths of cases first suggested."""

import numpy as np

from kinemap.alignment.recovery.decipher.chain import Structure
from kinemap.alignment.recovery.decipher.inputs import FEW_REPEATS, Inputs
from kinemap.alignment.recovery.decipher.local_search import LocalSearch, best_of
from kinemap.alignment.recovery.decipher.odds import odds
from kinemap.alignment.recovery.decipher.paths import paths_of
from kinemap.alignment.recovery.decipher.search_pair import BUDGET
from kinemap.alignment.recovery.verdict import RISK
from kinemap.core.parallel import in_parallel


def with_structures(
    inputs: Inputs, leader: LocalSearch, tried: list[LocalSearch], structures: list[Structure], rng: np.random.Generator
) -> list[LocalSearch]:
    """A search for each structure, warm-started from the leader so that none loses by an unlucky start."""
    searches = {search.structure: search for search in tried}
    for structure in structures:
        if structure not in searches:
            searches[structure] = LocalSearch(inputs.model(structure, leader.model.corpus), rng.spawn(1)[0])
    searches[leader.structure] = leader
    found, others = leader.best, [search for search in searches.values() if search is not leader]
    in_parallel(lambda search: search.warm_start(found), others)
    return list(searches.values())


def silent_winners(
    inputs: Inputs, tried: list[LocalSearch], is_complete: bool, rng: np.random.Generator
) -> list[LocalSearch]:
    """The structures with silent changes that clearly beat all those tried.

    They extend the best structure. If it leaves order or rates unexplained, they also get restarts and an opening.
    """
    best = best_of(tried).best
    structure = best.model.chain.structure._replace(silent=True)
    is_complete = is_complete and not best.model.chain.choices.drift_of(best.usage)
    others = [
        structure._replace(opening=True),
        *[Structure(opening=True, idle=False, silent=True)] * inputs.has_few_laws(),
    ]
    return _winners(inputs, tried, [structure] if is_complete else [structure, *others], rng, afresh=not is_complete)


def idle_winners(inputs: Inputs, tried: list[LocalSearch], rng: np.random.Generator) -> list[LocalSearch]:
    """The best structure with idling, if that clearly wins. Silent changes hide the length that idle actions add."""
    structure = best_of(tried).structure
    is_hidden = structure.silent and inputs.steps.repeats < FEW_REPEATS
    return _winners(inputs, tried, [structure._replace(idle=True)], rng, afresh=False) if is_hidden else []


def _winners(
    inputs: Inputs, tried: list[LocalSearch], structures: list[Structure], rng: np.random.Generator, *, afresh: bool
) -> list[LocalSearch]:
    """Warm-starts the untried structures from the best fit, and keeps those against which its odds are under RISK."""
    best, known = best_of(tried).best, {search.structure for search in tried}
    untried = [structure for structure in dict.fromkeys(structures) if structure not in known]
    searches = [LocalSearch(inputs.model(structure, best.model.corpus), rng.spawn(1)[0]) for structure in untried]

    def begin(search: LocalSearch) -> None:
        search.warm_start(best)
        if afresh and search.work < BUDGET / 50:
            search.restart()
            search.improve()

    in_parallel(begin, searches)
    return [search for search in searches if odds(search.best, best, paths_of(inputs, search.best, rng).misfit) < RISK]
