"""Tests use BLAS as jobs do. Its idle threads spin, which makes small products several times as slow on busy cores.

This is apart from tests/conftest.py because it has to run before NumPy is imported.
"""

import os

from kinemap.jobs.forkserver import ONE_BLAS_THREAD

os.environ.update(ONE_BLAS_THREAD)
