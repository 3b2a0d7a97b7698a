"""
A whole study of LAMMPS: design, run, fit, diagnose and predict, and then run what was predicted.

    python tests/benchmarks/lammps_study.py [NEW_FOLDER_FOR_THE_RUNS]

It needs `lmp` with MPI (Debian: lammps), and takes about two minutes on two free cores. The target
has 8 times the atoms and twice the steps of the largest fitted run.
"""

import os
import sys
import tempfile
from pathlib import Path

from study_outcome import compare

import jupyter_perfwizard as pw

INPUT = str(Path(__file__).resolve().with_name("melt.lammps"))
COMMAND = ["lmp", "-in", INPUT, "-var", "atoms", "{atoms}", "-var", "steps", "{steps}"]
SPACE = {"atoms": [4 * edge**3 for edge in (8, 10, 13, 16, 20)], "steps": [20, 30, 50, 70, 100]}
TARGET = {"atoms": 4 * 40**3, "steps": 200}
METRICS = ["time", "pair", "neighbours", "memory_peak"]
# The mean over the ranks, from LAMMPS's own table of timings.
SECTIONS = {"pair": r"Pair +\|[^|]+\| *([^ |]+)", "neighbours": r"Neigh +\|[^|]+\| *([^ |]+)"}


def measure(plan, into):
    print(f"Load before the runs in {into}: {os.getloadavg()[0]:.2f}", flush=True)
    options = {"ranks": 2, "collect": "mpi", "extract": SECTIONS, "cwd": "{run_dir}"}
    return pw.run(COMMAND, plan, into=into, progress=False, **options)


def study(folder):
    plan = pw.design(SPACE, runs=30, target=TARGET, cost="0.5 + 6e-7 * atoms * steps")
    print(plan.summary())
    exp = measure(plan, folder / "fitted")
    models = pw.fit(exp.select(metric=METRICS), progress=False)
    whole = models.select(callpath="main")
    print(whole, pw.diagnose(whole), pw.bottlenecks(models, at=TARGET).summary(), sep="\n\n")
    print(pw.explain(exp, TARGET).summary())

    large = measure(pw.design({k: [v] for k, v in TARGET.items()}, repeat=3), folder / "target")
    print(pw.explain(large).summary(), *large.findings, sep="\n")
    compare(whole, TARGET, large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        study(Path(sys.argv[1] if sys.argv[1:] else scratch))
