"""Prints the figures of docs/methods/reasoning.md: `python -m benchmarks.reasoning --data FOLDER [NAME...]`.

Times are CPU seconds over all threads, with BLAS on one thread as in a job.
"""

import argparse
import csv
import gzip
import json
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import networkx as nx
import numpy as np

from benchmarks.harness import Measured, ours, table_line
from kinemap.reasoning.answers.evaluation import evaluate, scores, unanimous
from kinemap.reasoning.knowledge.base import KnowledgeBase
from kinemap.reasoning.knowledge.generation import generate
from kinemap.reasoning.knowledge.settings import EnsembleSettings
from kinemap.reasoning.language.files import read_statements
from kinemap.reasoning.language.formula import Atom, atoms, constants
from kinemap.reasoning.language.kb import read_kb
from kinemap.reasoning.language.theory import Statement, revised

ROOT = Path(__file__).parents[1]
PYKEEN_EPOCHS = 100  # its own default of 5 is meant for trying it out
SPARSE = {
    "cora": "graphs/cora_edgelist.txt",
    "wiki": "graphs/Wiki_edgelist.txt",
    "celegans": "graphs/celegansneural.gml",
    "wordnet": "kg/wn18rr",
    # Nothing was chosen on these two. Keep it so.
    "routes": "graphs/routes.dat.gz",
    "airlines": "graphs/routes.dat.gz",
}
SPARSE_TERMS = 1000
PROBABILITY_EDGES = [0.02, 0.1, 0.3, 0.7]
REGIONS = "africa", "americas", "asia", "europe", "oceania"
COUNTRY_RULES = """
forall x y z: locatedin(x, y) and locatedin(y, z) -> locatedin(x, z)
forall x y: neighbor(x, y) -> neighbor(y, x)
""" + "".join(
    f"0.5: forall x y: neighbor(x, y) and locatedin(y, {region}) -> locatedin(x, {region})\n"
    f"0.05: forall x y z: neighbor(x, y) and neighbor(y, z) and locatedin(z, {region}) -> locatedin(x, {region})\n"
    for region in REGIONS
)


def read(folder: Path, stem: str) -> list[Statement]:
    path = next(folder.glob(f"{stem}.*"))
    return read_statements(path, path.name)[0]


def family() -> Measured:
    theory, began = revised([], read(ROOT / "examples", "family")), time.process_time()
    statuses = [generate(theory, EnsembleSettings(members=1), seed).knowledge.status for seed in range(10)]
    return Measured((time.process_time() - began) / 10, f"verified with {statuses.count('verified')} of 10 seeds")


def links(data: Path, name: str, split: str) -> Measured:
    if name in SPARSE:
        train, held, others = sparse_graph(data, name, split)
    else:
        train, held, valid, test = (read(data / "kg" / name, stem) for stem in ("train", split, "valid", "test"))
        others = [*valid, *test]
    theory, began = revised([], train), time.process_time()
    knowledge = generate(theory, EnsembleSettings()).knowledge
    found, seconds = evaluate(knowledge, held, others), time.process_time() - began
    quality = f"{len(train):,} facts, {len(theory.terms):,} terms, MRR {found.mrr:.3f}, hits@10 {found.hits_at_10:.3f}"
    quality += f", {len(knowledge.models)} {knowledge.status}"
    if knowledge.voters:
        precision = "none" if found.plausible_precision is None else f"{found.plausible_precision:.2f}"
        quality += f"; `plausible` precision {precision}, recall {found.plausible_recall:.2f}"
        quality += f"; dismissed {found.dismissed:.2f}; {words(knowledge, held, others)}"
    return Measured(seconds, quality)


def chart(people: int = 1780, teams: int = 200, divisions: int = 20) -> Measured:
    """A rule of four variables over as many terms as can be verified."""
    lines = [f"member(p{i}, t{i % teams})" for i in range(people)]
    lines += [f"part_of(t{i}, d{i % divisions})" for i in range(teams)]
    lines += [f"heads(p{i}, d{i})" for i in range(divisions)]
    lines += ["forall p t d h: member(p, t) and part_of(t, d) and heads(h, d) -> approves(h, p)"]
    theory, began = revised([], read_kb("\n".join(lines), "chart")), time.process_time()
    knowledge = generate(theory, EnsembleSettings()).knowledge
    return Measured(
        time.process_time() - began, f"{len(theory.terms):,} terms, {len(knowledge.models)} {knowledge.status}"
    )


def sparse_graph(data: Path, name: str, split: str) -> tuple[list[Statement], list[Statement], list[Statement]]:
    """The facts among 1,000 terms around the busiest: nine tenths to learn, a twentieth to score, and the rest."""
    path = data / SPARSE[name]
    if path.is_dir():
        triples = {(x.predicate, *map(str, x.terms)) for fact in read(path, "train") for x in atoms(fact.formula)}
    elif path.suffix == ".gz":
        triples = flights(path, name)
    elif path.suffix == ".gml":  # it repeats some edges, which networkx refuses
        triples = {("links", *edge) for edge in re.findall(r"source (\d+)\s+target (\d+)", path.read_text())}
    else:
        triples = {("links", *line.split()) for line in path.read_text().splitlines()}
    edges = sorted(triples)
    graph = nx.Graph(edge[1:] for edge in edges)
    terms = set(list(nx.bfs_tree(graph, max(graph, key=graph.degree)))[:SPARSE_TERMS])
    facts = [Statement(Atom(edge[0], edge[1:])) for edge in edges if terms.issuperset(edge[1:])]
    part = np.random.default_rng(0).integers(20, size=len(facts))
    valid, test, train = ([fact for fact, n in zip(facts, part, strict=True) if min(n, 2) == i] for i in range(3))
    return (train, test, valid) if split == "test" else (train, valid, test)


def flights(path: Path, name: str) -> set[tuple[str, ...]]:
    """The routes among every third airport, or which airline leaves from which of them."""
    with gzip.open(path, "rt") as lines:
        rows = [(f"airline {row[0]}", row[2], row[4]) for row in csv.reader(lines)]
    kept = set(sorted({start for _, start, _ in rows})[::3])
    if name == "routes":
        return {("route", start, end) for _, start, end in rows if kept.issuperset((start, end))}
    return {("serves", airline, start) for airline, start, _ in rows if start in kept}


def words(knowledge: KnowledgeBase, held: Sequence[Statement], others: Sequence[Statement]) -> str:
    """How the probability does, and the words for the held-out facts that rank first for their head."""
    true, names = {fact.formula for fact in (*held, *others)}, list(knowledge.theory.terms)
    given, right, first, everyone = [], [], Counter[str](), np.arange(len(names))
    for name, (keys, probabilities) in knowledge.probabilities.items():
        keys, probabilities = keys[probabilities > 0], probabilities[probabilities > 0]
        given += probabilities.tolist()
        right += [Atom(name, (names[key // len(names)], names[key % len(names)])) in true for key in keys.tolist()]
        table, (plausible, dismissed) = scores(knowledge, name, everyone, everyone), unanimous(knowledge, name)
        table.flat[knowledge.closure.tables.true[name]] = -np.inf
        first.update(
            "plausible" if plausible[h, t] else "implausible" if dismissed[h, t] else "unknown"
            for h, t in enumerate(table.argmax(1))
            if Atom(name, (names[h], names[t])) in true
        )
    bins = np.digitize(given, PROBABILITY_EDGES)
    calibration = [
        f"{np.array(given)[bins == b].mean():.3f}: {np.array(right)[bins == b].mean():.3f} of {(bins == b).sum()}"
        for b in np.unique(bins)
    ]
    return f"first-ranked facts {dict(first)}; true, by probability {', '.join(calibration)}"


def countries(folder: Path, split: str, rules: str) -> Measured:
    """Average precision over every pair of a held-out country and a region."""
    theory, began = revised([], [*read(folder, "train"), *read_kb(rules, "rules")]), time.process_time()
    knowledge = generate(theory, EnsembleSettings()).knowledge
    held = {tuple(constants(fact.formula)) for fact in read(folder, split)}
    names = sorted({country for country, _ in held})
    heads, tails = (np.array([theory.terms[name] for name in side]) for side in (names, REGIONS))
    true = np.array([(country, region) in held for country in names for region in REGIONS])
    hits = true[np.lexsort((true, -scores(knowledge, "locatedin", heads, tails).ravel()))]
    precision = (np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].mean()
    return Measured(time.process_time() - began, f"AUC-PR {precision:.3f}, {knowledge.status}")


def pykeen(python: str, folder: Path) -> Measured:
    script = ROOT / "benchmarks/peers/pykeen_rotate.py"
    result = json.loads(subprocess.check_output([python, script, folder, str(PYKEEN_EPOCHS)]))
    return Measured(result["seconds"], f"MRR {result['mrr']:.3f}")


def figures(names: Sequence[str], data: Path, split: str) -> Iterator[tuple[str, Measured]]:
    for name in names:
        if name == "family":
            yield "family, one model", ours(family)
        elif name == "chart":
            yield "a four-variable rule", ours(chart)
        elif name.startswith("countries"):
            for label, rules in ("without rules", ""), ("with rules", COUNTRY_RULES):
                yield f"{name}, {label}", ours(countries, data / "kg" / name, split, rules)
        else:
            yield name, ours(links, data, name, split)


def main() -> None:
    names = ["family", "chart", "umls", "kinships", *SPARSE, "countries_s1", "countries_s2", "countries_s3", "wn18rr"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=f"default: {' '.join(names)}")
    parser.add_argument("--data", type=Path, required=True, help="holds kg/NAME/{train,valid,test}.txt and graphs/")
    parser.add_argument("--split", choices=["valid", "test"], default="test", help="choose settings on valid only")
    parser.add_argument("--pykeen", metavar="PYTHON", help="the interpreter of an environment that has PyKEEN")
    options = parser.parse_args()
    for row in figures(options.names, options.data, options.split):
        print(table_line(row), flush=True)
    if options.pykeen:
        print(table_line(["umls, PyKEEN RotatE", pykeen(options.pykeen, options.data / "kg/umls")]))


if __name__ == "__main__":
    main()
