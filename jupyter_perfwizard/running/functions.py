"""Makes a command of a Python function: a fresh interpreter that calls it once."""

from __future__ import annotations

import dis
import functools
import hashlib
import inspect
import json
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from importlib.machinery import PathFinder
from pathlib import Path
from types import CellType, CodeType
from typing import Any

import cloudpickle

import jupyter_perfwizard
from jupyter_perfwizard.core.errors import PerfwizardError, listing
from jupyter_perfwizard.running.templates import Point

_BOOT = (
    "import sys; sys.path.append(sys.argv[1]); "
    "__import__('jupyter_perfwizard.running.function_host', fromlist=['']).main(*sys.argv[2:])"
)
_PLAIN = (str, bytes, int, float, complex, type(None))


class Function:
    def __init__(
        self, call: Callable[..., Any], setup: Callable[..., Any] | None, parameters: Sequence[str]
    ) -> None:
        self.call, self.setup = call, setup
        self.name = _name(call)
        self.wanted = [
            _wanted(call, parameters, spare=1 if setup else 0),
            _wanted(setup, parameters, spare=0) if setup else [],
        ]

    def argv(self, point: Point, warmup: int) -> list[str]:
        home = str(Path(jupyter_perfwizard.__file__).parents[1])
        return [sys.executable, "-c", _BOOT, home, json.dumps(point), str(warmup)]

    def identities(self) -> dict[str, str]:
        """Texts that change when the function or its set-up is edited."""
        given = {"command": self.call, "setup": self.setup}
        return {role: f"{_name(f)} #{_checksum(f)}" for role, f in given.items() if f}

    def packed(self) -> bytes:
        """What function_host.py unpacks. It lives only as long as the runs need it."""
        with ExitStack() as stack:
            names = {getattr(f, "__module__", None) for f in (self.call, self.setup)}
            for module in (sys.modules[name] for name in names if name in sys.modules):
                if not _importable(module.__name__):
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                functions = cloudpickle.dumps((self.call, self.setup, self.wanted))
            except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
                raise PerfwizardError(
                    f"{self.name} runs in a process of its own, and uses something that cannot "
                    f"be sent there: {error}. Make that object in the function, or in `setup`."
                ) from error
        return pickle.dumps([str(Path(entry).absolute()) for entry in sys.path]) + functions


def _importable(name: str) -> bool:
    """Whether a fresh interpreter finds the module, which one loaded from a path it does not."""
    if name == "__main__" or name.partition(".")[0] in sys.stdlib_module_names:
        return True
    places: Any = sys.path
    for part in name.split("."):
        spec = PathFinder.find_spec(part, list(places or ()))
        if not spec:
            return False
        places = spec.submodule_search_locations
    return True


def _name(function: Any) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return getattr(inner, "__qualname__", type(inner).__qualname__)


def _wanted(function: Callable[..., Any], parameters: Sequence[str], spare: int) -> list[str]:
    """The parameters that the function takes. `spare` arguments may come from elsewhere."""
    try:
        arguments = list(inspect.signature(function).parameters.values())
    except ValueError:
        arguments = []
    named = [a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
    required = [a for a in arguments if a in named or a.kind == a.POSITIONAL_ONLY]
    missing = [
        a.name
        for a in required
        if a.default is a.empty and not (a in named and a.name in parameters)
        if a not in required[:spare]
    ]
    if missing:
        raise PerfwizardError(
            f"{_name(function)} needs {listing(missing)}, and the plan has only "
            f"{listing(parameters)}. Name its arguments like the parameters."
        )
    if any(a.kind == a.VAR_KEYWORD for a in arguments):
        return list(parameters)
    return [a.name for a in named if a.name in parameters]


def _checksum(function: Any) -> str:
    return hashlib.sha256("\n".join(_traits(function, set())).encode()).hexdigest()[:12]


def _traits(thing: Any, seen: set[int]) -> Iterator[str]:
    """The code of a function and of its neighbours that it calls, and the constants they use."""
    if isinstance(thing, _PLAIN):
        yield repr(thing)
    elif isinstance(thing, frozenset):
        yield from sorted(text for item in thing for text in _traits(item, seen))
    elif isinstance(thing, tuple):
        for item in thing:
            yield from _traits(item, seen)
    elif isinstance(thing, CodeType):
        yield from _traits((thing.co_code, thing.co_names, thing.co_consts), seen)
    elif isinstance(thing, functools.partial):
        yield from _traits((thing.func, thing.args, tuple(thing.keywords.items())), seen)
    elif inspect.ismethod(thing):
        yield from _traits(thing.__func__, seen)
    elif inspect.isfunction(thing) and id(thing) not in seen:
        seen.add(id(thing))
        used = [thing.__globals__.get(name) for name in _names(thing.__code__)]
        near = [x for x in used if getattr(x, "__module__", thing.__module__) == thing.__module__]
        cells = [cell.cell_contents for cell in thing.__closure__ or () if _is_set(cell)]
        yield from _traits((thing.__code__, thing.__defaults__, *cells, *near), seen)


def _names(code: CodeType) -> list[str]:
    """The global variables that the code reads."""
    own = [i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"]
    inner = (c for c in code.co_consts if isinstance(c, CodeType))
    return own + [name for c in inner for name in _names(c)]


def _is_set(cell: CellType) -> bool:
    return cell != CellType()  # An empty cell is compared without asking the contents.
