"""
Makes perf forget a process's memory mappings when the process starts another program.

`perf script` keeps them, and unwinds through a library from the lowest address at which it has
seen it. With random addresses, a launcher that shares libc or libmpi with the program then cuts
off the stacks in half of all runs. The records are those of perf_event_open(2).
"""

from __future__ import annotations

import mmap
import struct
from pathlib import Path

_FILE_HEADER = struct.Struct("=40xQQ")  # The offset and the size of the records.
_RECORD_HEADER = struct.Struct("=IHH")  # Type, flags and size.
_COMM, _FORK = 3, 7
_EXEC = 1 << 13  # In a COMM: the name changed by exec. In a FORK: inherit no mappings.


def forget_mappings_at_exec(path: Path) -> None:
    """Rewrites each record of an exec, in place, as the birth of a process with no mappings."""
    if not path.exists() or path.stat().st_size < _FILE_HEADER.size:
        return
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        place, length = _FILE_HEADER.unpack_from(data)
        end = min(place + length, len(data))
        while place + _RECORD_HEADER.size <= end:
            kind, flags, size = _RECORD_HEADER.unpack_from(data, place)
            if not 0 < size <= end - place:
                return
            if kind == _COMM and flags & _EXEC:
                body = place + _RECORD_HEADER.size
                process, thread = struct.unpack_from("=II", data, body)
                _RECORD_HEADER.pack_into(data, place, _FORK, _EXEC, size)
                struct.pack_into("=IIII", data, body, process, 0, thread, 0)
            place += size
