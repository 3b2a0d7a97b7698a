"""
Predicts the time and the lost cycles far beyond the measured processors, and compares.

    python -m tests.benchmarks.lost_cycles_prediction simulated
    python -m tests.benchmarks.lost_cycles_prediction lulesh FOLDER_OF_CALIPER_PROFILES

The first runs the mpi collector on ranks that SimGrid simulates. The second holds out the largest
runs of real LULESH profiles. "time alone" is the prediction from a fit of the total time.
"""

import sys

import pandas as pd

import jupyter_perfwizard as pw
from tests.collectors.simulation import simulate

N = 8192
MEASURED = (4, 9, 16, 25, 36, 64)
TARGET = 256
FAR = 1024  # Too many ranks to simulate with the collector: only the time is compared.


def largest_loss(found):
    return found.to_frame().set_index("category")["share"].drop("productive").idxmax()


def compare(case, known, at, actual, truth=None):
    predicted = pw.explain(known, at)
    totals = pw.fit(known.select(callpath="main", metric="time"), progress=False)
    time, lower, upper = predicted.time
    print(f"{case}: {predicted.summary()}", flush=True)
    return {
        "case": case,
        **at,
        "time": actual,
        "error": time / actual - 1,
        "covered": lower <= actual <= upper,
        "time alone": totals.predict(at).to_frame()["value"].item() / actual - 1,
        "predicted lost": predicted.lost[0],
        "lost": truth and truth.lost[0],
        "largest loss right": truth and largest_loss(predicted) == largest_loss(truth),
    }


def simulated():
    print(f"Simulated ranks (SimGrid): p={MEASURED} predicts p={TARGET} and p={FAR}")
    for loss in ("none", "imbalance", "serial", "transpose"):
        first, *others = (simulate(p, N, loss)[1] for p in (*MEASURED, TARGET))
        exp = first.merge(*others).declare(processors="p", scaling="strong")
        yield held_out(loss, exp, MEASURED, {"p": TARGET})
        time, _ = simulate(FAR, N, loss, collector=False)
        yield compare(loss, exp.select(p=MEASURED), {"p": FAR}, time)


def lulesh(folder):
    exp = pw.read(folder, parameters=["mpi.world.size", "problem_size"])
    exp = exp.rename({"mpi.world.size": "p", "problem_size": "n"})
    exp = exp.declare(processors="p", scaling="weak")
    *smaller, largest = exp.levels("p")
    print(f"LULESH: p={smaller} predicts p={largest}")
    for n in exp.levels("n"):
        yield held_out(f"n={n}", exp.select(n=n, drop=True), smaller, {"p": largest})


def held_out(case, exp, known, at):
    """The truth keeps the reference run, by which its contention is measured."""
    truth = pw.explain(pw.lost_cycles(exp).select(at))
    return compare(case, exp.select(p=known), at, truth.time[0], truth)


if __name__ == "__main__":
    rows = {"simulated": simulated, "lulesh": lulesh}[sys.argv[1]](*sys.argv[2:])
    print(pd.DataFrame(rows).round(3).to_string(index=False))
