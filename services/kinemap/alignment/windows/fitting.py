"""Fits the models to a sample of whole cases."""

from dataclasses import asdict, dataclass
from typing import Any

from kinemap.alignment.inputs import hints_in
from kinemap.alignment.linking.link import link
from kinemap.alignment.publishing import save_learned
from kinemap.alignment.recovery.types import Recovery
from kinemap.alignment.replies.links import link_fields
from kinemap.alignment.updating.relinking import reach_of
from kinemap.alignment.windows.gathered import Window, gathered
from kinemap.alignment.windows.periods import Clock
from kinemap.core.alignment import Evidence, Verdict
from kinemap.jobs.job import Job
from kinemap.merged.segments.layout import Layout
from kinemap.store.products import Product, message_product
from kinemap.v1.alignment_pb2 import AlignResult


@dataclass(frozen=True)
class Fitted:
    layout: Layout
    verdict: Verdict
    reach: float  # the seconds within which a unit's actions lie of their changes

    @property
    def clocks(self) -> list[Clock]:
        """Of the state log, and then of each action log."""
        return [
            Clock(),
            *(Clock(log.clock_times, log.clock_ahead) if log.clock_times else Clock() for log in self.layout.logs),
        ]


def _rebuild(parts: dict[str, Any]) -> Fitted:
    verdict = parts["verdict"] | {"evidence": [Evidence(**score) for score in parts["verdict"]["evidence"]]}
    return Fitted(Layout.from_json(**parts["layout"]), Verdict(**verdict), parts["reach"])


FITTED: Product[Fitted] = Product("fitted", asdict, _rebuild)
RESULT = message_product("result", AlignResult)  # of the sample, or of one window


def fit(window: Window, job: Job) -> None:
    """Stores nothing unless the logs share cases."""
    if not (rows := gathered(window, job)) or not rows.has_both:
        return
    rows.forget_rows()
    states, laws, settings = rows.states.log, rows.laws.log, window.settings
    found = link(states, laws, rows.joining, False, hints_in(settings), job.seed, job.progress)
    if isinstance(found, Recovery) and found.links and found.learned and any(found.learned.models):
        save_learned(job, found.learned, settings)
        job.save(RESULT, link_fields(states, laws, found.links))
        job.save(FITTED, Fitted(window.layout.linked_by(found.links), found.verdict, reach_of(found.learned.models)))
