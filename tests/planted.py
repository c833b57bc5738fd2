"""A small system with a known dictionary, written without the product's own simulator."""

import random
from itertools import pairwise

LAWS = {
    ("New", "Assigned"): ("assign", 7),
    ("New", "Closed"): ("reject", 2),
    ("Assigned", "Waiting"): ("ask", 3),
    ("Assigned", "Solved"): ("solve", 6),
    ("Assigned", "Closed"): ("drop", 1),
    ("Waiting", "Assigned"): ("answer", 1),
    ("Solved", "Closed"): ("close", 5),
    ("Solved", "Assigned"): ("reopen", 1),
}
TRUTH = {(law, *transition) for transition, (law, _) in LAWS.items()}


def state_log(seed=0, cases=600):
    rng = random.Random(seed)
    sequences = [["New"] for _ in range(cases)]
    for sequence in sequences:
        while exits := {to: weight for (state, to), (_, weight) in LAWS.items() if state == sequence[-1]}:
            sequence += rng.choices(list(exits), list(exits.values()))
    return sequences


def law_log(seed=1, cases=600):
    return [[LAWS[step][0] for step in pairwise(sequence)] for sequence in state_log(seed, cases)]


def write_csv(path, column, sequences):
    rows = (f"{case},{token}\n" for case, sequence in enumerate(sequences) for token in sequence)
    path.write_text(f"case,{column}\n" + "".join(rows))
    return path


def confident(rows):
    return {(row.law, row.source, row.target) for row in rows if row.confidence > 0.9}
