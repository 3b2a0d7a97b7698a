import numpy as np
import pandas as pd

import jupyter_perfwizard as pw


def test_every_study_is_followed_where_measured_and_stays_positive_beyond(shared_data):
    folder = shared_data / "scaling"
    for name in pd.read_csv(folder / "INDEX.csv")["name"]:
        exp = pw.read(folder / f"{name}.csv")
        exp = exp.select(callpath=exp.callpaths[:6])
        models, keys = pw.fit(exp), [*exp.parameters, "callpath", "metric"]
        runs = exp.to_frame().groupby(keys)["value"].median()
        runs = runs[runs.groupby(["callpath", "metric"]).transform("min") > 0]
        both = runs.reset_index(name="run").merge(models.predict().to_frame(), on=keys)
        assert both["run"].between(both["lower"] * 0.999, both["upper"] * 1.001).mean() > 0.85, name
        assert np.median(np.abs(both["value"] / both["run"] - 1)) < 0.15, name
        axis = exp.parameters[0]
        far = models.predict({axis: 4 * models.levels(axis)[-1]}).to_frame()
        far = far.merge(both[["callpath", "metric"]].drop_duplicates())
        assert ((far["lower"] > 0) & np.isfinite(far["upper"])).all(), name
