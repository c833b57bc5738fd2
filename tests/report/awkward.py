"""A small system whose names mean something to HTML, plotly, Graphviz, Jinja or a spreadsheet."""

import random

SCRIPT = "<script>alert(1)</script>"
CLOSER = "</script><!--<script>"
IMAGE = "<img src=x onerror=alert(2)>"
LINK = '<a href="x"><b>link</b></a>'
SLASHES = 'back\\slash \\N "quoted"\\'
ENTITIES = "&amp; &lt;b&gt; &#65;"
FORMULA = "=1+1"
TEMPLATE = "{{ 7*7 }} %{x} Zürich"

# From, law, to, weight. Nothing tells the two twins apart, so their laws stay in doubt.
EDGES = [
    ("New", SCRIPT, CLOSER, 7),
    ("New", FORMULA, SLASHES, 3),
    (CLOSER, IMAGE, SLASHES, 6),
    (CLOSER, "retry", "New", 2),
    (CLOSER, LINK, SCRIPT, 3),
    (SLASHES, ENTITIES, SCRIPT, 8),
    (SLASHES, "back", CLOSER, 1),
    (SCRIPT, TEMPLATE, "New", 5),
    (SCRIPT, "finish", "Done", 4),
    ("Done", "left", "Twin A", 1),
    ("Done", "right", "Twin B", 1),
]
STATES = {edge[2] for edge in EDGES}
LAWS = {edge[1] for edge in EDGES}
SETTLED = {(law, source, target) for source, law, target, _ in EDGES if source != "Done"}


def walks(seed, count=1500):
    rng = random.Random(seed)
    for _ in range(count):
        state, steps = "New", []
        while options := [edge for edge in EDGES if edge[0] == state]:
            steps += rng.choices(options, [edge[3] for edge in options])
            state = steps[-1][2]
        yield steps


def state_log():
    return [["New", *(step[2] for step in steps)] for steps in walks(1)]


def law_log():
    return [[step[1] for step in steps] for steps in walks(2)]
