"""A command's start-up is mostly imports."""

import subprocess
import sys

import pytest

from kinemap.app import all_services
from kinemap.cli.head_start import MODULES
from kinemap.jobs.cluster.tasks import FOR_JOBS, FOR_PIECES
from tests.processes import environment


def test_the_modules_of_a_head_start_exist_and_need_nothing_of_the_server_s():
    modules = dict.fromkeys(module for listed in MODULES.values() for module in listed)
    del modules[with_faiss := "kinemap.embedding.cases.jobs"]
    heavy = "sqlalchemy", "pydantic", "pandas", "gensim", "faiss", "networkx", "dask"
    loaded = f"print(*sys.modules.keys() & {heavy})"
    script = f"import sys, kinemap.jobs.child, {', '.join(modules)}; {loaded}; import {with_faiss}; {loaded}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == ["", "faiss"]


def test_a_command_that_runs_without_pandas_gives_it_back_to_its_program():
    script = """
import sys, pyarrow
from kinemap import cli
cli._run = lambda arguments: pyarrow.array([1])
sys.argv = ["kinemap", "waits"]
cli.main()
print("pandas" in sys.modules, pyarrow.table({"a": [1]}).to_pandas().shape)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False (1, 1)\n"


@pytest.mark.parametrize(
    ("code", "library"),
    [
        ("from kinemap import cli; cli.main(['--help'])", "numpy"),
        ("from kinemap import cli; sys.argv[1:] = 'audit', '-h'; cli.main()", "numpy"),
        ("import kinemap.traces.reading", "pyarrow"),
        ("import kinemap.app", "sqlalchemy"),
    ],
)
def test_a_slow_library_is_not_imported_early(code, library):
    script = f"import atexit, sys; atexit.register(lambda: print({library!r} in sys.modules)); {code}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split()[-1] == "False"


def test_only_a_clock_that_drifts_imports_scipy_s_statistics():
    script = """
import sys, numpy as np, kinemap.alignment.linking.link
from kinemap.alignment.linking.clock import Clock
times, noise = np.arange(1000) * 1e4, np.random.default_rng(0).normal(0, 20, 1000)
for rate in 0, 1e-4:
    clock = Clock.steady(0, (0, 1e7)).refitted(times, noise - rate * times, 1)
    print(round(np.ptp(clock.at_knots), -1), "scipy.stats" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0.0 False\n1000.0 True\n"


def test_importing_the_jobs_starts_no_python_thread():
    """The fork server imports them, and a forked child would inherit a thread's locks without the thread."""
    kinds = [kind for service in all_services() for kind in service.kinds]
    modules = {kind.work.partition(":")[0] for kind in kinds}
    modules.update(FOR_JOBS, FOR_PIECES, *MODULES.values(), *(kind.late_imports for kind in kinds))
    script = f"import threading, kinemap.jobs.child, {', '.join(modules)}; print(threading.active_count())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1"]


def test_without_a_cluster_a_run_loads_no_dask():
    script = """
import sys
from kinemap import cli
try:
    cli.main(["generate"])
finally:
    print("loaded:", *sys.modules.keys() & {"dask", "distributed", "kinemap.jobs.engine"})
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines()[-1] == "loaded: kinemap.jobs.engine"


@pytest.mark.parametrize("words", [["generate"], ["serve", "--listen", "127.0.0.1:0"]])
def test_a_cluster_without_dask_names_the_extra(words):
    script = f"import sys; sys.modules['distributed'] = None; from kinemap import cli; cli.main({words})"
    variables = environment({"KINEMAP_CLUSTER": "tcp://127.0.0.1:0"})
    ended = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1 and "kinemap[cluster]" in ended.stderr and "Traceback" not in ended.stderr
