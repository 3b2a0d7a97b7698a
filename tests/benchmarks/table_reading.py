"""
Reads a simulated tidy CSV of 100,000 and of 1,000,000 rows, beside pandas.read_csv.

Targets: at most 5 times the time of pandas, at most 1 GB, and linear in the number of rows.
Run: python tests/benchmarks/table_reading.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

# VmHWM starts afresh in a new program, while getrusage would report its parent's peak.
PEAK = """
import re, sys, pathlib, jupyter_perfwizard as pw
pw.read(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def write(path, rows):
    levels = {
        "p": 2 ** np.arange(1, 11),
        "n": 1000 * np.arange(1, 6),
        "callpath": [f"main->phase_{i % 20}->kernel_{i}" for i in range(rows // 500)],
        "metric": ["time", "visits"],
        "again": range(5),
    }
    frame = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    frame["value"] = np.random.default_rng(0).lognormal(size=len(frame))
    frame.drop(columns="again").to_csv(path, index=False)


def best_times(path):
    """In processor time of all threads, which other programs on the machine disturb least."""
    times = {pd.read_csv: [], pw.read: []}
    for _ in range(5):
        for reader, taken in times.items():
            start = time.process_time()
            reader(path)
            taken.append(time.process_time() - start)
    return map(min, times.values())


def main():
    taken = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "runs.csv"
        for rows in (100_000, 1_000_000):
            write(path, rows)
            theirs, ours = best_times(path)
            taken.append(ours)
            print(
                f"{rows:>9,} rows: pandas {theirs:.2f} s, ours {ours:.2f} s, {ours / theirs:.1f}x"
            )
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, path])) * 1024 / 1e9
    print(f"Ten times the rows take {taken[1] / taken[0]:.1f} times as long. Peak: {peak:.2f} GB.")
    return int(ours > 5 * theirs or peak > 1 or taken[1] > 13 * taken[0])


if __name__ == "__main__":
    sys.exit(main())
