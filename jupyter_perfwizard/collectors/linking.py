"""What a program is linked with, as far as that can be told before it runs."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path


def _ask(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
    ).stdout


def shared_libraries(program: str) -> dict[str, Path]:
    """The path of each library that it loads at start, by name. Empty for a script."""
    path = shutil.which(program)
    found = re.findall(r"(?m)^\s*(\S+) => (/.*) \(0x", _ask("ldd", path) if path else "")
    return {name: Path(place) for name, place in found}


def dynamic_symbols(binary: str | Path, *, defined: bool) -> set[str]:
    """The names that it offers, or those that it needs."""
    which = "--defined-only" if defined else "--undefined-only"
    listed = _ask("nm", "--dynamic", which, shutil.which(binary) or str(binary))
    return {line.split()[-1].partition("@")[0] for line in listed.splitlines() if line.strip()}
