"""The errors that users see."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class PerfwizardError(Exception):
    """Bad input. The message names what was found, where, and what to do."""

    exit_status = 2


class RunError(PerfwizardError):
    """The measured program, or what measures it, failed."""

    exit_status = 1


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few of some names, for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def unknown(kind: str, name: object, known: Iterable[str]) -> PerfwizardError:
    """The error for a name that is not one of the `known` names of its `kind`."""
    known = list(known)
    if not known:
        return PerfwizardError(f'There is no {kind} "{name}", nor any other {kind}.')
    by_case = {text.lower(): text for text in known[:2000]}
    close = difflib.get_close_matches(str(name).lower(), by_case, n=1)
    hint = f' Did you mean "{by_case[close[0]]}"?' if close else ""
    return PerfwizardError(f'There is no {kind} "{name}".{hint} Choose from: {listing(known)}.')
