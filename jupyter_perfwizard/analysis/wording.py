"""Numbers and call paths as they are written in sentences."""

from __future__ import annotations

import re

import pandas as pd

from jupyter_perfwizard.core.callpath import join, split
from jupyter_perfwizard.core.mpi_calls import mpi_function
from jupyter_perfwizard.core.result import number_text, shorten

_WIDTH = 50
_LONGEST_NAME = 50
_LONGEST_SIGNATURE = 2000
_INNERMOST = re.compile(r"(?<=[\w)])(?<!operator)(?:<[^<>]*>|\([^()]*\)(?: const)?)")


def rounded(value: float) -> str:
    """Three significant digits: a prediction has no more."""
    return number_text(float(f"{value:.3g}"))


def amount(value: float, unit: str) -> str:
    return rounded(value) if unit in ("", "1") else f"{rounded(value)} {unit}"


def percent(share: float) -> str:
    """Never 0% or 100% for what is only close to it."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def abbreviate(name: str, width: int) -> str:
    """A long function name loses its arguments, then its outer scopes, and only then letters."""
    name, found = shorten(name, _LONGEST_SIGNATURE), 1
    while found and len(name) > width:
        name, found = _INNERMOST.subn("", name)
    while len(name) > width and name.partition("::")[2]:
        name = name.partition("::")[2]
    if len(name) <= width:
        return name
    return shorten(name, width) if width >= 16 else name[: width - 1] + "…"


def own_function(callpath: str) -> str:
    """The innermost frame that is the program's own, rather than a call of MPI or OpenMP."""
    frames = split(callpath)
    runtime = [bool(mpi_function(f)) or f.lstrip("!$").startswith("omp ") for f in frames]
    own = [frame for frame, foreign in zip(frames[1:], runtime[1:], strict=True) if not foreign]
    name = (own or frames)[-1]
    return abbreviate(name.partition("(")[0] or name, _LONGEST_NAME)


def short_path(callpath: str) -> str:
    """A long call path by its last frames."""
    if len(callpath) <= _WIDTH:
        return callpath
    names = split(callpath)
    if len(names) == 1:
        return abbreviate(callpath, _WIDTH)
    tail = join(names[-2:])
    return "…->" + (tail if len(tail) <= _WIDTH else abbreviate(names[-1], _WIDTH))


def with_intervals_as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Each column that has a `_lower` and an `_upper` one as "12.1 (10.4 to 15)"."""
    shown = frame.copy()
    for name in [str(name) for name in frame if f"{name}_lower" in frame]:
        text = "{:.0%}".format if name == "efficiency" else rounded
        triples = zip(
            frame[name], shown.pop(f"{name}_lower"), shown.pop(f"{name}_upper"), strict=True
        )
        shown[name] = [
            text(value)
            + ("" if text(lower) == text(upper) else f" ({text(lower)} to {text(upper)})")
            for value, lower, upper in triples
        ]
    if "chance" in shown:
        shown["chance"] = shown["chance"].map(percent)
    return shown
