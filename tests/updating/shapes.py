"""The help desk's rows in the other shapes that logs have."""

import random
from itertools import pairwise

from tests.updating.exports import without


def one_table(statuses, actions):
    laws = [row for row in actions if row["action"] != "comment"]
    rows = [row | {"action": law["action"]} for row, law in zip(statuses, laws, strict=True)]
    comments = [row for row in actions if row["action"] == "comment"]
    return [
        rows + [{"case": row["truth"], "at": row["at"], "action": "comment", "ref": row["ref"]} for row in comments]
    ]


def field_history(statuses, actions):
    """With no row for a ticket's first state, which is only the next one's old value."""
    rows = [
        {"case": row["case"], "at": row["at"], "field": "Status", "old": last["status"], "new": row["status"]}
        | {"ref": row["ref"]}
        for last, row in pairwise(statuses)
        if last["case"] == row["case"]
    ]
    return rows, actions


def two_action_logs(statuses, actions):
    late = {"resolve", "close", "archive", "time_out"}
    others = [row for row in actions if row["action"] in late]
    return statuses, [row for row in actions if row["action"] not in late], without(others, "case")


def guessed(statuses, actions):
    """The importer takes the user for the case, and linking finds the order."""
    rng = random.Random(0)
    return statuses, [
        {"user": rng.choice("abcde"), "customer_id": row["case"], **without([row], "case")[0]} for row in actions
    ]


SHAPES = {
    "no cases": lambda statuses, actions: (statuses, without(actions, "case")),
    "one table": one_table,
    "field history": field_history,
    "two action logs": two_action_logs,
    "a guessed case": guessed,
}
