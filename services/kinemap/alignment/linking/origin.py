"""Separates the clock's offset from the lags. Their sum is all that the times show, so this rests on what is usual."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.causes.laws import LATE
from kinemap.alignment.linking.clock import Clock, centre_and_spread
from kinemap.alignment.linking.em import Estimate
from kinemap.alignment.linking.model import LinkModel
from kinemap.alignment.linking.offsets import SURE
from kinemap.core.arrays import Floats
from kinemap.core.durations import HOUR, MINUTE

ZONE = 15 * MINUTE  # time zones differ by multiples of this
TIGHT = 10  # a lag is steady enough to be an effect's if it varies by less than a tenth of itself


class Origin(NamedTuple):
    clock: Clock
    noise: float  # the standard deviation of the steadiest lag, in seconds; rounding is in it
    estimate: "Origin | None" = None  # if the clock was given: what the times suggest

    def rivals(self, model: LinkModel) -> list["Origin"]:
        """The clocks to try this one against: a given one against the estimate, and an estimate against whole hours.

        Where every effect is slow, the shortest steady lag and the sharpest may both be those of an action that
        follows a change, and the true offset is lower. Or they are those of a slow cause, and the clocks are equal.
        """
        if not self.clock.is_steady or not (timing := model.timing):
            return []
        if self.estimate:
            return [self.estimate]
        own, offsets = float(self.clock.at_knots[0]), set()
        if self.noise > LATE:
            hours = (ahead // HOUR * HOUR for ahead in (own, timing.clock.at_knots[0] + self.noise))
            offsets = {float(hour) for hour in hours if hour < own - LATE}
        if own < -LATE and (self.noise > LATE or timing.lags.tick >= HOUR):
            offsets.add(0.0)
        return [Origin(self.clock.moved(offset - own), 0) for offset in sorted(offsets)]


def origin_of(estimate: Estimate, is_given: bool) -> Origin | None:
    if not (timing := estimate.model.timing):
        return None
    tick, cells = timing.lags.tick, [lags for _, lags in estimate.lags_by_cell()]
    if not cells or tick >= HOUR:
        return Origin(timing.clock, 0.0)
    found = _estimated(timing.clock, cells, tick)
    if not is_given:
        return found
    # A lag well away from 0 varies by nature, and not by the clock's jitter.
    return Origin(timing.clock, found.noise * (abs(centre_and_spread(cells[0], tick)[0]) < found.noise), found)


def _estimated(clock: Clock, cells: list[Floats], tick: float) -> Origin:
    """No effect comes long before its cause, so the shortest steady lag is put at 0.

    An offset close to a time zone's is then taken to be that, if the lags show that effects take time.
    """
    middles, spreads = np.transpose([centre_and_spread(lags, tick) for lags in cells])
    before = middles[0] - middles
    earliest = int(np.argmax(np.where(before > TIGHT * (spreads + tick), before, 0)))
    shortest, centre, spread, noise = cells[earliest], middles[earliest], spreads[earliest], float(spreads[0])
    clock = clock.moved(-centre)
    if not clock.is_steady:
        return Origin(clock, noise)

    unit, steady = max(ZONE, tick), middles[spreads <= TIGHT * (noise + tick)]
    lag = round(clock.at_knots[0] / unit) * unit - clock.at_knots[0]  # the shortest, if the offset were round
    low, middle, high = np.quantile(shortest, [0.1, 0.5, 0.9])
    is_skewed = high - middle > 1.5 * (middle - low) + tick and lag + low - centre >= 0
    differ = np.ptp(steady) > 2 * spreads.min() + tick
    in_doubt = SURE * spread / np.sqrt(len(shortest)) + max(tick, 1) / 2
    if abs(lag) <= in_doubt or 0 < lag <= max(MINUTE, SURE * spread, np.ptp(steady)) * (differ or is_skewed):
        clock = clock.moved(lag)
    return Origin(clock, noise)
