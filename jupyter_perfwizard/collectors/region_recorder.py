"""
Records the regions of one Python process.

`X.nodes` has a JSON line for the process, and one for each call path of each thread. `X.counts`
has three doubles for each of those lines, and is mapped into memory. So nothing is left to write
at exit, which the workers of a pool never reach.
"""

from __future__ import annotations

import json
import mmap
import os
import threading
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from time import perf_counter
from types import FrameType

VERSION = 1
MOST_NODES = 100_000
MOST_DEPTH = 200
_SECONDS, _VISITS, _LAST_END = range(3)
_PER_NODE = 3
_PER_PAGE = mmap.ALLOCATIONGRANULARITY // 8
_PAGE_BYTES = _PER_PAGE * _PER_NODE * 8

Place = FrameType | tuple[str, int]


def _file_and_line(place: Place) -> tuple[str, int]:
    return place if isinstance(place, tuple) else (place.f_code.co_filename, place.f_lineno)


class _Node:
    __slots__ = ("counts", "depth", "number")

    def __init__(self, number: int, depth: int, counts: memoryview[float]) -> None:
        self.number, self.depth, self.counts = number, depth, counts


class _Lane:
    """The nodes of one thread. When the thread ends, the next new thread takes them over."""

    def __init__(self, spare: list[tuple[int, dict]], number: int, nodes: dict) -> None:
        self.spare, self.number, self.nodes = spare, number, nodes

    def __del__(self) -> None:
        self.spare.append((self.number, self.nodes))


class Recorder:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.paused_at: float | None = None
        self.paused_for = 0.0
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        name = f"{os.getpid()}-{os.urandom(4).hex()}"
        parent = os.environ.get("PERFWIZARD_REGIONS_OF")
        os.environ["PERFWIZARD_REGIONS_OF"] = name
        self.path = self.folder / name
        self.lock = threading.Lock()
        self.open: ContextVar[tuple | None] = ContextVar("open", default=None)
        self.local = threading.local()
        self.spare: list[tuple[int, dict]] = []
        self.lanes = 1
        self.nodes: list[_Node] = []
        rank = int(os.environ.get("PERFWIZARD_RANK", 0))
        header = {"version": VERSION, "rank": rank, "parent": parent, "born": perf_counter()}
        # The first line's counts tell other threads and child processes where the main thread is.
        self.position = self._add(header, 0).counts
        self.parent_position = None
        with suppress(OSError), (self.folder / f"{parent}.counts").open("rb") as stream:
            mapped = mmap.mmap(stream.fileno(), 8, access=mmap.ACCESS_READ)
            self.parent_position = memoryview(mapped).cast("d")

    def _add(self, line: object, depth: int) -> _Node:
        number = len(self.nodes)
        page, slot = divmod(number, _PER_PAGE)
        if not slot:
            with self.path.with_suffix(".counts").open("a+b") as stream:
                stream.write(bytes(_PAGE_BYTES))
                stream.flush()
                mapped = mmap.mmap(stream.fileno(), _PAGE_BYTES, offset=page * _PAGE_BYTES)
            self.page = memoryview(mapped).cast("d")
        with self.path.with_suffix(".nodes").open("a") as lines:
            lines.write(json.dumps(line) + "\n")
        self.nodes.append(_Node(number, depth, self.page[slot * _PER_NODE :][:_PER_NODE]))
        return self.nodes[-1]

    def _new_lane(self) -> _Lane:
        with self.lock:
            if threading.current_thread() is threading.main_thread():
                self.spare.append((0, {}))
            elif not self.spare:
                self.spare.append((self.lanes, {}))
                self.lanes += 1
            self.local.lane = _Lane(self.spare, *self.spare.pop())
        return self.local.lane

    def _new_node(self, lane: _Lane, parent: int, name: str, place: Place) -> _Node | None:
        depth = self.nodes[max(parent, 0)].depth + 1
        with self.lock:
            if depth > MOST_DEPTH or len(self.nodes) > MOST_NODES:
                self.position[_VISITS] = 1  # Tells the reader that regions were left out.
                return None
            line = [parent, lane.number, name, *_file_and_line(place), perf_counter()]
            node = lane.nodes[parent, name] = self._add(line, depth)
        return node

    def enter(self, name: str, place: Place) -> None:
        try:
            lane = self.local.lane
        except AttributeError:
            lane = self._new_lane()
        outer = self.open.get()
        if outer:
            parent = outer[0]
        else:
            parent = int(self.position[0]) if lane.number else 0
            if not parent and self.parent_position:
                parent = -int(self.parent_position[0])  # Negative: a line of the parent process.
        node = lane.nodes.get((parent, name)) or self._new_node(lane, parent, name, place)
        number = node.number if node else parent
        if not lane.number:
            self.position[0] = number if number > 0 else 0.0  # max() would add a tenth.
        start = (self.paused_at or perf_counter()) - self.paused_for
        self.open.set((number, node, start, outer, lane.number))

    def leave(self, name: str) -> None:
        now = self.paused_at or perf_counter()
        entry = self.open.get()
        if not entry:  # Entered before a fork.
            return
        _, node, start, outer, lane = entry
        self.open.set(outer)
        if not lane:
            self.position[0] = outer[0] if outer else 0
        seconds = now - self.paused_for - start
        if node and (seconds or not self.paused_at):
            counts = node.counts
            counts[_SECONDS] += seconds
            counts[_VISITS] += 1.0
            counts[_LAST_END] = now

    def switch(self, on: bool) -> None:
        if on and self.paused_at:
            self.paused_for += perf_counter() - self.paused_at
            self.paused_at = None
        elif not on and not self.paused_at:
            self.paused_at = perf_counter()


class NativeMarks:
    """Hands the marks to the preloaded collector library, as perfwizard.h does."""

    _BEGIN, _END, _ON, _OFF = 1, 2, 4, 5

    def __init__(self, collectors: str) -> None:
        import ctypes

        self.mark = ctypes.PyDLL(None).perfwizard_mark_v1
        self.keeps_regions = any(name in collectors for name in ("mpi", "openmp", "trace"))

    def enter(self, name: str, place: Place) -> None:
        text, (file, line) = name.encode(errors="replace"), _file_and_line(place)
        self.mark(self._BEGIN, text, len(text), os.fsencode(file), line)

    def leave(self, name: str) -> None:
        text = name.encode(errors="replace")
        self.mark(self._END, text, len(text), None, 0)

    def switch(self, collector: str, on: bool) -> None:
        self.mark(self._ON if on else self._OFF, collector.encode(), len(collector), None, 0)


def native_marks() -> NativeMarks | None:
    collectors = os.environ.get("PERFWIZARD_RECORD")
    with suppress(AttributeError):  # The library is not in this process.
        return NativeMarks(collectors) if collectors else None
    return None
