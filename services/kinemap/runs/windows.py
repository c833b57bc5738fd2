"""Whether a pipeline aligns in windows, and how large they are."""

from collections.abc import Callable

import psutil

from kinemap.core.errors import InvalidInput
from kinemap.core.settings import Settings
from kinemap.v1.alignment_pb2 import ALIGN_METHOD_LINKING, ALIGN_METHOD_UNSPECIFIED
from kinemap.v1.runs_pb2 import RunPipelineRequest

# These were measured on the generated help desk.
MEMORY_PER_BYTE = 6  # of CSV, to align it whole
MEMORY_PER_EVENT = 2500  # of a window: twice what it takes, as windows differ
LIBRARIES = 400 << 20
FEWEST_EVENTS = 50_000
PACKED = 5  # how much larger a .gz or .parquet file is taken to be as CSV
MOST_EVENTS = 4_000_000  # larger windows are no quicker, and leave fewer to share out


def choose_windows(request: RunPipelineRequest, settings: Settings, size_of: Callable[[str], int]) -> None:
    """Writes the choice into the requests, so that every attempt makes the same."""
    align, sources = request.alignment, [request.states, request.laws, *request.more_laws]
    logs = [source.import_log for source in sources if source.HasField("import_log")]
    obstacles = {
        "files, and no imported logs or simulations": len(logs) < len(sources),
        "separate files of states and of actions": align.one_table,
        "the method `linking`": align.method not in (ALIGN_METHOD_UNSPECIFIED, ALIGN_METHOD_LINKING),
        "no --gap": any(log.gap for log in logs),
        "no known links": bool(align.known_links),
    }
    needed = next((need for need, is_unmet in obstacles.items() if is_unmet), "")
    if needed and align.window_events:
        raise InvalidInput(f"windows need {needed}; leave out --window-events")
    if not needed and not align.HasField("window_events"):
        memory = settings.job_memory_mb << 20
        memory = memory if settings.cluster else min(memory, psutil.virtual_memory().total)
        files = [file for log in logs for file in (log.file, *log.more_files)]
        size = sum(
            size_of(file.upload_id) * (PACKED if file.name.lower().endswith((".gz", ".parquet")) else 1)
            for file in files
        )
        if MEMORY_PER_BYTE * size > memory:
            align.window_events = min(max((memory - LIBRARIES) // MEMORY_PER_EVENT, FEWEST_EVENTS), MOST_EVENTS)
    for log in logs:
        log.bucket_events = align.window_events
