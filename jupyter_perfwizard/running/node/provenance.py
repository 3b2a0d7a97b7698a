"""Where, when and from what a run was made."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path
from typing import Any

from .launchers import output_of


def describe(executable: str) -> dict[str, Any]:
    return {
        "host": os.uname().nodename,
        "processor": _processor(),
        "available_cores": _cores(),
        "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "started": time.time(),
        "load_average": round(os.getloadavg()[0], 2),
        "git_commit": output_of("git", "rev-parse", "--verify", "--quiet", "HEAD").strip(),
        "executable": _edition(executable),
        "slurm_job": os.environ.get("SLURM_JOB_ID", ""),
    }


def _cores() -> int | None:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return output_of("sysctl", "-n", "machdep.cpu.brand_string").strip()
    with info.open(errors="replace") as lines:
        names = (line.split(":", 1)[1].strip() for line in lines if line.startswith("model name"))
        return next(names, os.uname().machine)


def _edition(executable: str) -> str:
    """Tells a program from the one that replaced it."""
    path = shutil.which(executable)
    if not path:
        return executable
    status = Path(path).stat()
    changed = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(status.st_mtime))
    return f"{executable} ({status.st_size} bytes, {changed})"
