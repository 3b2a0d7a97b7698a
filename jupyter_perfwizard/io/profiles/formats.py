"""
The profile formats by name, in the order in which they are tried.

Each module has `recognizes(path)`, which is cheap and takes a file or a folder that is one run,
and `read(path, metrics=None)`, which gives an Experiment of one run without parameters.
"""

from __future__ import annotations

from types import ModuleType

from jupyter_perfwizard.io.profiles import (
    caliper,
    caliper_json,
    callgrind,
    cube,
    folded,
    hpctoolkit,
    otf2,
    pstats,
    tau,
)

PROFILE_FORMATS: dict[str, ModuleType] = {
    "cube": cube,
    "caliper": caliper,
    "caliper-json": caliper_json,
    "tau": tau,
    "hpctoolkit": hpctoolkit,
    "otf2": otf2,
    "callgrind": callgrind,
    "pstats": pstats,
    "folded": folded,
}
