"""What cases are called: in their own log, and in the merged log."""

from collections.abc import Sequence

from kinemap.core.log import Log

LAW_PREFIX = "law:"


def case_ids(log: Log) -> Sequence[str]:
    """A log without ids numbers its cases from 1."""
    return log.cases or [str(number + 1) for number in range(len(log))]
