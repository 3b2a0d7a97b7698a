"""The library that is preloaded into the measured program, and the environment that it needs."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from jupyter_perfwizard.collectors.compiling import build
from jupyter_perfwizard.core.errors import RunError

SOURCES = Path(__file__).with_name("native")
INCLUDE = Path(__file__).with_name("include")
FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-fvisibility=hidden")
_LINKING = (
    "-shared",
    "-ftls-model=initial-exec",
    "-fasynchronous-unwind-tables",
    "-pthread",
    "-ldl",
)
_OPENMP_PLACES = ("lib/*-linux-gnu", "lib64", "lib", "lib/llvm-*/lib")


def mpi_library(launcher: str | None = None) -> Path:
    """For all collectors. It is built with $MPICC, else with the mpicc that goes with `launcher`."""
    remedy = "Load your MPI's module, or set the environment variable MPICC to its C compiler."
    compiler = os.environ.get("MPICC") or _compiler_beside(launcher)
    sources = sorted(SOURCES.glob("*.[ch]"))
    return build("libperfwizard-mpi.so", compiler, sources, (*FLAGS, *_LINKING), remedy)


def serial_library() -> Path:
    """For programs without MPI."""
    remedy = "Install a C compiler, or name one in the environment variable CC."
    sources = [s for s in sorted(SOURCES.glob("*.[ch]")) if not s.name.startswith("mpi_")]
    compiler = os.environ.get("CC") or "cc"
    return build("libperfwizard.so", compiler, sources, (*FLAGS, *_LINKING), remedy)


def _compiler_beside(launcher: str | None) -> str:
    """Such as /usr/bin/mpicc.mpich for mpiexec.mpich."""
    path = Path(shutil.which(launcher or "") or "mpiexec")
    sibling = path.with_name(re.sub(r"^(mpiexec|mpirun)(\.hydra$)?", "mpicc", path.name))
    return str(sibling) if sibling != path and shutil.which(sibling) else "mpicc"


def openmp_runtime() -> Path | None:
    """LLVM's runtime, which also runs GCC's programs. GCC's own has no tool interface."""
    named = os.environ.get("PERFWIZARD_LIBOMP")
    if named and not Path(named).is_file():
        raise RunError(f"PERFWIZARD_LIBOMP is {named}, which is no file. Name LLVM's libomp.so.")
    if named or named == "":
        return Path(named).resolve() if named else None
    searched = [Path(p) for p in os.environ.get("LD_LIBRARY_PATH", "").split(":") if p]
    for prefix in filter(None, (os.environ.get("CONDA_PREFIX"), "/usr")):
        searched += [found for place in _OPENMP_PLACES for found in Path(prefix).glob(place)]
    names = ("libomp.so.5", "libomp.so", "libiomp5.so")
    return next((f / name for f in searched for name in names if (f / name).is_file()), None)


def environment(libraries: Iterable[Path], collectors: Iterable[str], into: Path) -> dict[str, str]:
    """The variables with which a program writes what `collectors` record to the folder `into`."""
    preloaded = [str(library) for library in libraries]
    for path in preloaded:
        if re.search(r"[ :]", path):
            raise RunError(
                f'The loader cannot preload "{path}", since it has a space or colon. Set '
                "XDG_CACHE_HOME to a folder without them."
            )
    return {
        "LD_PRELOAD": ":".join(filter(None, [*preloaded, os.environ.get("LD_PRELOAD")])),
        "PERFWIZARD_RECORD": ",".join(collectors),
        "PERFWIZARD_RECORD_INTO": str(into.resolve()),
    }
