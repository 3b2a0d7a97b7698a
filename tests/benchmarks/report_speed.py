"""The time and size of a report on simulated call paths: python report_speed.py [COUNT]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

SECONDS, BYTES = 20, 10e6


def simulated(count):
    """A tree with six callees to a caller, inclusive times, six sizes and three repetitions."""
    rng = np.random.default_rng(0)
    p = np.repeat(2 ** np.arange(2, 8), 3)
    laws = np.array([np.ones(len(p)), 64 / p, np.log2(p), p**0.5])
    cost = laws[rng.integers(0, 4, count)] * rng.lognormal(-6, 2, (count, 1))
    cost *= rng.normal(1, 0.03, cost.shape)
    paths = ["main"]
    for node in range(1, count):
        paths.append(f"{paths[(node - 1) // 6]}->solver::Stage<double>::step_{node}")
    for node in range(count - 1, 0, -1):
        cost[(node - 1) // 6] += cost[node]
    columns = {"p": np.tile(p, count), "callpath": np.repeat(paths, len(p)), "value": cost.ravel()}
    return pw.read(pd.DataFrame(columns).assign(metric="time"))


def main(count=10_000):
    exp = simulated(int(count))
    start = time.perf_counter()
    models = pw.fit(exp)
    fitted, busy = time.perf_counter(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        size = pw.report(models, Path(folder, "report.html"), at={"p": 4096}).stat().st_size
    seconds = time.perf_counter() - fitted
    print(
        f"{len(models):,} call paths: the report takes {seconds:.1f} s (limit {SECONDS}), "
        f"of which {time.process_time() - busy:.1f} s on a processor, "
        f"{seconds / (fitted - start):.1f} times the fit, and {size / 1e6:.1f} MB "
        f"(limit {BYTES / 1e6:.0f})"
    )
    return seconds > SECONDS or size > BYTES


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
