"""How Jupyter shows an alignment: its verdict and its machine."""

import base64
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from kinemap.client.diagram import Arrow, machine_svg
from kinemap.core.enums import enum_word
from kinemap.core.errors import KinemapError
from kinemap.core.plurals import counted
from kinemap.v1.alignment_pb2 import AlignResult, DictionaryRow
from kinemap.v1.common_pb2 import TRUST_UNRELATED, Run, Trust

ARROWS = 30  # the transitions with the most events; more cannot be followed by eye
ROWS = 1000

# By run. A protobuf message can neither be subclassed nor hold a client, and its client may be closed by now.
_clients: dict[str, Callable[[], Any]] = {}


def displayable(run: Run, connect: Callable[[], Any]) -> Run:
    if run.result.Is(AlignResult.DESCRIPTOR):
        _clients[run.id] = connect
    return run


def run_html(run: Run) -> str | None:
    """None leaves any other run to its plain text."""
    if not run.result.Unpack(result := AlignResult()):
        return None
    verdict, counts = run.verdict, f"{counted(result.states, 'state')}, {counted(result.laws, 'action')}"
    counts += f", {counted(result.linked_cases, 'linked case')}" * bool(result.linked_cases)
    title = f"{run.name or run.id}: {enum_word(Trust.DESCRIPTOR, verdict.trust)}"
    lines = [f"Why: {verdict.reason}", *(f"Warning: {warning}" for warning in verdict.warnings)]
    lines += [f"What would help: {advice}" for advice in verdict.advice]
    body = f"<p><b>{escape(title)}</b> ({counts})</p>" + "".join(f"<p>{escape(line)}</p>" for line in lines)
    if verdict.trust != TRUST_UNRELATED and run.id in _clients:
        try:
            with _clients[run.id]() as client:
                body += _machine(client.dictionary(run, limit=ROWS))
        except KinemapError as error:
            body += f"<p>The machine cannot be drawn: {escape(str(error))}</p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # or a name with dollar signs would be typeset


def _machine(rows: Sequence[DictionaryRow]) -> str:
    from kinemap.core.alignment import CONFIDENT

    changes: dict[tuple[str | None, str], list[DictionaryRow]] = {}
    for row in (row for row in rows if row.HasField("target")):
        changes.setdefault((row.source if row.HasField("source") else None, row.target), []).append(row)
    arrows = [
        Arrow(
            *change,
            ", ".join("(automatic)" if row.automatic else row.law for row in own),
            sum(row.count for row in own),
            all(row.confidence >= CONFIDENT for row in own),
        )
        for change, own in changes.items()
    ]
    if not arrows:
        return ""
    picture = machine_svg(sorted(arrows, key=lambda arrow: -arrow.events)[:ARROWS])
    note = "Thicker arrows have more events, and dashed ones have an action that is in doubt."
    note += f" These are the {ARROWS} busiest; <code>dictionary_frame</code> has all." * (len(arrows) > ARROWS)
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.encode()).decode()}"
    return f'<img alt="The state machine" src="{source}"><p>{note}</p>'


Run._repr_html_ = run_html  # type: ignore[attr-defined]
