"""`pw.region`, `pw.pause` and `pw.resume`: marks in a measured Python program."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from jupyter_perfwizard.collectors.region_recorder import NativeMarks, Recorder, native_marks
from jupyter_perfwizard.core.errors import PerfwizardError, unknown

Function = TypeVar("Function", bound=Callable[..., Any])
_SWITCHES = ("all", "mpi", "openmp", "sample", "trace")

_native: NativeMarks | None = None
_recorder: Recorder | NativeMarks | None = None


def start_recording() -> None:
    """Record from now on, if this process is being measured."""
    global _native, _recorder
    _native = native_marks()
    if _native and _native.keeps_regions:
        _recorder = _native
    elif folder := os.environ.get("PERFWIZARD_REGIONS"):
        _recorder = Recorder(folder)


class region:  # noqa: N801
    """
    Make a block, or each call of a function, a call path of its own.

        with pw.region("solve"):
            ...

        @pw.region("solve")
        def solve(): ...

    Regions nest. Those of other threads and of child processes go under the region that the
    main thread, or the parent, is in. Outside `pw.run` nothing is recorded.
    """

    __slots__ = ("name", "place")

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise PerfwizardError(f'A region needs a name, as in pw.region("solve"), not {name!r}.')
        self.name = name
        self.place: tuple[str, int] | None = None

    def __enter__(self) -> None:
        if _recorder:
            _recorder.enter(self.name, self.place or sys._getframe(1))

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _recorder:
            _recorder.leave(self.name)

    def __call__(self, function: Function) -> Function:
        marked, caller = region(self.name), sys._getframe(1)
        marked.place = (caller.f_code.co_filename, caller.f_lineno)

        def plain(*args: Any, **kwargs: Any) -> Any:
            with marked:
                return function(*args, **kwargs)

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with marked:
                return await function(*args, **kwargs)

        wrapper: Any = awaited if inspect.iscoroutinefunction(function) else plain
        return functools.update_wrapper(wrapper, function)  # type: ignore[return-value]


def pause(collector: str = "all") -> None:
    """Stop the clocks of this process's regions, and its collectors, until `resume`."""
    _switch(collector, on=False)


def resume(collector: str = "all") -> None:
    """Go on measuring after `pause`."""
    _switch(collector, on=True)


def _switch(collector: str, on: bool) -> None:
    if collector not in _SWITCHES:
        raise unknown("collector", collector, _SWITCHES)
    if _native:
        _native.switch(collector, on)
    if isinstance(_recorder, Recorder) and collector == "all":
        _recorder.switch(on)


start_recording()
