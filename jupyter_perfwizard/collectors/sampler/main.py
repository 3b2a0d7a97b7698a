"""Runs one rank's program under a sampler, and leaves its stacks in a file that needs no tool."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path

from jupyter_perfwizard.collectors.sampler import perf, py_spy

VERSION = 1


def main(settings_json: str, meter: str, output: str, rank: str, *program: str) -> int:
    settings = json.loads(settings_json)
    tool = perf if settings["tool"] == "perf" else py_spy
    with tempfile.TemporaryDirectory(prefix="perfwizard-") as folder:
        scratch = Path(folder)
        for name in ("CONTROL", "ACK"):
            os.mkfifo(scratch / name)
            os.environ[f"PERFWIZARD_PERF_{name}"] = str(scratch / name)
        # A second meter, inside the tool, keeps the tool's start and end out of the run's time.
        metered = [sys.executable, "-IS", meter, folder, f"PERFWIZARD_RANK={rank}", "--", "--"]
        found = tool.sample(settings, scratch, [*metered, *program])
        usage = next((json.loads(path.read_bytes()) for path in scratch.glob("*.rank")), None)
    # Without a usage, the tool did not start the program. The reader then says why.
    about = {"version": VERSION, "tool": settings["tool"], "rank": int(rank), "ran": bool(usage)}
    Path(output, f"{rank}.samples.json").write_text(json.dumps(about | found))
    if not usage:
        return 0
    own = Path(os.environ["PERFWIZARD_RUN_DIR"], ".usage", f"{rank}.call")
    if not own.exists():  # A Python function has timed its call already.
        own.write_text(json.dumps({k: v for k, v in usage.items() if not k.startswith("rank")}))
    return usage["status"] if usage["status"] >= 0 else 128 - usage["status"]
