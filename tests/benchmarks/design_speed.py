"""
Processor seconds for a design over 10,000 candidate points, beside the time to list the full grid.

    python tests/benchmarks/design_speed.py
"""

import sys
import time

import jupyter_perfwizard as pw

TWO = {"p": range(1, 101), "n": range(100, 10_001, 100)}
FOUR = {name: [2**i for i in range(10)] for name in ("p", "n", "m", "threads")}
TARGET = {"p": 4096}
CASES = {
    "full grid": (TWO, {}),
    "30 runs, D-optimal": (TWO, {"runs": 30}),
    "30 runs, target": (TWO, {"runs": 30, "target": TARGET}),
    "2,500 runs, target": (TWO, {"runs": 2500, "target": TARGET}),
    "a quarter of the cost": (TWO, {"budget": 8.5e10, "cost": "n^2", "target": TARGET}),
    "four parameters, 60 runs": (FOUR, {"runs": 60, "target": TARGET}),
    "four parameters, budget": (FOUR, {"budget": 1e6, "cost": "n*m", "target": TARGET}),
}


def main():
    pw.design({"p": [1]})
    seconds = {}
    for name, (space, options) in CASES.items():
        start = time.process_time()
        plan = pw.design(space, **options)
        seconds[name] = time.process_time() - start
        ratio = seconds[name] / seconds["full grid"]
        print(f"{name:26} {plan.runs:6} runs {seconds[name]:6.2f} s {ratio:6.0f} x the grid")
    return 0 if max(seconds.values()) < 2 else 1


if __name__ == "__main__":
    sys.exit(main())
