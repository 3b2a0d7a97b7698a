import subprocess
from types import SimpleNamespace

import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.reporting.plot import Boxes
from jupyter_perfwizard.reporting.section import Context
from jupyter_perfwizard.reporting.sections import timeline
from tests.collectors.recording import PROGRAMS, program, record, totals

pytest.importorskip("otf2")


@pytest.fixture(scope="module")
def traced(need):
    return program(need("mpicc"), "traced.c")


@pytest.fixture(scope="module")
def exp(traced, tmp_path_factory):
    return record([traced, "4"], "trace", into=tmp_path_factory.mktemp("traced") / "runs")


def test_otf2_print_finds_the_events_from_while_tracing_was_on(exp, need):
    command = [need("otf2-print"), "--warnings-as-errors", exp.runs["trace"][0]]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    kinds = [line.split()[0] for line in printed.splitlines() if line.strip()]
    assert [kinds.count(k) for k in ("MPI_SEND", "MPI_RECV", "MPI_COLLECTIVE_END")] == [4, 4, 8]
    assert kinds.count("ENTER") == kinds.count("LEAVE")


def test_messages_have_world_ranks_and_the_late_sender_shows(exp):
    assert exp.tables["messages"].drop(columns="run").to_numpy().tolist() == [[0, 1, 4, 3200]]
    assert 0.3 < totals(exp.select(callpath="*MPI_Recv"))["mpi_latesender"] < 1
    assert not [f for f in exp.findings if "trace" in f.cause or "clocks" in f.cause]


def test_the_limit_cuts_the_trace_and_not_the_profile_of_mpi(traced):
    exp = record([traced, "100"], {"mpi": {}, "trace": {"megabytes": 0.002}})
    assert 100 <= exp.runs["events"][0] < 150
    assert any("size limit" in f.cause for f in exp.findings)
    assert totals(exp)["messages_sent"] == 100


def test_a_program_without_events_is_an_error(need):
    need("cc")
    with pytest.raises(pw.PerfwizardError, match="trace collector recorded nothing"):
        pw.run("true", {"n": [1]}, collect="trace", progress=False)


def test_a_box_of_the_timeline_leads_to_the_line_of_its_call(exp):
    context = Context(SimpleNamespace(experiment=exp), {"p": 64})
    assert timeline.applies(context)
    marks = timeline.build(context).plots[0].marks
    keys = {key.name: key for mark in marks if isinstance(mark, Boxes) for key in mark.keys}
    assert "MPI_Recv" in (PROGRAMS / "traced.c").read_text().splitlines()[keys["MPI_Recv"].line - 1]
