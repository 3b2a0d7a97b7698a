import os
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_perfwizard as pw

HOME = str(Path(pw.__file__).parents[1])


@pytest.fixture
def measure(tmp_path):
    def measure(source, **options):
        program = tmp_path / "app.py"
        program.write_text(f"import time, jupyter_perfwizard as pw\n{source}")
        command = [sys.executable, program]
        return pw.run(command, {"p": [2]}, tmp_path / "runs", env={"PYTHONPATH": HOME}, **options)

    return measure


def by_path(exp, metric):
    frame = exp.select(metric=metric).to_frame()
    return dict(zip(frame["callpath"], frame["value"], strict=True))


def test_regions_nest_and_know_their_file_and_line(measure):
    exp = measure("""\
@pw.region("step")
def step():
    time.sleep(0.02)
    raise ValueError
with pw.region("solve"):
    for _ in range(3):
        try:
            step()
        except ValueError:
            pass
with pw.region("write"):
    pass
""")
    assert by_path(exp, "visits") == {"main->solve": 1, "main->solve->step": 3, "main->write": 1}
    time = by_path(exp, "time")
    assert time["main"] > time["main->solve"] > time["main->solve->step"] >= 0.06
    places = {frame.name: (Path(frame.file).name, frame.line) for frame in exp.tree.frames[1:]}
    assert places == {"step": ("app.py", 2), "solve": ("app.py", 6), "write": ("app.py", 12)}
    assert by_path(exp.exclusive(), "time")["main->solve"] < time["main->solve"]


def test_threads_and_children_go_under_the_region_that_uses_them(measure):
    exp = measure("""\
import multiprocessing, threading
@pw.region("work")
def work(_=None):
    time.sleep(0.1)
if __name__ == "__main__":
    with pw.region("threads"):
        together = threading.Barrier(3)
        def job():
            with pw.region("job"):
                together.wait()
                work()
        threads = [threading.Thread(target=job) for _ in range(3)]
        [t.start() for t in threads], [t.join() for t in threads]
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool, pw.region(method):
            pool.map(work, range(2))
    with pw.region("in turn"):
        for _ in range(2):
            child = multiprocessing.get_context("fork").Process(target=work)
            child.start(), child.join()
""")
    visits, time = by_path(exp, "visits"), by_path(exp, "time")
    worked = {path: count for path, count in visits.items() if path.endswith("work")}
    assert worked == {
        "main->threads->job->work": 3,
        "main->fork->work": 2,
        "main->spawn->work": 2,
        "main->in turn->work": 2,
    }
    assert 0.1 <= time["main->threads->job"] <= time["main->threads"]
    assert by_path(exp, "thread_time")["main->threads->job->work"] >= 0.3
    assert 0.2 <= time["main->in turn->work"] <= time["main->in turn"]


def test_tasks_that_take_turns_keep_their_own_paths(measure):
    exp = measure("""\
import asyncio
@pw.region("wait")
async def wait():
    await asyncio.sleep(0.01)
async def task(name):
    with pw.region(name):
        await wait()
async def both():
    await asyncio.gather(task("a"), task("b"))
asyncio.run(both())
""")
    assert exp.callpaths == ["main", "main->a", "main->a->wait", "main->b", "main->b->wait"]


def test_paused_time_and_visits_are_left_out(measure):
    exp = measure("""\
with pw.region("outer"):
    pw.pause()
    with pw.region("hidden"):
        time.sleep(0.4)
    pw.resume()
""")
    time = by_path(exp, "time")
    assert set(time) == {"main", "main->outer"}
    assert time["main"] - time["main->outer"] >= 0.4


def test_endless_nesting_is_cut_off_with_a_finding(measure):
    exp = measure("@pw.region('f')\ndef f(n):\n    return n and f(n - 1)\nf(300)")
    assert len(exp.callpaths) == 201
    assert "nest too deeply" in exp.findings[0].cause


def test_mpi_calls_go_under_python_regions(measure, need):
    need("mpicc")
    source = "from mpi4py import MPI\nwith pw.region('sync'):\n    MPI.COMM_WORLD.Barrier()"
    exp = measure(source, ranks="p", collect="mpi")
    assert any("sync" in path and path.endswith("MPI_Barrier") for path in exp.callpaths)


def test_unmeasured_marks_load_no_large_library_and_write_nothing(tmp_path):
    source = """
import sys, jupyter_perfwizard as pw
with pw.region("a"):
    pw.pause(), pw.resume()
assert pw.region("b")(abs)(-2) == 2
assert not {"numpy", "pandas"} & set(sys.modules)
"""
    env = {**os.environ, "PYTHONPATH": HOME}
    subprocess.run([sys.executable, "-c", source], cwd=tmp_path, env=env, check=True)
    assert not list(tmp_path.iterdir())


def test_a_region_without_a_name_is_refused():
    with pytest.raises(pw.PerfwizardError, match="needs a name"):
        pw.region(abs)
