"""Builds the programs in programs/, runs them under a collector, and sums up the result."""

from pathlib import Path

import jupyter_perfwizard as pw
from jupyter_perfwizard.collectors.compiling import build
from jupyter_perfwizard.collectors.preloading import INCLUDE

PROGRAMS = Path(__file__).with_name("programs")
PRINTED = {"planted": r"planted (\S+)", "total": r" of (\S+)"}
# A rank that waits must not keep the core from the one that it waits for.
SHARING_CORES = {"OMPI_MCA_mpi_yield_when_idle": "1", "OMPI_MCA_hwloc_base_binding_policy": "none"}


def program(compiler, source, *flags, name=None):
    sources = [PROGRAMS / source, INCLUDE / "perfwizard.h"]
    flags = ["-g", "-O1", f"-I{INCLUDE}", *flags, "-ldl"]
    return build(name or Path(source).stem, compiler, sources, flags, "Check the compiler.")


def record(command, collect="mpi", p=2, env=None, **options):
    """`p` is the number of ranks, or for openmp alone of threads; a list gives a run for each."""
    counts = {"threads" if collect == "openmp" else "ranks": "p"}
    return pw.run(
        command,
        {"p": p if isinstance(p, list) else [p]},
        collect=collect,
        env=SHARING_CORES | (env or {}),
        timeout=60,
        progress=False,
        **counts | options,
    )


def totals(exp):
    """Each metric summed over the call paths and processes of the last run."""
    frame = exp.aggregate("sum").to_frame()
    return frame[frame["p"] == frame["p"].max()].groupby("metric")["value"].sum()
