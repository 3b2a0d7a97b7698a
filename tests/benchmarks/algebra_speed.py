"""The difference of two large experiments: seconds, and linear in the number of call paths."""

import sys
import time

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

POINTS, REPETITIONS = [2, 4, 8, 16, 32], 5


def experiment(paths, seed):
    """Each has a tenth of its call paths to itself, and lists them in its own order."""
    random = np.random.default_rng(seed)
    numbers = random.permutation(paths) + seed * paths // 10
    names = [f"main->module{i // 100}->region{i}" for i in numbers]
    p = np.repeat(POINTS, REPETITIONS)
    table = {"p": np.tile(p, paths), "callpath": np.repeat(names, len(p)), "metric": "time"}
    return pw.read(pd.DataFrame(table).assign(value=random.random(paths * len(p))))


def seconds(paths):
    a, b = experiment(paths, 0), experiment(paths, 1)
    start = time.perf_counter()
    (a - b).to_frame()
    return time.perf_counter() - start


if __name__ == "__main__":
    small, large = (min(seconds(paths) for _ in range(2)) for paths in (10_000, 100_000))
    print(f"10,000 call paths: {small:.2f} s; 100,000: {large:.2f} s; ratio {large / small:.1f}")
    sys.exit(large / small > 15)
