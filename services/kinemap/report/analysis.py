"""The report's sections on waits, rules and changes. They hold no case's id or time, and no actor."""

from contextlib import suppress
from typing import Any

from kinemap.client.analysis import Rules
from kinemap.client.client import Client
from kinemap.core.errors import InvalidInput, LimitExceeded, WrongState
from kinemap.report import analysis_words as words
from kinemap.v1.common_pb2 import Run

ROWS = 20  # of each table but that of the user's rules


def analysis_of(client: Client, run: Run, rules: Rules | None) -> dict[str, Any]:
    """A part that the logs cannot have is None. `stays` has each state's median."""
    checked = client.suggest_rules(run).rules if rules is None else client.audit(run, rules, k=0).rules
    found: dict[str, Any] = dict.fromkeys(["waits", "comparison"]) | {"stays": [], "rows": ROWS}
    found["quantities"] = words.QUANTITIES
    found |= {"rules": words.rules_table(checked), "are_taught": rules is not None, "no_quantile": words.NO_QUANTILE}
    with suppress(LimitExceeded):
        waits = client.waits(run, who="")
        found["waits"] = words.waits_tables(waits)
        found["stays"] = [(wait.state, wait.median) for wait in waits.states if wait.HasField("median")]
    with suppress(InvalidInput, LimitExceeded, WrongState):  # there are no times, or all cases begin at once
        compared = client.compare(run)
        found["comparison"] = words.comparison_sentence(compared), words.differences_table(compared.differences)
    return found
