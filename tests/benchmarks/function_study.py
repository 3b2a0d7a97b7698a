"""
Predicts a Python function with %%perfmodel at 16 times its largest run, and then runs it there.

    python tests/benchmarks/function_study.py

The function solves Poisson's equation on a square grid of n points with SciPy's sparse LU, whose
fill-in follows no exact law. It takes about a minute on a free core.
"""

import os

from IPython.core.interactiveshell import InteractiveShell
from study_outcome import compare

SIZES = [edge**2 for edge in (50, 70, 100, 140, 170, 200)]
TARGET = 16 * SIZES[-1]
DEFINITION = """
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

def poisson(n):
    edge = round(n**0.5)
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(edge, edge))
    return spsolve(sparse.kronsum(line, line, format="csc"), np.ones(n))
"""


def perfmodel(shell, arguments):
    print(f"Load: {os.getloadavg()[0]:.2f}", flush=True)
    shell.run_cell(f"%%perfmodel {arguments} -o result\npoisson(n)").raise_error()
    return shell.user_ns.pop("result")


def study():
    shell = InteractiveShell.instance()
    shell.run_cell(f"%load_ext jupyter_perfwizard\n{DEFINITION}").raise_error()
    models = perfmodel(shell, f"n={','.join(map(str, SIZES))} --at n={TARGET}")
    large = perfmodel(shell, f"n={TARGET}")
    compare(models, {"n": TARGET}, large)


if __name__ == "__main__":
    study()
