"""The notices of the libraries that a page embeds. A page travels alone, so it carries their licences too."""

from collections.abc import Collection
from importlib.resources import files
from typing import NamedTuple

PLOTLY = "package_data/plotly.min.js"  # in the package `plotly`
VIZ = "vendor/viz-global.js"


class Library(NamedTuple):
    script: str  # that holds it
    name: str
    licence: str
    source: str
    file: str  # in vendor/licences


LIBRARIES = [
    Library(PLOTLY, "plotly.js", "MIT License", "https://github.com/plotly/plotly.js", "plotly.txt"),
    Library(VIZ, "Viz.js", "MIT License", "https://github.com/mdaines/viz-js", "viz-js.txt"),
    Library(VIZ, "Graphviz", "Eclipse Public License 2.0", "https://gitlab.com/graphviz/graphviz", "graphviz.txt"),
    Library(VIZ, "Expat", "MIT License", "https://github.com/libexpat/libexpat", "expat.txt"),
]


def notices(scripts: Collection[str]) -> list[tuple[Library, str]]:
    """The libraries in these scripts, each with the text of its licence."""
    folder = files("kinemap.report") / "vendor/licences"
    return [(library, (folder / library.file).read_text("utf-8")) for library in LIBRARIES if library.script in scripts]
