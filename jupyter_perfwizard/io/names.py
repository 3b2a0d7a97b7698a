"""Reads settings out of the names of runs, such as lu.p64.n1e6.r2, by rule or by a pattern."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from jupyter_perfwizard.core.errors import PerfwizardError, listing
from jupyter_perfwizard.io.vocabulary import QUANTITIES, REPETITION_WORDS, meaning

Settings = dict[str, float | str]

_NUMBER = r"\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?"
_MULTIPLE = r"(?:[kKMG]i?)(?![A-Za-z\d])"
_COUNTED = r"(?:nodes?|ranks?|process(?:es)?|procs?|cores?|threads?|tasks?|[gc]pus?)"
_PAIR = re.compile(
    # "8nodes" and "8_nodes", but not "100_nodes" in "n_100_nodes_4".
    rf"(?<![A-Za-z\d=])(?P<count>\d+)(?:[_-](?!{_COUNTED}[_=-]?\d+(?![_-]?{_COUNTED}|\d)))?"
    rf"(?P<counted>{_COUNTED})(?![a-z])"
    rf"|(?<![A-Za-z])(?P<key>[A-Za-z]+)(?:=(?P<text>[A-Za-z][A-Za-z\d+]*)"
    rf"|(?:=|[_-](?!\d+[_-]?{_COUNTED}(?![a-z]|[_=-]?\d+(?![_-]?{_COUNTED}|\d))))?"
    rf"(?P<number>(?:(?<==)-)?{_NUMBER})(?P<multiple>{_MULTIPLE})?)"
    rf"|(?P<bare>{_NUMBER})"
)
_SCALASCA = re.compile(r"(scorep_.*?)_(?:\d+p)?(\d+)(?:x(\d+|O))?_(sum|trace)")
_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z-]*$|\.otf2$")
_DATE = re.compile(
    r"(?<![A-Za-z\d=])20\d\d-?[01]\d-?[0-3]\d(?:[T_-]?\d\d[:-]?\d\d(?:[:-]?\d\d)?)?(?!\d)"
)
_COUNTERS = ("slurm", "out", "scorep", "database", "measurements")
_FIELD = re.compile(r"\{([^{}:]*)(?::([^{}]*))?\}")
_POWERS = {"k": 1, "K": 1, "M": 2, "G": 3}
_MOST_FIELDS = 12


@dataclass(frozen=True)
class Named:
    """
    `settings` has a row for each run, and `stated` are those of its columns that are meant as
    parameters. `labels` has what else tells the names apart, such as "gcc" and "icc".
    """

    settings: pd.DataFrame
    stated: list[str]
    labels: list[str]


def relative_names(paths: Sequence[Path]) -> list[str]:
    """Each path from below the folder that they all lie in."""
    full = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
    top = Path(os.path.commonpath([path.parent for path in full]))
    return [path.relative_to(top).as_posix() for path in full]


def by_rule(paths: Sequence[Path]) -> Named:
    """What is the same in all names is only a name, unless nothing else is there."""
    names = relative_names(paths)
    stems = [n if p.is_dir() else _SUFFIX.sub("", n) for p, n in zip(paths, names, strict=True)]
    parsed = [_parse(stem) for stem in stems]
    shared = [key for key in parsed[0][0] if all(key in pairs for pairs, _, _ in parsed)]
    table = pd.DataFrame([[pairs[key] for key in shared] for pairs, _, _ in parsed], columns=shared)
    varying = [key for key in shared if table[key].nunique() > 1]
    for key in varying or shared:
        _refuse_multiples(table[key], names)
    counter = next((key for key in varying if _counts_up(table[key])), None)
    if counter and "repetition" not in table:
        table = table.rename(columns={counter: "repetition"})
        varying.remove(counter)
    stated = [key for key in varying if key != "repetition" and not _is_identifier(key)]
    bare = {len(numbers) for _, _, numbers in parsed}
    if not stated and bare == {1} and all(re.search(r"(^|/)[\d.]+(/|$)", s) for s in stems):
        table["x"] = [numbers[0] for _, _, numbers in parsed]
        stated = [] if _counts_up(table["x"].rename("folder")) else ["x"]
    if not stated and len({stem.rstrip("0123456789") for stem in stems}) == 1:
        stated = [key for key in table if _is_plainly_a_setting(key, stems[0])]
    words = [[*rest, *(key for key in pairs if key not in shared)] for pairs, rest, _ in parsed]
    common = set.intersection(*map(set, words))
    labels = ["_".join(dict.fromkeys(w for w in own if w not in common)) for own in words]
    return Named(table, stated, labels)


def of_lone_file(path: Path, wanted: Sequence[str]) -> Named:
    """Only the `wanted` settings, from the name of a file or of its folder."""
    pairs = _parse(path.absolute().parent.name)[0] | _parse(_SUFFIX.sub("", path.name))[0]
    table = pd.DataFrame([{key: pairs[key] for key in wanted if key in pairs}], index=range(1))
    for key in table:
        _refuse_multiples(table[key], [str(path)])
    return Named(table, list(table), [""])


def _parse(stem: str) -> tuple[Settings, list[str], list[float]]:
    """The keys with their values, the other words, and the numbers without a key."""
    stem = _SCALASCA.sub(_scalasca_pairs, _DATE.sub("", stem))
    pairs: Settings = {}
    bare = []
    for match in _PAIR.finditer(stem):
        if match["bare"]:
            bare.append(_number(match["bare"]))
            continue
        key = match["key"] or match["counted"]
        if match["counted"] or key in ("rank", "thread"):
            key = "processes" if key == "process" else key.removesuffix("s") + "s"
        key = "repetition" if key.lower() in REPETITION_WORDS else key
        value: float | str = match["text"] or _number(match["number"] or match["count"])
        if multiple := match["multiple"]:
            exact = multiple.endswith("i")
            value = (
                float(value) * 1024 ** _POWERS[multiple[0]]
                if exact
                else match["number"] + multiple + "?"
            )
        if key in pairs and pairs[key] != value:
            key = f"{key}{sum(name.startswith(key) for name in pairs) + 1}"
        pairs[key] = value
    return pairs, re.findall(r"[^\W\d_]+", _PAIR.sub(" ", stem)), bare


def _scalasca_pairs(match: re.Match[str]) -> str:
    """Scalasca calls a folder scorep_bt_64x4_sum, for 64 processes of 4 threads."""
    threads = f".threads{match[3]}" if match[3] not in (None, "O") else ""
    return f"{match[1]}.processes{match[2]}{threads}.{match[4]}"


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _refuse_multiples(column: pd.Series, names: Sequence[str]) -> None:
    for name, value in zip(names, column, strict=True):
        if isinstance(value, str) and value.endswith("?"):
            number, power, key = _number(value[:-2]), _POWERS[value[-2]], column.name
            raise PerfwizardError(
                f'In "{name}", {key} is {value[:-1]}, which could be {number * 1000**power:.0f} or '
                f'{number * 1024**power:.0f}. Say which with a pattern: pattern="*{key}'
                f'{{{key}:1000}}*" or "*{key}{{{key}:1024}}*" (--pattern).'
            )


def _counts_up(column: pd.Series) -> bool:
    """Whether it only numbers the runs, as in results_1, results_2, results_3."""
    key, levels = str(column.name), set(column)
    numbered = any(levels == set(range(start, start + len(levels))) for start in (0, 1))
    return numbered and len(key) > 3 and meaning(key) is None


def _is_identifier(key: str) -> bool:
    return meaning(key) == "provenance" or key.lower() in (*_COUNTERS, "o")


def _is_plainly_a_setting(key: str, stem: str) -> bool:
    """With one point only, the program's own name, as in lulesh2.0, is told by coming first."""
    if key == "repetition" or _is_identifier(key):
        return False
    return meaning(key) in QUANTITIES or len(key) == 1 or f".{key}" in stem or f"{key}=" in stem


def by_pattern(paths: Sequence[Path], pattern: str) -> Named:
    """The pattern is matched against the name of each run, or else of a folder that it lies in."""
    expression, fields = _compile(pattern)
    rows = []
    for path in paths:
        match = next(filter(None, map(expression.fullmatch, _stretches(path, pattern))), None)
        if match is None:
            raise PerfwizardError(
                f'The pattern "{pattern}" does not match {path}. Use * for the parts that are no '
                "parameters, or read only the runs that match."
            )
        rows.append(
            [
                _field_value(text, base, path)
                for text, base in zip(match.groups(), fields.values(), strict=True)
            ]
        )
    table = pd.DataFrame(rows, columns=list(fields))
    for name in table.columns[table.dtypes == "object"]:
        table[name] = table[name].map(lambda v: v if isinstance(v, str) else f"{v:.15g}")
    return Named(table, [name for name in fields if name != "repetition"], [""] * len(paths))


def _compile(pattern: str) -> tuple[re.Pattern[str], dict[str, int | None]]:
    pieces = _FIELD.split(pattern.rstrip("/"))
    names, bases = [name.strip() for name in pieces[1::3]], pieces[2::3]
    texts = pieces[0::3]
    faults = {
        "has no {name} in it": not names,
        "has a stray brace, or a field without a name": not all(names)
        or re.search("[{}]", "".join(texts)),
        f"repeats a name among {listing(names)}": len(set(names)) < len(names),
        "has something other than 1000 or 1024 after a colon": set(bases) - {None, "1000", "1024"},
        "has two fields with nothing between them": not all(texts[1:-1]),
        f"has more than {_MOST_FIELDS} fields and stars": len(names) + pattern.count("*")
        > _MOST_FIELDS,
    }
    for fault in (fault for fault, found in faults.items() if found):
        raise PerfwizardError(
            f'The pattern "{pattern}" {fault}. Write it like "lu_{{p}}x{{n}}.r{{repetition}}".'
        )
    literal = [re.escape(text).replace(r"\*", "[^/]*?") for text in texts]
    # A number is taken whole where one stands, and before any shorter text.
    number = rf"(?<!\d)-?{_NUMBER}(?:{_MULTIPLE})?(?!\d)"
    starred = [
        text.endswith("*") or after.startswith("*") for text, after in itertools.pairwise(texts)
    ]
    groups = [f"({number}|[^/._-]++)" if star else f"({number}|[^/]+?)" for star in starred]
    expression = literal[0] + "".join(g + text for g, text in zip(groups, literal[1:], strict=True))
    return re.compile(expression), {
        n: int(b) if b else None for n, b in zip(names, bases, strict=True)
    }


def _stretches(path: Path, pattern: str) -> list[str]:
    """Runs of as many parts of the path as the pattern has, from the last one upward."""
    parts, count = Path(os.path.abspath(path)).parts, pattern.rstrip("/").count("/") + 1  # noqa: PTH100
    stretches = ["/".join(parts[end - count : end]) for end in range(len(parts), count, -1)]
    stem = [] if path.is_dir() or not stretches else [_SUFFIX.sub("", stretches[0])]
    return [*stem, *stretches]


def _field_value(text: str, base: int | None, path: Path) -> float | str:
    match = re.fullmatch(rf"(-?{_NUMBER})({_MULTIPLE})?", text)
    if not match:
        return text
    if not match[2]:
        return _number(match[1])
    base = 1024 if match[2].endswith("i") else base
    if base is None:
        raise PerfwizardError(
            f"In {path}, {text} could count in powers of 1000 or of 1024. Say which in the "
            "pattern, as in {n:1024}."
        )
    return _number(match[1]) * base ** _POWERS[match[2][0]]
