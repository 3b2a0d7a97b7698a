"""
How long a new target takes to rank with 10,000 call paths, against predicting them all.

The data is simulated. Run: python tests/benchmarks/ranking_speed.py
"""

import time

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

CALLERS, CALLEES = 100, 99


def profiles():
    rng, p = np.random.default_rng(0), np.repeat([4, 8, 16, 32, 64, 128], 3)
    shape = (CALLERS, CALLEES + 1, 1)
    own = rng.lognormal(0, 2, shape) * (1 + (p / 64) ** rng.choice([-1, 0, 0.5, 1], shape))
    own *= 1 + 0.02 * rng.standard_normal(own.shape)
    own[:, 0] = own.sum(axis=1)
    values = np.vstack([own[:, 0].sum(axis=0), own.reshape(-1, len(p))])
    ends = ["", *(f"->g{j}" for j in range(CALLEES))]
    paths = ["main", *(f"main->f{i}{end}" for i in range(CALLERS) for end in ends)]
    columns = {"p": np.tile(p, len(paths)), "callpath": np.repeat(paths, len(p))}
    return pw.read(pd.DataFrame({**columns, "metric": "time", "value": values.ravel()}))


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    models = pw.fit(profiles())

    def rank(p):
        found = pw.bottlenecks(models, {"p": p})
        return found.summary(), found.to_frame(top=20), found.hot_path

    first = seconds(lambda: rank(1024))
    again = np.median([seconds(lambda p=p: rank(p)) for p in (2048, 4096, 8192)])
    predict = seconds(lambda: models.predict(p=4096))
    print(f"{len(models):,} call paths, in seconds of CPU time")
    print(f"first ranking, with the fit of the callers: {first:.3f}")
    print(f"ranking at a new target: {again:.3f}, or {again / predict:.2f} of one predict")


if __name__ == "__main__":
    main()
