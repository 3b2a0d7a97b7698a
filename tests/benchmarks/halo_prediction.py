"""
The time of a real halo exchange on two ranks, beside what the machine description alone gives.

    python -m tests.benchmarks.halo_prediction

"alone" is by the program's own clock, in runs without a collector. "measured" and "waiting" are
the mpi collector's, whose own work per call adds much to a small message.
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
    plan = pw.design({"size": [800, 8000, 24_000, 80_000, 240_000, 800_000]}, repeat=5)
    alone = pw.run(command, plan, ranks=2, extract={"seconds": "seconds"}, progress=False)
    exp = pw.run(command, plan, ranks=2, collect="mpi", progress=False)
    frame = pw.messages(exp).efficiency(machine).to_frame().query("callpath == 'main->halo'")
    table = frame.groupby("size")[["expected", "measured", "waiting"]].median()
    table["alone"] = alone.select(metric="seconds").to_frame().groupby("size")["value"].median()
    table["error"] = table["expected"] / table["alone"] - 1
    table["error_with_collector"] = table["expected"] / table["measured"] - 1
    print(table.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
