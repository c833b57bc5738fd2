"""Lengths of time as people read and type them."""

import re

from kinemap.core.errors import InvalidInput

YEARS = -62_135_596_800, 253_402_300_800  # the starts of the years 1 and 10000
MINUTE, HOUR, DAY = 60, 3600, 86_400
SECONDS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": 1}
SPELLINGS = {"d": "d|days?", "h": "h|hrs?|hours?", "min": "m|mins?|minutes?", "s": "s|secs?|seconds?"}
AMOUNT = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
TYPED = re.compile("".join(rf"(?:(?P<{unit}>{AMOUNT}) ?(?:{words}) ?)?" for unit, words in SPELLINGS.items()))


def spoken(seconds: float) -> str:
    """The size alone, rounded to its two largest units: `2 h`, `4 h 58 min`, `0.3 s`."""
    size = abs(seconds)
    if size < 10:
        return f"{round(size, 3 if size < 0.1 else 1):g} s"
    step = next((small for large, small in ((DAY, HOUR), (HOUR, MINUTE)) if size >= large), 1)
    left, parts = round(size / step) * step, []
    for unit, length in SECONDS.items():
        count, left = divmod(left, length)
        parts += [f"{count:,} {unit}"] if count else []
    return " ".join(parts)


def seconds_in(text: str, flag: str, *, needs_unit: bool = False) -> float:
    """Reads `7200`, `2h`, `-90m` or `1h 30min`. A deadline `needs_unit`, as few would mean seconds by `7`."""
    typed = " ".join(text.lower().split())
    sign, size = -1 if typed.startswith("-") else 1, re.sub("^[+-] ?", "", typed)
    if re.fullmatch(AMOUNT, size):
        if needs_unit:
            raise InvalidInput(f"{flag} {text!r} has no unit; write it as in {size}d, {size}h or {size}s")
        return sign * float(size)
    if size and (found := TYPED.fullmatch(size)):
        return sign * sum(float(amount) * SECONDS[unit] for unit, amount in found.groupdict("0").items())
    advice = "write it as in 7d or 1h30m" if needs_unit else "give seconds, or units as in 2h, -90m or 1h30m"
    raise InvalidInput(f"{flag} {text!r} is no length of time; {advice}")
