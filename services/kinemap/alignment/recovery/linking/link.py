"""Links two logs: cases first, then events, and then the dictionary is counted."""

from dataclasses import replace

import numpy as np

from kinemap.alignment.recovery.linking.cases.ids import namesakes
from kinemap.alignment.recovery.linking.causes.events import Events
from kinemap.alignment.recovery.linking.causes.streams import join_streams
from kinemap.alignment.recovery.linking.dictionary import counted
from kinemap.alignment.recovery.linking.logs import Logs
from kinemap.alignment.recovery.linking.result import links_of
from kinemap.alignment.recovery.linking.second_clock import better_clock
from kinemap.alignment.recovery.linking.sharing import sharing_of
from kinemap.alignment.recovery.linking.table import join_rows, table_sharing
from kinemap.alignment.recovery.linking.verdict import judged
from kinemap.alignment.recovery.types import Hints, Joining, Recovery
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.core.parallel import together
from kinemap.core.progress import Progress, portion


def link(
    states: Log, laws: Log, joining: Joining, insist: bool, hints: Hints, seed: int, progress: Progress
) -> Recovery | None:
    """None if the logs show no case in common. With `insist`, ids that are too few to test are trusted."""
    rng = np.random.default_rng(seed)
    progress(0, "looking for shared cases")
    ids_rng = rng.spawn(1)[0]
    logs, named = together(
        lambda: Logs.of(states, laws, hints, rng),
        lambda: namesakes(states.cases or (), laws.cases or (), joining.rows is not None, ids_rng),
    )
    namesake = logs.in_timelines(named) if states.cases else np.full(len(states), UNLINKED)
    if joining.rows is not None:
        sharing = table_sharing(logs, namesake, joining.rows)
    elif found := sharing_of(logs, namesake, joining.clock_offset, insist, rng, portion(progress, 0.05, 0.6)):
        sharing = found
    else:
        return None
    shortlist, merged = sharing.shortlist, sharing.shortlist.merged
    if not len(merged):
        return None

    events, progress_of_events = Events.unlinked(len(states.tokens), len(laws.tokens)), portion(progress, 0.6, 0.85)
    if sharing.basis == "events" and sharing.timing:
        join_streams(events, logs.states, logs.laws, shortlist, sharing.timing)
    else:
        state, law = shortlist.state[merged], shortlist.law[merged]
        if sharing.timing and (better := better_clock(logs, state, law, sharing.timing, rng)):
            is_given = joining.clock_offset is not None
            sharing = replace(sharing, better_timing=better) if is_given else replace(sharing, timing=better)
        paired = sharing.logs.paired(state, law, sharing.timing)
        if joining.rows is None:
            events.infer(paired, rng, progress_of_events)
        else:
            join_rows(events, paired, joining.rows, rng, progress_of_events)
    progress(0.85, "counting")
    links = links_of(sharing, events)
    if sharing.timing is None:
        states, laws = replace(states, times=None), replace(laws, times=None)
    return judged(*counted(states, laws, links, hints), links, sharing)
