"""Makes a few hundred tickets a long history, in the processes that compute."""

import os

SMALL_SEGMENTS = """
from kinemap.alignment import jobs
from kinemap.alignment.updating import first, scope
from kinemap.merged.segments import history, pieces

history.SEGMENT_ROWS = pieces.SEGMENT_ROWS = 100
scope.full_sample = lambda log: 300
"""
PREPARED_BY_ALIGN = "jobs.LONG_HISTORY = 0"
ALL_CUT_AT_ONCE = "first.FEWEST_CUT = 10**6"


def python_path(folder, setting):
    """A PYTHONPATH under which every Python starts with small segments and this setting."""
    (folder / "sitecustomize.py").write_text(SMALL_SEGMENTS + setting)
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
