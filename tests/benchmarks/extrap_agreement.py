"""
Checks against Extra-P itself that it opens our exports, and that we read its files as it does.

Run: python tests/benchmarks/extrap_agreement.py PYTHON_WITH_EXTRAP FILE...
Each FILE is exported as text and as JSON Lines. Extra-P opens both, and saves them as .extra-p
with their values. Its means, and ours from its saved file, must equal those of the FILE.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import jupyter_perfwizard as pw
from jupyter_perfwizard.io.export import export

IN_EXTRAP = """
import json, sys
from extrap.fileio.experiment_io import write_experiment
from extrap.fileio.file_reader import all_readers

found = []
for path in sys.argv[1:]:
    reader = all_readers["text" if path.endswith(".txt") else "json"]()
    reader.keep_values = True
    experiment = reader.read_experiment(path)
    write_experiment(experiment, path + ".extra-p")
    found.append([[c.name, m.name, *x.coordinate, float(x.mean)]
                  for (c, m), xs in experiment.measurements.items() for x in xs])
print(json.dumps(found))
"""


def means(exp):
    keys = ["callpath", "metric", *exp.numeric_parameters]
    return exp.to_frame().groupby(keys)["value"].mean().to_dict()


def agree(found, expected):
    ours = [expected.get(key, np.nan) for key in found]
    return bool(found) and np.allclose(list(found.values()), ours, rtol=1e-12, atol=0)


def main(python, *sources):
    jobs = []
    with tempfile.TemporaryDirectory() as folder:
        for number, source in enumerate(sources):
            exp = pw.read(source)
            for suffix in (".txt", ".jsonl"):
                path = Path(folder) / f"{number}{suffix}"
                jobs.append((source, path, means(exp), export(exp, path)))
        output = subprocess.check_output([python, "-c", IN_EXTRAP, *(job[1] for job in jobs)])
        failures = 0
        for (source, path, expected, left_out), rows in zip(jobs, json.loads(output), strict=True):
            theirs = {tuple(row[:-1]): row[-1] for row in rows}
            saved = means(pw.read(f"{path}.extra-p"))
            whole = left_out or len(theirs) == len(expected)
            good = whole and agree(theirs, expected) and agree(saved, expected)
            failures += not good
            verdict = "agree" if good else "DIFFER"
            print(
                f"{Path(source).name} as {path.suffix}: {len(theirs)} of {len(expected)} {verdict}"
            )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
