"""Simulated experiments that follow known laws."""

import itertools

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

P = [4, 8, 16, 32, 64]
N = [10, 20, 40, 80, 160]


def grid(**values):
    return pd.DataFrame(itertools.product(*values.values()), columns=list(values), dtype=float)


def table(points, law, noise=0.0, repeat=1, paths=None, metric="time", seed=0):
    """`paths` is a number of call paths that all follow the law; without it there is "main"."""
    names = ["main"] if paths is None else [f"main->r{i}" for i in range(paths)]
    rows = points.loc[points.index.repeat(repeat)].merge(pd.DataFrame({"callpath": names}), "cross")
    exact = law(*(rows[name].to_numpy(float) for name in points)) + np.zeros(len(rows))
    factor = np.random.default_rng(seed).lognormal(0, noise, len(rows))
    return rows.assign(metric=metric, value=exact * factor)


def measured(*arguments, **options):
    return pw.read(table(*arguments, **options))


def at(models, **point):
    """The first model's value, lower and upper."""
    return models.predict(point).to_frame().iloc[0]


def said(result):
    return " ".join(map(str, result.findings))
