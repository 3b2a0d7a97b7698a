"""
Predictions from only five values of a parameter, in all parts of the real studies.

    PYTHONPATH=../shared/bench python tests/benchmarks/real_windows.py

Along each parameter with six values or more, the first, the middle and the last five that leave
one over are fitted, and the next two are predicted. Many of these windows end at a change of
regime, so this shows the large errors that a median hides.
"""

import sys

import numpy as np
import pandas as pd
from cases import Case, real
from scoreboard import HERE, intervals, ours, ruler

FOLDER = HERE.parent / "data" / "scaling"


def windows(case):
    table = pd.read_csv(FOLDER / f"{case.name}.csv")
    table = table.merge(case.truth[["callpath", "metric"]].drop_duplicates())
    keys = ["callpath", "metric", *case.parameters]
    for axis in case.parameters:
        values = np.unique(table[axis])
        values = values[:: max(1, len(values) // 10)]
        for start in set(np.linspace(0, len(values) - 6, 3 if len(values) > 5 else 0, dtype=int)):
            train = table[table[axis].isin(values[start : start + 5])]
            later = table[table[axis].isin(values[start + 5 : start + 7])]
            seen = train.groupby([key for key in keys if key != axis])[axis].nunique()
            truth = later.groupby(keys, as_index=False)["value"].median()
            truth = truth.merge(seen[seen >= 3].index.to_frame(index=False))
            if len(truth) and (train[case.parameters].nunique() >= 3).all():
                yield Case(case.name, train, truth[train.columns], axis)


def judged(case):
    predicted, _ = ours(case)
    row = {"covered": intervals(case, predicted)["covered"]}
    for name, values in (("ours", predicted["value"].to_numpy()), ("ruler", ruler(case))):
        misses = np.abs(np.log(values / case.truth["value"].to_numpy()))
        row |= {name: np.median(misses), f"{name}, off by 3 times": np.mean(misses > np.log(3))}
    return row


def main():
    rows = [
        {"group": study["group"], **judged(window)}
        for case, study in real(FOLDER)
        for window in windows(case)
    ]
    groups = pd.DataFrame(rows).groupby("group").mean()
    typical = np.expm1(np.exp(np.log(groups[["ours", "ruler"]].clip(lower=0.01)).mean()))
    print(groups.round(3).to_string(), f"{len(rows)} windows", sep="\n")
    print(pd.concat([typical, groups.drop(columns=typical.index).mean()]).map("{:.1%}".format))
    return int(typical["ours"] > typical["ruler"])


if __name__ == "__main__":
    sys.exit(main())
