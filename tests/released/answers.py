"""What a frozen home is asked, once when it is written and again by every later version."""

import json
import tempfile
import zlib
from functools import partial
from pathlib import Path

from kinemap.v1.updates_pb2 import NewAction
from tests.updating.exports import tickets


def digest(value):
    return zlib.crc32(repr(value).encode())


def answers(client):
    is_linked = any(client.list_runs(name="linked"))  # from 0.2.0
    is_updated = any(client.list_runs(name="updated"))  # from 0.3.0
    later = (_linked_answers(client) if is_linked else {}) | (_segmented_answers(client) if is_updated else {})
    return _first_answers(client) | later


def _exported(run, export, *columns):
    with tempfile.TemporaryDirectory() as folder:
        export(run, path := Path(folder, "rows.jsonl"))
        rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [len(rows), digest([[row[column] for column in columns] for row in rows])]


def _segmented_answers(client):
    found = {}
    for run in "several", "updated", "windows":
        found[run] = [
            digest([[row.law, row.source, row.target, row.count, row.confidence] for row in client.dictionary(run)]),
            _exported(run, client.export_cases, "state_case", "law_case", "confidence", "merged"),
            _exported(run, client.export_events, "state_case", "law_case", "time", "law", "from", "to", "log"),
        ]
    (commit,) = client.link("several", [NewAction(law="commit", columns={"message": "Fix T-1005"})], log="commits.csv")
    found["live link"] = commit.candidates[0].state_case
    found["precedents"] = len(client.similar("updated", tickets(150)[0][0]["case"]).answers[0].precedents)
    return found


def _linked_answers(client):
    exported = partial(_exported, "linked")
    return {
        "linked dictionary": [[row.law, row.source, row.target, row.confidence] for row in client.dictionary("linked")],
        "linked cases": exported(client.export_cases, "state_case", "law_case", "confidence"),
        "merged log": exported(client.export_events, "state_case", "law_case", "law", "from", "to", "law:agent"),
    }


def _first_answers(client):
    return {
        "dictionary": [[row.law, row.source, row.target, row.confidence] for row in client.dictionary("tickets")],
        "between": client.between("tickets", "New", "Closed")[0].law,
        "nearest": [neighbour.token for neighbour in client.nearest("words", "left")],
        "vector": client.vectors("tickets", ["assign"]).tolist(),
        "transformed": client.transform("tickets", [1.0] * 8).round(2).tolist(),
        "translation": list(client.translate("tickets", ["assign", "solve", "close"]).tokens),
        "findings": [[finding.sequence, finding.fault.position] for finding in client.findings("findings")],
        "matches": [[match.source, match.target] for match in client.matches("renamed")],
        "log": digest(list(client.log("walks"))),
        "world": list(client.world("imported").laws),
        "answers": [client.kb.ask("family", fact).answer for fact in ("parent(ann, bob)", "parent(bob, ann)")],
        "clouds": sorted(cloud.term for cloud in client.kb.clouds("family")),
        "cancelled": client.get_run("cancelled").error.status,
    }
