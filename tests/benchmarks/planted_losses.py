"""
Measures each planted loss, with work that keeps the cores busy, and prints the errors.

    python -m tests.benchmarks.planted_losses [SECONDS]

"error" is the booked loss against the planted one; "elsewhere" is all other loss, as a share of
the planted one; "sum" is all categories against p times the time on the program's own clock.
"""

import sys

import pandas as pd

import jupyter_perfwizard as pw
from tests.collectors.recording import PRINTED, program, record, totals
from tests.collectors.test_planted_losses import MPI_LOSSES, OPENMP_LOSSES

OWN_CORES = {"OMPI_MCA_mpi_yield_when_idle": "0", "OMPI_MCA_hwloc_base_binding_policy": "core"}


def main(seconds="0.5"):
    mpi, openmp = program("mpicc", "planted_mpi.c"), program("gcc", "planted_openmp.c", "-fopenmp")
    cases = [("mpi", mpi, *case, 2) for case in MPI_LOSSES.items()]
    cases += [("mpi", mpi, "slowdown", "contention", [1, 2])]
    cases += [("openmp", openmp, *case, 2) for case in OPENMP_LOSSES.items()]
    rows = []
    for collector, binary, loss, category, p in cases:
        exp = record(f"{binary} {loss} {seconds} spin", collector, p, OWN_CORES, extract=PRINTED)
        found, printed = totals(pw.lost_cycles(exp, scaling="strong")), totals(exp)
        rows.append(
            {
                "case": f"{collector} {loss}",
                "category": category,
                "error": found[category] / printed["planted"] - 1,
                "elsewhere": found.drop(["productive", category]).sum() / printed["planted"],
                "sum": found.sum() / printed["total"] - 1,
                "unattributed": found["unattributed"] / found.sum(),
            }
        )
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.1%}".format))


if __name__ == "__main__":
    main(*sys.argv[1:])
