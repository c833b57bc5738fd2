"""Keeps a slow import out of a short-lived process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _NoPandas:
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("this process runs without pandas", name=fullname)


@contextmanager
def without_pandas() -> Iterator[None]:
    """On every thread. Arrow would import pandas, if it is installed, to convert any list or array."""
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
