"""The rows to confirm: the answer sheet, and the command that takes it."""

import shlex
from collections.abc import Sequence
from typing import Any

from kinemap.client.alignment import answer_sheet
from kinemap.client.client import Client
from kinemap.core.enums import enum_word
from kinemap.report.sources import source_of
from kinemap.report.tables import Table, table_of
from kinemap.v1.alignment_pb2 import AlignMethod, AlignRequest
from kinemap.v1.common_pb2 import Run

ANSWERS = "answers.csv"
FORGOTTEN = "This run was given known rows by a version that did not keep them. Add them to the file again."
QUESTIONS = 6  # about rows, and as many about links


def questions_of(client: Client, run: Run, with_ids: bool, report_flags: Sequence[str]) -> tuple[dict[str, Any], Table]:
    """For the template, and the file of `kinemap review --out`. Its first rows are those of the menus."""
    review, settings = client.review(run, k=QUESTIONS), client._settings(run)
    links = review.link_questions if with_ids else []
    columns, rows = answer_sheet(review.questions, links, [*settings.known, *settings.known_links])
    sheet = table_of(columns, rows, total=len(rows))
    # A download that lacked some earlier answers would undo them.
    can_answer = len(sheet["rows"]) == len(rows) and (with_ids or not settings.known_links)
    context = {
        "questions": [(question, answer_sheet([question])[1]) for question in review.questions],
        "link_questions": links,
        "unasked_links": not with_ids and bool(review.link_questions),
        "can_answer": can_answer,
        "answers_file": ANSWERS,
        "align_again": align_again(client, run),
        "report_again": shlex.join(["kinemap", "report", _name(run), *report_flags]),
        "one_table": settings.one_table and run.kind == "align",
        "forgotten": FORGOTTEN if settings.HasField("known_file") else "",
    }
    return context, sheet if can_answer else table_of(columns, [], total=0)


def align_again(client: Client, run: Run, answers: str = ANSWERS) -> str:
    """The command that repeats an alignment with a file of answers."""
    if _is_answered_by_update(run):
        return shlex.join(["kinemap", "update", _name(run), "--known", answers])
    request = AlignRequest.FromString(run.request.value)
    return shlex.join(["kinemap", "align", *_logs(client, request), "--known", answers, *_flags(run, request)])


def _is_answered_by_update(run: Run) -> bool:
    """Aligning the first logs again would lose later exports, and logs imported for windows cannot be read whole."""
    return run.kind == "update" or bool(AlignRequest.FromString(run.request.value).window_events)


def _logs(client: Client, request: AlignRequest) -> list[str]:
    """The imported logs, so that no flag on how to read them is needed. Only a file can be joined by its rows."""
    if not request.one_table:
        return [request.states, request.laws]
    name = source_of(client, request.states).name
    return [f"./{name}" if name.startswith("-") else name]  # or it would be read as a flag


def _name(run: Run) -> str:
    """Of the repeated alignment. It needs one, so that the next command can refer to it."""
    return run.name if run.holds_name else run.id if _is_answered_by_update(run) else f"answered-{run.id}"


def _flags(run: Run, request: AlignRequest) -> list[str]:
    """Those that the dictionary depends on."""
    flags = ["--name", _name(run), "--force"]
    method = enum_word(AlignMethod.DESCRIPTOR, request.method)
    flags += ["--method", method] if method not in ("", "paper") else []  # the paper's method cannot be taught
    flags += ["--clock-offset", f"{request.clock_offset:.3f}"] if request.HasField("clock_offset") else []
    flags += [word for pair in request.matches for word in ("--match", f"{pair.state_column}={pair.law_column}")]
    flags += [word for column in request.ignored_columns for word in ("--ignore", column)]
    flags += ["--use-names"] if request.use_names else []
    return flags + (["--seed", str(run.seed)] if run.seed else [])
