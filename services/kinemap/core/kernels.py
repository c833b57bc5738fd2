"""Numba's cache of machine code, made safe across files and quick to read. `parallel.kernel` is the way in."""

# mypy: disable-error-code="misc, no-untyped-call, attr-defined"
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.cpython.hashing  # registers the one set of symbols that cached code may need and `numba` itself lacks
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from kinemap.core.progress import on_compiling

# Absolute imports at the top of a module: a kernel can use no others.
_IMPORT = re.compile(r"^(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)


def compiled(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    dispatcher._cache = _Cache(function)
    rtsys.initialize(dispatcher.targetctx)  # cached code needs the runtime; done here, forked jobs inherit it
    return dispatcher


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        """Numba watches a kernel's own file alone, though it compiles in the functions and constants of others."""
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, _stamp(function.__module__))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler and scipy.linalg, which compiled code does not need."""
        found = self._load_overload(signature, context)
        for listener in on_compiling if found is None else ():
            listener()
        return found


@functools.cache
def _stamp(module: str) -> str:
    """A digest of the module and of all that it imports from its own package, directly or not."""
    package = module.partition(".")[0]
    root = Path(str(sys.modules[package].__file__)).parent
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        first, *rest = name.split(".")
        if first != package or name in sources:
            continue
        path = root.joinpath(*rest)
        files = [path.with_suffix(".py")] if rest else []
        sources[name] = "".join(file.read_text("utf-8") for file in [*files, path / "__init__.py"] if file.is_file())
        for plain, parent, members in _IMPORT.findall(sources[name]):
            pending += [plain or parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
