"""Numbers and call paths as they are written in sentences."""

from __future__ import annotations

from jupyter_perfwizard.core.callpath import join, split
from jupyter_perfwizard.core.result import number_text, shorten

_WIDTH = 50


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


def short_path(callpath: str) -> str:
    """A long call path by its last frames."""
    if len(callpath) <= _WIDTH:
        return callpath
    names = split(callpath)
    if len(names) == 1:
        return shorten(callpath, _WIDTH)
    tail = join(names[-2:])
    return "…->" + (tail if len(tail) <= _WIDTH else shorten(names[-1], _WIDTH))
