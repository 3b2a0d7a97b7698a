import itertools

import numpy as np
import pandas as pd
import pytest

import jupyter_perfwizard as pw


@pytest.fixture(scope="session")
def measured():
    """An experiment from `{callpath: value or function of p}`."""

    def measured(laws, p=(2, 4, 8, 16, 32), metric="time", noise=0.0, repeat=1, seed=0):
        random = np.random.default_rng(seed)
        rows = [
            (x, path, metric, (law(x) if callable(law) else law) * random.lognormal(0, noise))
            for (path, law), x, _ in itertools.product(laws.items(), p, range(repeat))
        ]
        return pw.read(pd.DataFrame(rows, columns=["p", "callpath", "metric", "value"]))

    return measured


@pytest.fixture(scope="session")
def costs():
    """The values of an experiment at one p, as `{callpath: value}`."""

    def costs(exp, p=2, metric=None):
        frame = exp.select(p=p, metric=metric).to_frame()
        assert frame["callpath"].is_unique
        return pytest.approx(dict(zip(frame["callpath"], frame["value"], strict=True)))

    return costs
