"""The report on a run."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from kinemap.client.analysis import Rules
from kinemap.client.client import Client
from kinemap.client.connection import AnyPath
from kinemap.client.runs import RunLike
from kinemap.core.alignment import ALIGNMENTS
from kinemap.core.errors import InvalidInput, WrongState
from kinemap.formats.output import replacing
from kinemap.formats.text import extension
from kinemap.report.alignment import alignment_page
from kinemap.report.knowledge import knowledge_page
from kinemap.report.mapping import map_page
from kinemap.report.page import Page, render
from kinemap.report.withheld import withheld_page
from kinemap.v1.common_pb2 import RUN_STATE_SUCCEEDED, Run


def write_report(
    client: Client, run: RunLike, path: AnyPath, *, cases: bool | Sequence[str] = False, rules: Rules | None = None
) -> None:
    """Saves one HTML file, which needs no network, on an alignment, a map or a knowledge base.

    It holds no case's id or time, unless `cases` is true (for a few linked cases) or lists the ids of some.
    `rules` are audited in place of the suggested ones.
    """
    path = Path(path)
    if extension(path.name) not in (".html", ".htm"):
        raise InvalidInput(f"a report is a web page; end {path.name!r} in .html")
    found = client.get_run(run)  # from here on by id, so that a name that moves cannot mix two runs
    label = found.name or found.id
    named = [cases] if isinstance(cases, str) and cases else cases
    pages: dict[str, Callable[[Client, Run], Page]] = {
        **dict.fromkeys(ALIGNMENTS, partial(alignment_page, file=path.name, cases=named, rules=rules)),
        "map": map_page,
        "create-kb": knowledge_page,
    }
    if found.kind not in pages:
        raise WrongState(f"{label} is a run of kind {found.kind}; name an alignment, a map or a knowledge base")
    if found.state != RUN_STATE_SUCCEEDED:
        raise WrongState(f"{label} has no result to report on; see `kinemap runs watch {found.id}`")
    if cases and found.kind not in ALIGNMENTS:
        raise WrongState(f"{label} is not an alignment, so it has no cases to draw; leave out --cases")
    if rules is not None and found.kind not in ALIGNMENTS:
        raise WrongState(f"{label} is not an alignment, so it has no cases to audit; leave out --rules")
    page = (None if cases else withheld_page(client, found)) or pages[found.kind](client, found)
    html = render(found, page)
    with replacing(path) as stream:
        stream.write(html.encode())
