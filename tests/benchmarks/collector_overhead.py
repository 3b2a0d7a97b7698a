"""
How much a collector slows LAMMPS (a Lennard-Jones melt on two ranks).

    python -m tests.benchmarks.collector_overhead [COLLECTOR [CELLS [PAIRS]]]

Runs with and without the collector take turns. The time is LAMMPS's own, of its main loop. The
fewer CELLS on a side, the less computation there is between two MPI calls.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import jupyter_perfwizard as pw

INPUT = """
units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 1 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neigh_modify every 20 delay 0 check no
fix 1 all nve
thermo 50
run {steps}
"""


def measure(script, collect):
    return pw.run(
        ["lmp", "-in", script, "-log", "none"],
        {"p": [2]},
        ranks="p",
        threads=1,
        collect=collect,
        extract={"loop": r"Loop time of (\S+)"},
        progress=False,
    )


def main(collector="mpi", cells="10", pairs="20"):
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "melt.in")
        script.write_text(INPUT.format(cells=cells, steps=400_000 // int(cells) ** 3))
        rows = []
        for pair in range(int(pairs)):
            order = ((), collector) if pair % 2 else (collector, ())
            runs = {bool(collect): measure(script, collect) for collect in order}
            rows.append(
                {k: e.select(metric="loop").values["value"].item() for k, e in runs.items()}
            )
    times = pd.DataFrame(rows)
    low, median, high = (times[True] / times[False] - 1).quantile([0.25, 0.5, 0.75])
    print(f"{4 * int(cells) ** 3} atoms, {times[False].median():.3f} s without {collector}")
    print(f"overhead: median of pairs {median:.1%} (quartiles {low:.1%} to {high:.1%})")
    print(f"          fastest against fastest {times[True].min() / times[False].min() - 1:.1%}")
    if collector == "mpi":
        tables = runs[True].tables
        own, elapsed = tables["processes"][["overhead", "elapsed"]].sum()
        calls = tables["call_sites"]["calls"].sum()
        print(f"          by its own clock {own / elapsed:.2%}, in {calls // 2} calls per rank")


if __name__ == "__main__":
    main(*sys.argv[1:])
