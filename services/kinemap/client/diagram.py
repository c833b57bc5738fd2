"""A state machine as SVG with no script, which a notebook shows wherever it is opened.

States stand in a column. Each arrow leaves its state on a line of its own, so no two labels overlap: to the right if it
leads down the column or back to its state, and to the left if it leads up.
"""

from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

LINE, GAP, LANE, LETTER = 18, 14, 10, 7.3  # pixels; a letter is that of a 12-pixel monospace font
LABEL_CHARACTERS = 36
STYLE = 'font-family="monospace" font-size="12" fill="#222" style="background: white"'
ARROWHEAD = (
    '<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerUnits="userSpaceOnUse" markerWidth="9"'
    ' markerHeight="9" orient="auto"><path d="M0 0L8 4L0 8z" fill="#3b6ea5"/></marker>'
)


class Arrow(NamedTuple):
    source: str | None  # None opens a case
    target: str
    label: str
    events: float
    is_sure: bool


def machine_svg(arrows: Sequence[Arrow]) -> str:
    states = _in_order(arrows)
    place = {state: at for at, state in enumerate(states)}
    arrows = sorted(arrows, key=lambda arrow: abs(place[arrow.target] - place[arrow.source]))
    sides = [1 if place[arrow.target] >= place[arrow.source] else -1 for arrow in arrows]
    ends, tops = _ports(arrows, sides, place)
    names = [_short("(start)" if state is None else state) for state in states]
    half = LETTER * max(map(len, names)) / 2 + GAP
    reach = {1: half, -1: half}  # where the lanes begin on each side
    for arrow, side in zip(arrows, sides, strict=True):
        reach[side] = max(reach[side], half + LETTER * len(_short(arrow.label)) + GAP)
    parts, taken, most = [], list[tuple[int, int, float, float]](), max(arrow.events for arrow in arrows) or 1
    for arrow, side, (start, end) in zip(arrows, sides, ends, strict=True):
        low, high = sorted((start, end))
        busy = {lane for own, lane, top, bottom in taken if own == side and top <= high and low <= bottom}
        taken.append((side, lane := min(set(range(len(busy) + 1)) - busy), low, high))
        path = f"M{side * half:.0f} {start}H{side * (reach[side] + lane * LANE):.0f}V{end}H{side * half:.0f}"
        stroke = f'stroke-width="{0.7 + 2 * (arrow.events / most) ** 0.5:.1f}"' + ' stroke-dasharray="4"' * (
            not arrow.is_sure
        )
        parts.append(f'<path d="{path}" fill="none" stroke="#3b6ea5" {stroke} marker-end="url(#head)"/>')
        parts.append(_text(side * (half + 6), start - 4, "start" if side > 0 else "end", _short(arrow.label)))
    for name, top, below in zip(names, tops, tops[1:], strict=False):
        box = f'x="{-half:.0f}" y="{top}" width="{2 * half:.0f}" height="{below - top - GAP}" rx="6"'
        parts += f'<rect {box} fill="#eef3f9" stroke="#555"/>', _text(0, (top + below - GAP) / 2 + 4, "middle", name)
    left, right = (reach[side] + LANE * max((t[1] + 1 for t in taken if t[0] == side), default=1) for side in (-1, 1))
    size = f'width="{left + right:.0f}" height="{tops[-1]}" viewBox="{-left:.0f} 0 {left + right:.0f} {tops[-1]}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {STYLE}>{ARROWHEAD}{"".join(parts)}</svg>'


def _in_order(arrows: Sequence[Arrow]) -> list[str | None]:
    """Greedily, the state with the smallest share of its entries from those not yet placed."""
    left, order = list(dict.fromkeys(state for arrow in arrows for state in arrow[:2])), []

    def backward_share(state: str | None) -> float:
        entering = [arrow for arrow in arrows if arrow.target == state != arrow.source]
        total = sum(arrow.events for arrow in entering)
        return sum(arrow.events for arrow in entering if arrow.source in left) / total if total else -(state is None)

    while left:
        order.append(state := min(left, key=backward_share))
        left.remove(state)
    return order


def _ports(
    arrows: Sequence[Arrow], sides: Sequence[int], place: dict[str | None, int]
) -> tuple[list[list[int]], list[int]]:
    """The heights at which each arrow leaves and arrives, and the top of each state followed by the whole height."""
    # An end that faces up comes first, and short arrows lie inside long ones, so that few lines cross.
    ports = sorted(
        (own, side, (other > own) - (other < own), -other, number, end)
        for number, (arrow, side) in enumerate(zip(arrows, sides, strict=True))
        for end, (own, other) in enumerate([(place[arrow.source], place[arrow.target])[::way] for way in (1, -1)])
    )
    counts, tops = Counter(port[:2] for port in ports), [GAP]
    for at in range(len(place)):
        tops.append(tops[-1] + LINE * max(counts[at, 1], counts[at, -1]) + LINE // 2 + GAP)
    ends, used = [[0, 0] for _ in arrows], Counter[tuple[int, int]]()
    for own, side, _, _, number, end in ports:
        used[own, side] += 1
        ends[number][end] = tops[own] + LINE * used[own, side] - 2
    return ends, tops


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _short(text: str) -> str:
    """XML cannot hold control characters."""
    text = "".join(character if character.isprintable() else "\ufffd" for character in text[: LABEL_CHARACTERS + 1])
    return text if len(text) <= LABEL_CHARACTERS else text[: LABEL_CHARACTERS - 1] + "…"
