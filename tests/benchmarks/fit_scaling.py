"""Fitting 100,000 simulated call paths: within 2 GB, and in time linear in their number."""

import resource
import sys
import time

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

POINTS, REPETITIONS = [4, 8, 16, 32, 64], 5


def experiment(paths):
    random = np.random.default_rng(0)
    p = np.repeat(POINTS, REPETITIONS)
    laws = random.random((paths, 1)) + (p / 64) ** random.choice([-1, 0, 0.5, 1, 2], (paths, 1))
    names = np.repeat([f"main->module{i // 100}->region{i}" for i in range(paths)], len(p))
    values = (laws * random.lognormal(0, 0.05, laws.shape)).ravel()
    table = {"p": np.tile(p, paths), "callpath": names, "metric": "time", "value": values}
    return pw.read(pd.DataFrame(table))


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    small, large = experiment(10_000), experiment(100_000)
    few = min(seconds(lambda: pw.fit(small).predict(p=1024)) for _ in range(2))
    many = seconds(lambda: pw.fit(large).predict(p=1024))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    models = pw.fit(small)
    print(f"Fit and predict 10,000: {few:.2f} s; 100,000: {many:.2f} s; ratio {many / few:.1f}")
    print(f"Peak memory, reading included: {peak:.2f} GB")
    print(f"Diagnose 10,000: {seconds(lambda: pw.diagnose(models)):.2f} s")
    sys.exit(many / few > 15 or peak > 2)
