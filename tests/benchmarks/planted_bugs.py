"""
How often `check` catches a planted O(p) where O(log p) is expected, and how often it cries wolf.

The data is simulated. Run: python tests/benchmarks/planted_bugs.py
"""

import sys

import numpy as np
import pandas as pd

import jupyter_perfwizard as pw

LAWS = 1000
NOISE = 0.05
CAUGHT, FALSE_ALARMS = 0.9, 0.05
# Values of p, and repetitions of each. The first design is the one that must meet the targets.
DESIGNS = [
    ([4, 8, 16, 32, 64, 128], 5),
    ([4, 8, 16, 32, 64], 5),
    ([4, 8, 16, 32, 64, 128], 3),
    ([4, 8, 16, 32, 64, 128], 1),
]


def laws(kind, p, rng):
    """A row per law. The growing terms are 0.5 to 10 times the constant at the largest run."""
    constant = 10 ** rng.uniform(-3, 2, (LAWS, 1))
    size = constant * 10 ** rng.uniform(np.log10(0.5), 1, (LAWS, 1))
    healthy = constant + size * np.log2(p) / np.log2(p[-1])
    if kind == "a + b log p":
        return healthy
    if kind == "a + b p":
        return constant + size * p / p[-1]
    if kind == "a + b log p + c p":  # The bug adds 50% to 200% at the largest run.
        return healthy + healthy[:, -1:] * 2 ** rng.uniform(-1, 1, (LAWS, 1)) * p / p[-1]
    return constant + 0 * p


def verdicts(kind, values_of_p, repetitions, seed):
    rng, p = np.random.default_rng(seed), np.array(values_of_p, float)
    values = np.repeat(laws(kind, p, rng), repetitions, axis=1)
    values *= 1 + NOISE * rng.standard_normal(values.shape)
    table = pd.DataFrame(
        {
            "p": np.tile(np.repeat(p, repetitions), LAWS),
            "callpath": np.repeat([f"law{i}" for i in range(LAWS)], values.shape[1]),
            "metric": "time",
            "value": values.ravel(),
        }
    )
    checks = pw.check(pw.fit(pw.read(table)), {"*": "O(log p)"})
    return checks.to_frame()["verdict"].value_counts(normalize=True)


def main():
    rows = []
    for design, (p, repetitions) in enumerate(DESIGNS):
        for seed, kind in enumerate(["a + b p", "a + b log p + c p", "a + b log p", "a"]):
            shares = verdicts(kind, p, repetitions, seed)
            rows.append(
                {
                    "design": design,
                    "p": f"{p[0]}..{p[-1]}",
                    "runs": repetitions,
                    "law": kind,
                    **shares,
                }
            )
    table = pd.DataFrame(rows).fillna(0)
    print(table.drop(columns="design").to_string(index=False, float_format="{:.1%}".format))
    first = table[table["design"] == 0]["violated"].to_numpy()
    met = first[:2].min() >= CAUGHT and first[2:].max() <= FALSE_ALARMS
    print(
        f"Target ({CAUGHT:.0%} caught, {FALSE_ALARMS:.0%} false alarms):",
        "met" if met else "missed",
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
