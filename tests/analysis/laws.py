"""Simulated measurements that follow known laws."""

import itertools

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

P = [4, 8, 16, 32, 64, 128]


def table(laws, *, noise=0.0, repeat=3, seed=0, **grid):
    """`laws` maps a call path, or a pair of it and a metric, to a function of the parameters."""
    grid, rng, rows = grid or {"p": P}, np.random.default_rng(seed), []
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        for repetition, (key, law) in itertools.product(range(repeat), laws.items()):
            callpath, metric = key if isinstance(key, tuple) else (key, "time")
            if (value := law(**point)) is not None:
                value *= 1 + noise * rng.standard_normal()
                labels = {"callpath": callpath, "metric": metric, "repetition": repetition + 1}
                rows.append({**point, **labels, "value": value})
    return pd.DataFrame(rows)


def measured(laws, **options):
    return pw.read(table(laws, **options))


def fitted(laws, **options):
    return pw.fit(measured(laws, **options))


def under_main(own, **callees):
    """The inclusive laws of a `main` that has its own cost and some callees."""
    laws = {f"main->{name}": law for name, law in callees.items()}
    return {"main": lambda **at: own(**at) + sum(f(**at) or 0 for f in callees.values()), **laws}
