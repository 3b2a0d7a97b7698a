"""
Other activity beside a run, for as long as its standard input is open.

    python load.py processor|memory|command BUSY_CORES [COMMAND...]

The supervisor holds the other end of that pipe, so the load ends even if the supervisor is killed.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

_BUFFER_BYTES = 2**27  # Two of these for each core exceed the caches.
_HEAD_START = 0.2


def _end(*_: object) -> None:
    os.killpg(0, signal.SIGKILL)


def _end_with_input() -> None:
    os.close(sys.stdout.fileno())
    sys.stdin.read()
    _end()


def _compute(tell: int) -> None:
    os.write(tell, b".")
    while True:
        pass


def _copy(tell: int) -> None:
    source = memoryview(bytearray(b"\1") * _BUFFER_BYTES)
    target = memoryview(bytearray(source))
    os.write(tell, b".")
    while True:
        target[:] = source


def _start_workers(work: Callable[[int], None], count: int) -> None:
    for _ in range(count):
        hear, tell = os.pipe()
        if not os.fork():
            work(tell)
        os.close(tell)
        if not os.read(hear, 1):
            sys.exit("A worker of the load could not start.")
        os.close(hear)


def main(kind: str, busy_cores: str, *command: str) -> None:
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, _end)
    if not os.fork():
        _end_with_input()
    if kind == "command":
        timer = threading.Timer(_HEAD_START, lambda: print("ready", flush=True))
        timer.daemon = True
        timer.start()
        # It is started again when it ends early, so that the load lasts as long as the run.
        status = 0
        while not status:
            status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        sys.exit(f"The load exited with status {status}.")
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    if kind == "processor":
        _start_workers(_compute, cores)
    else:  # On the cores that the run leaves free, so that only the memory is shared.
        _start_workers(_copy, max(1, cores - int(busy_cores)))
    print("ready", flush=True)
    os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
