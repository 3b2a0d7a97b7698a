"""
What one pw.region costs, measured and not, beside an empty `with` block.

    python tests/benchmarks/region_cost.py
"""

import sys
import tempfile
import timeit
from contextlib import nullcontext

import jupyter_perfwizard as pw

VISITS, ROUNDS = 2000, 300


def microseconds(mark):
    def visit_all():
        with mark("outer"):
            for _ in range(VISITS):
                with mark("inner"):
                    pass

    return 1e6 * min(timeit.repeat(visit_all, number=1, repeat=ROUNDS)) / VISITS


def measured():
    print("cost", microseconds(pw.region))


def main():
    with tempfile.TemporaryDirectory() as folder:
        exp = pw.run(measured, {"n": [1]}, folder, extract={"cost": "cost"}, progress=False)
    visits = exp.select(callpath="inner", metric="visits").to_frame()["value"].item()
    costs = {
        "empty with block": microseconds(nullcontext),
        "region, not measured": microseconds(pw.region),
        "region, measured": exp.select(metric="cost").to_frame()["value"].item(),
    }
    for name, cost in costs.items():
        print(f"{name:22} {cost:5.2f} µs {cost / costs['empty with block']:5.1f} x")
    return 0 if visits == ROUNDS * VISITS and costs["region, measured"] < 3 else 1


if __name__ == "__main__":
    sys.exit(main())
