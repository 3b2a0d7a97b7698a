"""
The time of a real halo exchange on two ranks, beside what the machine description alone gives.

    python -m tests.benchmarks.halo_prediction
"""

import time

import jupyter_perfwizard as pw
from tests.collectors.recording import program


def main():
    start = time.perf_counter()
    machine = pw.machine()
    print(machine, f"\nMeasured in {time.perf_counter() - start:.0f} s.")
    machine.need("latency", "bandwidth")
    command = f"{program('mpicc', 'exchanges.c')} 1 {{size}} 2000 halo"
    plan = pw.design({"size": [800, 8000, 24_000, 80_000, 240_000, 800_000]}, repeat=3)
    exp = pw.run(command, plan, ranks=2, collect="mpi", progress=False)
    frame = pw.messages(exp).efficiency(machine).to_frame()
    table = frame.groupby("size")[["expected", "measured", "waiting"]].median()
    table["error"] = table["expected"] / table["measured"] - 1
    table["error_with_waiting"] = table["expected"] / (table["measured"] + table["waiting"]) - 1
    print(table.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
