"""Audits beside pm4py's Declare conformance, and waits and comparisons beside `export events`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.harness import KINEMAP, Measured, Row, command, middle, ours, stopwatch
from benchmarks.merging import write_help_desk
from kinemap.core.settings import Settings
from kinemap.reasoning.audit.checking import check_all
from kinemap.reasoning.audit.events import Evidence
from kinemap.reasoning.audit.rules import read_rules, written
from kinemap.store.store import Store
from kinemap.traces.reading import TraceReader

CASES = 200_000
RUNS = 5
PM4PY = Path(__file__).parents[1] / ".tools/pm4py/bin/python"
PEER = Path(__file__).with_name("peers") / "pm4py_declare.py"
CONSTRAINTS = [
    ("precedence", "Triaged", "Escalated"),
    ("precedence", "Assigned", "In Progress"),
    ("precedence", "Resolved", "Closed"),
    ("precedence", "In Progress", "Resolved"),
    ("precedence", "Closed", "Archived"),
    ("response", "Resolved", "Closed"),
    ("response", "Waiting", "In Progress"),
    ("response", "Escalated", "Resolved"),
    ("response", "Triaged", "Assigned"),
    ("absence", "Escalated"),
]
TEMPLATES = {"precedence": "{1} only after {0}", "response": "{0} then {1}", "absence": "never {0}"}
RULES = "".join(
    f"r{number}: {TEMPLATES[template].format(*map(written, states))}\n"
    for number, (template, *states) in enumerate(CONSTRAINTS)
)


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    if not PM4PY.exists():
        raise FileNotFoundError(f"no {PM4PY}; docs/linking.md says how to install pm4py there")
    (folder := scratch / "analysing").mkdir()
    home, size = {"KINEMAP_HOME": str(folder / "home")}, f"{CASES:,} cases"
    write_help_desk(CASES, folder / "states.csv", folder / "laws.csv")
    command([KINEMAP, "align", folder / "states.csv", folder / "laws.csv", "--name", "large"], home)

    merged, findings, theirs = folder / "merged.parquet", folder / "findings.parquet", folder / "theirs.json"
    (rules := folder / "ten.rules").write_text(RULES)
    (constraints := folder / "ten.json").write_text(json.dumps({f"r{i}": each for i, each in enumerate(CONSTRAINTS)}))
    commands: list[list[object]] = [
        [KINEMAP, "export", "events", "large", "--out", merged],
        [KINEMAP, "audit", "large", rules, "--out", findings],
        [PM4PY, PEER, merged, constraints, theirs],
        *([KINEMAP, name, "large"] for name in ("waits", "compare")),
    ]
    turns = [[command(one, home) for one in commands] for _ in range(RUNS)]
    export, audit, script, waits, compare = map(middle, zip(*turns, strict=True))
    found = json.loads(theirs.read_text())
    audit = replace(audit, quality=f"the same {_agreed(findings, found['broken']):,} findings")
    peer = f"pm4py {found['version']}"
    yield Row("`kinemap audit`, ten rules", size, audit, peer, script, 10)
    both = Measured(export.seconds + script.seconds)
    yield Row("The same, with the export that pm4py needs", size, audit, f"`export events` and {peer}", both)
    yield Row("The checks alone", size, ours(_checks, folder / "home"), peer, Measured(found["seconds"]), 10)
    for name, own in ("waits", waits), ("compare", compare):
        yield Row(f"`kinemap {name}`", size, own, "`export events`, .parquet", export, 1)


def _agreed(findings: Path, theirs: dict[str, list[str]]) -> int:
    """Declare has no `pending` or `unknown`, so any finding stands for a deviation."""
    table = pq.read_table(findings, columns=["rule", "case"]).to_pydict()
    own = set(zip(table["rule"], table["case"], strict=True))
    if differing := own ^ {(rule, case) for rule, cases in theirs.items() for case in cases}:
        raise AssertionError(f"pm4py differs on {len(differing):,} findings, such as {min(differing)}")
    return len(own)


def _checks(home: Path) -> Measured:
    traces, rules = TraceReader(Store(Settings(home=home)), "large").read(), read_rules(RULES, "the rules")
    with stopwatch() as seconds:
        check_all(Evidence(traces), rules)
    return Measured(seconds[0])
