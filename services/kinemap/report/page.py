"""Joins a template, its data, the styles and the scripts into one HTML document."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2

from kinemap.core.alignment import CONFIDENT
from kinemap.core.durations import spoken
from kinemap.core.enums import enum_word
from kinemap.core.plurals import counted
from kinemap.report import words
from kinemap.report.licences import PLOTLY, notices
from kinemap.report.scores import score_of
from kinemap.v1.common_pb2 import Run, Trust

PACKAGE = "kinemap.report"
COMMON_SCRIPTS = [
    f"static/{name}.js" for name in ("text", "navigation", "finder", "download", "table", "labels", "plot")
]


@dataclass(frozen=True)
class Page:
    template: str
    context: Mapping[str, Any]  # for the template
    data: Mapping[str, Any]  # for the scripts, as JSON
    scripts: Sequence[str]  # besides the common ones


def render(run: Run, page: Page) -> str:
    sources = [
        files("plotly") / PLOTLY,
        *(files(PACKAGE) / name for name in (*COMMON_SCRIPTS, *page.scripts)),
    ]
    scripts = [source.read_text("utf-8") for source in sources]
    title = run.name or run.id
    return (
        _environment()
        .get_template(page.template)
        .render(
            page.context,
            run=run,
            title=title,
            trust=enum_word(Trust.DESCRIPTOR, run.verdict.trust),
            scores=[score_of(evidence) for evidence in run.verdict.evidence],
            data={**page.data, "title": title, "run": run.id, "confident": CONFIDENT},
            notices=notices([PLOTLY, *page.scripts]),
            policy=_policy(scripts),
            styles=(files(PACKAGE) / "static/report.css").read_text("utf-8"),
            scripts=scripts,
        )
    )


def _policy(scripts: Sequence[str]) -> str:
    """Forbids every request, and every script but these. Graphviz is WebAssembly, and plotly sets styles inline."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src 'wasm-unsafe-eval' {allowed}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'"
    )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(PACKAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    compact = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    environment.policies.update({"json.dumps_function": compact.encode, "json.dumps_kwargs": {}})
    environment.globals["words"] = words
    environment.filters.update(
        number="{:,.0f}".format, percent=words.percent, score="{:z,.3f}".format, sentence=words.sentence
    )
    environment.filters.update(spoken=spoken, signed=words.signed, counted=counted, json=json.dumps)
    return environment
