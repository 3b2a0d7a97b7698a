import ctypes
import functools
import os
import threading
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.core.errors import RunError


def values(exp, metric):
    frame = exp.select(callpath="main", metric=metric).to_frame()
    return dict(zip(frame["n"], frame["value"], strict=True))


def notebook_function(source, name, **variables):
    """As a notebook defines it, which also spares each run the imports of this file."""
    namespace = {"__name__": "__main__", **variables}
    exec(source, namespace)
    return namespace[name]


def test_native_memory_counts_and_that_of_set_up_and_earlier_runs_does_not():
    def allocate(n):
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        block = libc.malloc(n)
        ctypes.memset(block, 1, n)
        libc.free(ctypes.c_void_p(block))

    def setup():
        Path("scratch").write_bytes((b"x" * 150_000_000)[:500])

    exp = pw.run(allocate, pd.DataFrame({"n": [100_000_000, 10]}), setup=setup)
    memory = values(exp, "memory_peak")
    assert memory[100_000_000] - memory[10] == pytest.approx(100e6, rel=0.05)
    assert values(exp, "io_written") == {100_000_000: 0, 10: 0}


def test_each_call_gets_fresh_input_and_only_the_parameters_that_it_names():
    source = """
def drain(items, n):
    with open(log, "a") as stream:
        print(len(items), n, file=stream)
    items.clear()
def fill(n, **others):
    return [0] * n
"""
    drain, fill = (notebook_function(source, name, log="log") for name in ("drain", "fill"))
    exp = pw.run(drain, pw.design({"n": [3], "unused": ["a"]}, repeat=2), setup=fill, warmup=1)
    assert Path("log").read_text() == "3 3\n" * 4
    assert len(exp.runs) == 2


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(0)", "before the function returned"),
        ("yield", "generator"),
    ],
)
def test_a_call_that_does_not_finish_is_no_fast_run(body, reason):
    with pytest.raises(RunError, match=reason):
        pw.run(notebook_function(f"def f(n): {body}", "f"), {"n": [1]})


def test_an_edited_function_cannot_join_the_folder():
    source = "def helper(): return scale\ndef f(n, k=0): return helper() * n"
    pw.run(notebook_function(source, "f", scale=2), {"n": [1]}, into="runs")
    moved = notebook_function("\n\n" + source, "f", scale=2)
    assert len(pw.run(moved, {"n": [1]}, into="runs").runs) == 1
    for edited in (
        notebook_function(source, "f", scale=3),
        notebook_function(source.replace("* n", "+ n"), "f", scale=2),
        functools.partial(moved, k=1),
    ):
        with pytest.raises(pw.PerfwizardError, match="different command"):
            pw.run(edited, {"n": [1]}, into="runs")


def test_functions_that_cannot_be_called_are_refused():
    lock = threading.Lock()
    with pytest.raises(pw.PerfwizardError, match="cannot be sent"):
        pw.run(lambda n: lock, {"n": [1]})
    with pytest.raises(pw.PerfwizardError, match="needs size, and the plan has only n"):
        pw.run(lambda size: 0, {"n": [1]})


def test_a_function_of_a_real_kernel_is_measured_apart_from_it(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(pw.__file__).parents[1]), prepend=os.pathsep)
    cell = """
import multiprocessing
import jupyter_perfwizard as pw
ballast = b"x" * 100_000_000
def square(x):
    return x * x
@pw.region("work")
def work(n):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(square, [3]) == [9]
    return len(b"x" * n)
pw.run(work, {"n": [10, 100_000_000]}, into="runs")
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    exp = pw.read("runs")
    memory = values(exp, "memory_peak")
    assert memory[10] < 60e6
    assert 100e6 < memory[100_000_000] < 160e6
    assert exp.callpaths == ["main", "main->work"]
