"""A command's start-up is mostly imports."""

import subprocess
import sys

from kinemap.app import all_services
from kinemap.cli.head_start import MODULES
from kinemap.jobs.cluster.tasks import FOR_JOBS, FOR_PIECES


def test_the_modules_of_a_head_start_exist_and_need_nothing_of_the_server_s():
    modules = dict.fromkeys(module for listed in MODULES.values() for module in listed)
    heavy = "sqlalchemy", "pydantic", "pandas", "gensim", "faiss", "networkx", "dask"
    script = f"import sys, kinemap.jobs.child, {', '.join(modules)}; print(*sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_importing_the_jobs_starts_no_python_thread():
    """The fork server imports them, and a forked child would inherit a thread's locks without the thread."""
    kinds = [kind for service in all_services() for kind in service.kinds]
    modules = {kind.work.partition(":")[0] for kind in kinds}
    modules.update(FOR_JOBS, FOR_PIECES, *MODULES.values(), *(kind.late_imports for kind in kinds))
    script = f"import threading, kinemap.jobs.child, {', '.join(modules)}; print(threading.active_count())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1"]
