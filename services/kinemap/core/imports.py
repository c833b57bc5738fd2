"""Keeps a slow import out of a short-lived process."""

import sys
from importlib.abc import MetaPathFinder


class _NoPandas(MetaPathFinder):
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("this process runs without pandas", name=fullname)


def without_pandas() -> None:
    """For the rest of this process. Arrow would import pandas, if it is installed, to convert any list or array."""
    sys.meta_path.insert(0, _NoPandas())
