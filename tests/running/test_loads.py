import sys
import threading
import time

import psutil
import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.cli.main import main

# Prints how many processes of a load run beside it.
COUNT = """
import psutil
tree = psutil.Process().parent().parent().children(recursive=True)
print("count", sum(any(w.endswith("load.py") for w in p.cmdline()) for p in tree))
"""


def ended(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(alive, processes))


def test_each_run_is_made_alone_and_beside_each_load(tmp_path):
    (tmp_path / "count.py").write_text(COUNT)
    command = [sys.executable, str(tmp_path / "count.py")]
    exp = pw.run(command, {"n": [1]}, beside=["processor", "memory"], extract={"k": r"count (\d+)"})
    counts = exp.select(metric="k").to_frame().set_index("load")["value"]
    cores = exp.runs["available_cores"].iloc[0]
    # The load's own process and its watcher come on top of the workers.
    assert counts.to_dict() == {"none": 0, "processor": cores + 2, "memory": max(1, cores - 1) + 2}


def test_a_command_is_started_again_while_the_run_lasts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    load = "echo {n} >> beats; sleep 0.05"
    assert main(["run", "sleep 1", "n=7", "--beside", load]) == 0
    beats = (tmp_path / "beats").read_text()
    assert beats.startswith("7\n7\n")
    assert 'Beside the load "command"' in capsys.readouterr().err
    time.sleep(0.3)
    assert (tmp_path / "beats").read_text() == beats
    assert main(["run", "sleep 1", "n=7", "--beside", "sleep 9"]) == 2


@pytest.mark.parametrize("load", ["false", "no-such-program"])
def test_a_run_whose_load_failed_is_not_kept_as_undisturbed(load):
    exp = pw.run("sleep 0.5", {"n": [1]}, beside=load)
    assert exp.levels("load") == ["none"]
    assert "lost its load" in exp.findings[0].cause


@pytest.mark.parametrize("ending", ["cancel", "kill"])
def test_the_load_ends_however_the_run_ends(tmp_path, ending):
    cancel, seen = threading.Event(), []

    def end_once_started(_):
        if seen or not (tmp_path / "started").exists():
            return
        mine = psutil.Process().children()
        supervisor = next(p for p in mine if str(tmp_path / "runs") in p.cmdline())
        seen.extend(supervisor.children(recursive=True))
        cancel.set() if ending == "cancel" else supervisor.kill()

    plan = pw.design({"n": [1]}).to_frame().assign(load="processor")
    command = f"touch {tmp_path}/started; sleep 3"
    with pytest.raises(pw.PerfwizardError):
        pw.run(
            command,
            plan,
            tmp_path / "runs",
            beside="processor",
            progress=end_once_started,
            cancel=cancel,
        )
    assert len(seen) > 3
    assert ended(seen)


def test_runs_are_repeated_only_where_the_precision_is_not_reached(tmp_path):
    # At n=1, every second run is slow. At n=0, the noise of starting a process is all there is.
    command = "if [ {n} = 1 ] && mkdir flip; then :; else sleep 0.4; [ {n} = 0 ] || rmdir flip; fi"
    options = {"into": tmp_path / "runs", "cwd": tmp_path, "precision": 0.3, "most_repetitions": 7}
    exp = pw.run(command, {"n": [0, 1]}, **options)
    assert exp.runs.groupby("n").size().tolist() == [5, 7]
    assert any("not known within ±30% after up to 7 runs" in f.cause for f in exp.findings)
    again = pw.run(command, {"n": [0, 1]}, **options)
    assert again.runs["started"].tolist() == exp.runs["started"].tolist()
