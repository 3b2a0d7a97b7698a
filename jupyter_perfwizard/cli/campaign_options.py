"""The arguments that say how to run a command, for `run` and for the scripts of `design`."""

from __future__ import annotations

import argparse
from typing import Any

from jupyter_perfwizard.cli.options import parse_assignments
from jupyter_perfwizard.core.errors import PerfwizardError

_PLAIN = (
    "into",
    "ranks",
    "threads",
    "ranks_per_node",
    "bind",
    "launcher",
    "setup",
    "warmup",
    "timeout",
    "cwd",
    "scaling",
    "beside",
)


def add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--into", default="runs", metavar="FOLDER", help="gets a folder per run (default: runs)")
    add("--ranks", metavar="NAME", help="the number of MPI ranks: a parameter, formula or number")
    add("--threads", metavar="NAME", help="likewise, for OMP_NUM_THREADS")
    add("--ranks-per-node", metavar="NAME", help="likewise")
    add("--bind", metavar="TO", help="none, hwthread, core, socket, numa, or a parameter")
    add("--launcher", metavar="COMMAND", help='such as "srun --mpi=pmix" (default: mpirun)')
    add("--env", action="append", metavar="NAME=TEXT", help="a variable, such as MODE={mode}")
    add("--cwd", metavar="FOLDER", help="where the command runs, such as {run_dir}")
    add("--setup", metavar="COMMAND", help="makes the input before each run, untimed")
    add("--warmup", type=int, default=0, metavar="N", help="unrecorded runs before each point")
    add("--timeout", type=float, metavar="SECONDS", help="end a run that takes longer")
    add("--extract", action="append", metavar="METRIC=REGEX", help="a metric from the output")
    add(
        "--collect",
        action="append",
        metavar="NAMES",
        help="mpi, openmp, sample, trace, cache; with options, as in sample:rate=99",
    )
    add("--scaling", choices=["strong", "weak"], help="how the problem grows with the processors")
    add(
        "--beside",
        action="append",
        metavar="LOAD",
        help="also run beside processor, memory, or a command",
    )
    add = parser.add_argument_group("Slurm").add_argument
    add("--account")
    add("--partition")
    add("--time-limit", metavar="TIME", help="of each job: minutes, or as 1:30:00")
    add("--shared", action="store_true", help="let other jobs use the same nodes")


def running(args: argparse.Namespace) -> dict[str, Any]:
    """As keywords of `pw.run`."""
    return {
        **{name: getattr(args, name) for name in _PLAIN},
        "env": _pairs(args.env, "--env"),
        "extract": _pairs(args.extract, "--extract"),
        "collect": _collectors(args.collect or []),
    }


def queue(args: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in ("account", "partition", "time_limit")}
    return given | {"exclusive": not args.shared}


def _pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text:
            raise PerfwizardError(f'{option} "{text}" is not of the form NAME=TEXT. Add a name.')
    return dict(text.split("=", 1) for text in texts or ())


def _collectors(texts: list[str]) -> dict[str, dict[str, Any]]:
    chosen: dict[str, dict[str, Any]] = {}
    for text in texts:
        names, _, settings = text.partition(":")
        given = parse_assignments([settings] if settings else [])
        options = {key: values[0] if len(values) == 1 else values for key, values in given.items()}
        *others, last = (name.strip() for name in names.split(","))
        chosen |= {name: {} for name in others} | {last: options}
    return chosen
