"""Measuring this machine, with smaller sizes and shorter samples than users get."""

import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.running import machine as measuring
from tests.collectors.recording import SHARING_CORES


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    small = {"LARGEST_MESSAGE": 2**16, "WORKING_SET": 2**20, "FILE_BYTES": 2**20}
    for name, value in (small | {"SAMPLE_SECONDS": 1e-4}).items():
        monkeypatch.setattr(measuring, name, value)
    for name, value in SHARING_CORES.items():
        monkeypatch.setenv(name, value)


def test_every_figure_is_measured(need, tmp_path):
    need("cc"), need("mpicc")
    steps = []
    machine = pw.machine(ranks=2, folder=tmp_path, progress=lambda *step: steps.append(step))
    assert set(machine.to_frame()["origin"]) == {"measured"}
    assert 1e-8 < machine.figures["latency"] < 1e-2
    assert 1e7 < machine.figures["flops"] / machine.figures["cores"] < 1e12
    assert {"stream", "barrier", "allreduce", "alltoall"} <= set(machine.measurements["benchmark"])
    assert steps[-1] == (len(steps) - 1, len(steps), "MPI")
    assert not list(tmp_path.iterdir())
    assert pw.machine(machine.to_dict()).figures == pytest.approx(machine.figures)


def test_what_cannot_be_measured_is_said_and_is_not_zero(monkeypatch, tmp_path):
    monkeypatch.setenv("MPICC", "no-mpicc")
    monkeypatch.setenv("CC", "no-cc")
    machine = pw.machine(ranks=2, folder=tmp_path, progress=False)
    assert list(machine.figures) == ["io_bandwidth"]
    assert any("Not measured: MPI" in note and "no-mpicc" in note for note in machine.notes)
