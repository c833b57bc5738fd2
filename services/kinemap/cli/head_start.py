"""Makes short commands shorter: the jobs' libraries load on another core while the command loads its own."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

# In the order of need. A job is forked once its `jobs` module has loaded, so what it imports later comes before that.
_READING = "kinemap.formats.logs.read", "kinemap.world.jobs"
_ALIGNING = (
    *_READING,
    *("kinemap.embedding.cooccurrence", "kinemap.embedding.jobs"),
    *("kinemap.alignment.linking.link", "kinemap.alignment.recovery.decipher.solve", "kinemap.alignment.jobs"),
    "numba.np.arraymath",  # which reading a cached kernel imports
)
_FORECASTING = "kinemap.embedding.cases.jobs", "numba.np.arraymath"  # in case the space is still to be trained
MODULES: dict[tuple[str, ...], Sequence[str]] = {
    ("align",): _ALIGNING,
    ("update",): ("kinemap.formats.logs.read", "numba.np.arrayobj", "kinemap.alignment.updating.jobs"),
    ("demo",): _ALIGNING,
    ("forecast",): _FORECASTING,
    ("similar",): _FORECASTING,
    ("import", "log"): _READING,
    ("import",): (),
    ("map",): (),
}
ANALYSES = "audit", "waits", "compare"
READERS = *ANALYSES, "export", "forecast", "similar"  # of merged logs, in the command's own process


def computes_here(arguments: Sequence[str]) -> bool:
    return not (os.environ.get("KINEMAP_SERVER") or {"-h", "--help"}.intersection(arguments))


def imports_for(arguments: Sequence[str]) -> AbstractContextManager[None]:
    if not arguments or arguments[0] not in READERS:
        return nullcontext()
    from kinemap.core.imports import without_pandas

    return without_pandas()


def head_start_for(arguments: Sequence[str]) -> AbstractContextManager[None]:
    modules = MODULES.get(tuple(arguments[:2]), MODULES.get(tuple(arguments[:1])))
    if modules is None or os.environ.get("KINEMAP_CLUSTER") or not computes_here(arguments):
        return nullcontext()
    from kinemap.jobs.forkserver import head_start

    return head_start(modules)
