import subprocess
import sys

from tests.processes import environment

KERNEL = """
import numpy as np
from kinemap.core.parallel import kernel
from made.middle import STEP

@kernel
def total(count):
    return np.arange(count).sum() + STEP
"""
PROBE = """
from kinemap.core.progress import on_compiling
from made.top import total

on_compiling.append(lambda: print("compiling"))
print(total(4), len(total.stats.cache_hits))
"""


def test_a_cached_kernel_is_reused_until_a_file_that_it_imports_changes(tmp_path):
    package = tmp_path / "made"
    package.mkdir()
    files = {"__init__": "", "top": KERNEL, "middle": "from made import (\n    bottom,\n)\nSTEP = bottom.STEP\n"}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)

    def answer_and_hits(step):
        (package / "bottom.py").write_text(f"STEP = {step}\n")
        variables = environment({"PYTHONPATH": tmp_path})
        return subprocess.check_output([sys.executable, "-c", PROBE], env=variables, text=True).split()

    answers = [answer_and_hits(step) for step in (10, 10, 200)]  # of another length, or bytecode may seem fresh
    assert answers == [["compiling", "16", "0"], ["16", "1"], ["compiling", "206", "0"]]
