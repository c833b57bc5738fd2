"""A verdict's scores as the page shows them: in words, and on a bar."""

import math
from dataclasses import dataclass

from kinemap.core.enums import enum_word
from kinemap.v1.common_pb2 import Better, Evidence

# Version 0.1.0 and method `paper` store no title or direction with a score. By name: the title, which way is good, and
# the meaning where the stored one needs the papers.
UNTITLED = {
    "order_explained": (
        "Order explained",
        "higher",
        "How well the transitions predict the next law: 0 is no better than the laws' frequencies, and 1 is as well as"
        " the last three laws do. The control joins the same states at random",
    ),
    "advantage": (
        "Lead over a random system",
        "higher",
        "How much better these transitions predict an event than the same states joined at random: 0 is no better,"
        " and 0.7 is twice as well",
    ),
    "frequency_gap": ("Gap in frequencies", "lower", ""),
    "mean_confidence": ("Mean confidence", "higher", ""),
    "dwell_distance": ("Gap in waiting times", "lower", ""),
    "coincidence": ("Changes at the time of an action", "higher", ""),
    "connected": ("Steps that fit together", "higher", ""),
    "contradicted": ("Steps ruled out", "lower", ""),
    "missing": ("Steps with no counterpart", "lower", ""),
    "drift": ("Gap in rates", "lower", "How far the two logs' rates differ beyond chance: 0.7 is about twofold"),
    "seen_once": ("Steps seen only once", "lower", ""),
    "settled": ("Mean confidence", "higher", ""),
    "predictive_score": (
        "Fit of the method chosen",
        "higher",
        "How well it would predict a new case, where 0 is perfectly. The control is the other method",
    ),
    "midpoint_fit": (
        "Fit of the common space",
        "higher",
        "How well a law's vector shows where its states lie: 1 is perfectly, and 0 or less not at all."
        " The control shuffles the laws",
    ),
    "stability": ("Stable matches", "higher", ""),
    "neighbour_cosine": ("Closeness to the nearest target", "higher", ""),
    "held_out_found": ("Test pairs found", "higher", ""),
    "held_out_first": ("Test pairs found first", "higher", ""),
    "paper_top10": ("Laws in the first tenth", "higher", ""),
    "paper_average": ("Mean place", "lower", ""),
    "paper_recovery": ("Laws nearest their own transition", "higher", ""),
}


@dataclass(frozen=True)
class Score:
    name: str
    title: str
    meaning: str
    better: str  # higher, lower, or empty
    value: float
    control: float | None
    needed: float | None
    passed: bool | None
    is_titled: bool  # if not, it may have had a bound that the run did not store

    @property
    def ends(self) -> tuple[float, float]:
        """Of the bar: round numbers around 0, 1 and every mark. A bound far below 1 sets a finer scale."""
        unit = 4 * self.needed if self.needed and 0 < self.needed < 0.1 else 1
        unit = max(unit, 1.25 * self.needed) if self.needed and self.needed > 1 else unit  # room beyond the bound
        marks = [mark for mark in (self.value, self.control, self.needed) if mark is not None and math.isfinite(mark)]
        low, high = min([0, *marks]), max([unit, *marks])
        step = 10 ** math.floor(math.log10(high - low)) / 2
        return step * math.floor(low / step), step * math.ceil(round(high / step, 9))

    def text(self, mark: float) -> str:
        """A count, which its bound or its size gives away, has no decimals."""
        is_count = self.value % 1 == 0 and max(self.value, self.needed or 0) > 1
        decimals = 0 if abs(mark) >= 100 or (is_count and mark % 1 == 0) else 1 if abs(mark) >= 10 else 3
        return f"{mark:z,.{decimals}f}"

    def place(self, mark: float) -> str:
        """Along the bar, as a CSS length."""
        low, high = self.ends
        return f"{min(max((mark - low) / (high - low), 0), 1):.1%}"


def score_of(evidence: Evidence) -> Score:
    title, better, meaning = evidence.title, enum_word(Better.DESCRIPTOR, evidence.better), ""
    if not title:
        title, better, meaning = UNTITLED.get(evidence.name, (evidence.name.replace("_", " "), better, ""))
    return Score(
        name=evidence.name,
        title=title[:1].upper() + title[1:],
        meaning=meaning or evidence.meaning,
        better=better,
        value=evidence.value,
        control=evidence.control if evidence.HasField("control") else None,
        needed=evidence.needed if evidence.HasField("needed") else None,
        passed=evidence.passed if evidence.HasField("passed") else None,
        is_titled=bool(evidence.title),
    )
