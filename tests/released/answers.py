"""What a frozen home is asked, once when it is written and again by every later version."""

import zlib


def answers(client):
    def digest(value):
        return zlib.crc32(repr(value).encode())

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
