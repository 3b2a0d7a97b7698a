"""Reads the folder that `pw.run` or an exported script filled: a folder per run."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jupyter_perfwizard.core.errors import PerfwizardError, RunError
from jupyter_perfwizard.core.experiment import Experiment
from jupyter_perfwizard.core.roles import Roles
from jupyter_perfwizard.io import run_findings, run_output
from jupyter_perfwizard.io.atomic import PathLike
from jupyter_perfwizard.io.run_assembly import Assembly, Finished, attached_profiles

VERSION = 1
MANIFEST = "perfwizard-runs.json"
RESULT = "perfwizard-result.json"


def recognizes(path: PathLike) -> bool:
    """Whether this is the folder of a campaign, or of one of its runs."""
    return (Path(path) / MANIFEST).is_file() or (Path(path) / RESULT).is_file()


def read(path: PathLike, names: Sequence[str] | None = None) -> Experiment:
    """The runs that succeeded, of all or of those with these `names`. The rest are findings."""
    into = Path(path).absolute()
    if not (into / MANIFEST).is_file() and (into / RESULT).is_file():
        into, names = into.parent, [into.name]
    manifest = _load(into / MANIFEST)
    try:
        return _read(into, manifest, names)
    except (KeyError, TypeError, IndexError, AttributeError, ValueError, OSError) as error:
        raise PerfwizardError(
            f"A file in {into} is damaged ({type(error).__name__}: {error}). Restore it, or "
            "remove its run's folder and run the plan again."
        ) from error


def _read(into: Path, manifest: dict[str, Any], names: Sequence[str] | None) -> Experiment:
    runs = sorted(_finished(into, names), key=lambda run: run.provenance["started"])
    patterns = run_output.compile_patterns(manifest["extract"])
    assembly, good, failed = Assembly(manifest["parameters"]), [], []
    for run in runs:
        failure, profiles = _examine(run)
        if failure:
            failed.append(replace(run, failure=failure))
        else:
            good.append(run)
            assembly.add(run, profiles, run_output.extract(run.place, patterns))
    planned = manifest["planned"] if names is None else len(names)
    if not good:
        raise RunError(run_findings.nothing_succeeded(into, failed, planned))
    exp = replace(assembly.build(), roles=Roles(manifest["processors"], manifest["scaling"]))
    return exp.with_findings(
        *run_findings.failures(failed, len(runs)),
        *run_findings.missing(into, planned - len(runs), planned),
        *run_findings.unmatched(exp, manifest["extract"]),
        *run_findings.doubts(good),
    )


def failed_runs(into: Path, names: Sequence[str]) -> list[str]:
    return [run.place.name for run in _finished(into, names) if _examine(run)[0]]


def _examine(run: Finished) -> tuple[str | None, dict[str, Experiment]]:
    """Why the run does not count, if so, and else its profiles."""
    if run.failure:
        return run.failure, {}
    try:
        profiles = attached_profiles(run)
    except RunError as error:
        return f"is not valid: {str(error).rstrip('.')}", {}
    wanted = run.spec.get("ranks")
    for profile in profiles.values():
        size = profile.runs["world_size"].iloc[0] if "world_size" in profile.runs else None
        if wanted and size and size != wanted:
            return (
                f"ran with an MPI world of {size}, not {wanted}, so the launcher does not fit the "
                'program\'s MPI (srun may need launcher="srun --mpi=pmix")'
            ), {}
    return None, profiles


def _finished(into: Path, names: Sequence[str] | None) -> list[Finished]:
    paths = into.glob(f"*/{RESULT}") if names is None else (into / n / RESULT for n in names)
    runs = []
    for path in filter(Path.is_file, paths):
        result = _load(path)
        fields = (result[key] for key in ("run", "failure", "outputs", "provenance", "ranks"))
        runs.append(Finished(path.parent, *fields))
    # A copy of a run's folder is not another repetition.
    return list({(run.spec["name"], run.provenance["started"]): run for run in runs}.values())


def _load(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes())
        newer = data["version"] > VERSION
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise PerfwizardError(
            f"Cannot read {path}: {error}. Restore it, or remove it and run the plan again."
        ) from error
    if newer:
        raise PerfwizardError(
            f"{path} is of version {data['version']}, and this jupyter-perfwizard reads up to "
            f"{VERSION}. Upgrade to read it."
        )
    return data
