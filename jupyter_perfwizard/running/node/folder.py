"""Writes the folder of a campaign."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

VERSION = 1
MANIFEST = "perfwizard-runs.json"
RESULT = "perfwizard-result.json"
PRIVATE = ".perfwizard"
RUN_DIR = "{run_dir}"


class RefusalError(Exception):
    """Nothing can be run. The message says why, and what to do."""


def write_json(path: Path, data: Any) -> None:
    """The file is whole or absent, even after a power cut."""
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    with draft.open("w") as stream:
        json.dump(data, stream, indent=1)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise RefusalError(f"{path} is damaged: {error}. Restore or remove it.") from None


def claim(into: Path, manifest: dict[str, Any]) -> None:
    """Make `into` the folder of this campaign, unless it is that of another."""
    if (into / MANIFEST).exists():
        found = read_json(into / MANIFEST)
        if found["version"] > VERSION:
            raise RefusalError(f"A newer jupyter-perfwizard filled {into}. Upgrade to add runs.")
        for name, now in manifest["measures"].items():
            before = found["measures"].get(name)
            if before != now:
                raise RefusalError(
                    f"{into} was filled with a different {name}: {json.dumps(before)}, and now it "
                    f"is {json.dumps(now)}. Choose another folder, or remove that one."
                )
    (into / PRIVATE).mkdir(parents=True, exist_ok=True)
    write_json(into / MANIFEST, manifest)


@contextlib.contextmanager
def locked(into: Path, name: str) -> Iterator[bool]:
    """Whether this process has `name` to itself. The lock ends with the process."""
    with (into / PRIVATE / f"{name}.lock").open("w") as stream:
        free = True
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            free = False
        except OSError:
            pass  # Lustre and NFS may be mounted without locks.
        yield free


def flush(folder: Path) -> None:
    """Get a run's files onto the disk before its result says that they are there."""
    for path in folder.rglob("*"):
        if path.is_file():
            with contextlib.suppress(OSError), path.open("rb") as stream:
                os.fsync(stream.fileno())
