"""The two short pandas scripts that link cases by their times. Each gives a law case for each state case."""

import pandas as pd


def equal_times(changes: pd.DataFrame, actions: pd.DataFrame) -> pd.Series:
    """A join on equal times, in which a time that many cases have counts for little."""
    sides = (side[["case", "time"]].drop_duplicates() for side in (changes, actions))
    met = pd.merge(*sides, on="time", suffixes=("", "_law"))
    return _elected(met.assign(vote=1 / met.groupby("time")["case"].transform("size")))


def nearest_times(changes: pd.DataFrame, actions: pd.DataFrame) -> pd.Series:
    sides = (side[["case", "time"]].sort_values("time", kind="stable") for side in (changes, actions))
    return _elected(pd.merge_asof(*sides, on="time", suffixes=("", "_law"), direction="nearest").assign(vote=1))


VOTES = {"a pandas join on equal times": equal_times, "pandas' merge_asof": nearest_times}


def _elected(met: pd.DataFrame) -> pd.Series:
    totals = met.groupby(["case", "case_law"], sort=False, as_index=False)["vote"].sum()
    return totals.sort_values("vote", kind="stable").drop_duplicates("case", keep="last").set_index("case")["case_law"]
