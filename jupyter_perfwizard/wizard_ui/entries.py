"""What users type into the wizard's fields: numbers, values, ranges and expectations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from jupyter_perfwizard.core.errors import PerfwizardError

Value = int | float | str
MOST_VALUES = 1000
_RANGE = re.compile(r"(\S+?)\s*\.{2,3}\s*(\S+?)(?:\s*([x×*+])\s*(\S+))?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_RANGES = "Write a range as 2..64 (doubling), 10..1000 x10 or 100..500 +100."


def _as_number(text: str) -> int | float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def number(text: str, field: str) -> int | float | None:
    """The one number in a field, or None if it is empty. "4,096" can only be 4096 here."""
    text = text.strip()
    value = _as_number(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    if text and value is None:
        raise PerfwizardError(f'{field} is "{text}", which is not a number. Write 4096 or 1.5e6.')
    return value


def values(text: str, name: str) -> list[Value]:
    """The values in "2, 4, 8", "2..64", "100..500 +100" or "gcc, clang"."""
    found: list[Value] = []
    for part in filter(None, map(str.strip, re.split(r"[,;]", text))):
        if re.fullmatch(r"0\d+", part):
            raise PerfwizardError(
                f'{name} has the value "{part}". Commas separate values, so write 1000, not 1,000.'
            )
        found += _part(part, name)
    if not found:
        raise PerfwizardError(f"{name} has no values. Give some, such as 2, 4, 8, 16, 32.")
    words = [value for value in found if isinstance(value, str)]
    if words and len(words) < len(found):
        raise PerfwizardError(f'{name} has numbers, and "{words[0]}", which is none. {_RANGES}')
    return list(dict.fromkeys(found))


def _part(text: str, name: str) -> list[Value]:
    if match := _RANGE.fullmatch(text):
        first, last, step = (_as_number(side) for side in (match[1], match[2], match[4] or "2"))
        if first is None or last is None or step is None:
            raise PerfwizardError(f'"{text}" is no range of {name}. {_RANGES}')
        return _range(first, last, step, match[3] == "+", f'The range "{text}" of {name}')
    numbers = [value for value in map(_as_number, text.split()) if value is not None]
    if len(numbers) == len(text.split()):
        return [*numbers]
    if re.fullmatch(r"\d+\s*[-–:]\s*\d+|[\d.]+\s*[kKMG]|\d+\s*(\^|\*\*)\s*\d+", text):
        raise PerfwizardError(f'"{text}" is no value of {name}. Write numbers out. {_RANGES}')
    return [text]


def _range(first: float, last: float, step: float, added: bool, subject: str) -> list[Value]:
    if last < first or (step <= 0 if added else step <= 1 or first <= 0):
        raise PerfwizardError(f"{subject} never reaches its end. {_RANGES}")
    steps = (last - first) / step if added else math.log(last / first, step)
    if steps >= MOST_VALUES:
        raise PerfwizardError(f"{subject} has over {MOST_VALUES:,} values. Take larger steps.")
    inner = range(math.ceil(steps - 1e-9))
    points = [*(first + i * step if added else first * step**i for i in inner), last]
    return [_as_number(f"{point:.12g}") or 0 for point in points]


def value_text(value: Value) -> str:
    """A value with all its digits, as `values` reads it."""
    return value if isinstance(value, str) else str(_as_number(str(value)))


def values_text(given: Iterable[Value]) -> str:
    return ", ".join(map(value_text, given))


def selection(text: str) -> dict[str, list[Value]]:
    """The values of each parameter in "n=1000; p=2..64"."""
    start, *parts = re.split(r"(?:^|[;,])\s*([^;,=<>!]+?)\s*=", text.strip())
    if start:
        raise PerfwizardError(f'"{text}" selects no runs. Write it like n=1000; p=2, 4, 8.')
    return {name: values(rest, name) for name, rest in zip(parts[::2], parts[1::2], strict=True)}


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def expectations(text: str) -> dict[str, str]:
    """Lines such as "main->solve: O(log p)". The last colon counts, since C++ names hold some."""
    found = {}
    for line in lines(text):
        callpath, _, growth = (side.strip() for side in line.rpartition(":"))
        if not callpath or not growth or callpath.endswith(":"):
            raise PerfwizardError(
                f'"{line}" is no expectation. Write a call path, a colon and a growth class, as '
                "in main->solve: O(log p)."
            )
        found[callpath] = growth
    return found
