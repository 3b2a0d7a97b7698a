"""Machine descriptions: saved, typed, and from the MPI benchmark suites."""

from pathlib import Path

import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.cli.main import main
from tests.io.benchmark_output.test_suites import IMB, OSU

FROZEN = Path(__file__).with_name("machine_v1.json")


def test_version_1_opens_and_survives_saving(tmp_path):
    pw.machine(FROZEN).save(tmp_path / "again.json")
    for source in (FROZEN, tmp_path / "again.json", pw.machine(FROZEN).to_dict()):
        machine = pw.machine(source)
        assert (machine.name, machine.notes) == ("made up", ("The numbers are made up.",))
        assert machine.figures == pytest.approx(
            {"latency": 1e-6, "bandwidth": 1e10, "memory_bandwidth": 4e10}
            | {"flops": 2e11, "io_bandwidth": 2e9, "cores": 4}
        )


@pytest.mark.parametrize("bandwidth", [12.5e9, "12.5 GB/s", "12500MB/s", "100 Gbit/s", "100 Gb/s"])
def test_a_typed_description_takes_units_and_leaves_the_rest_unknown(bandwidth):
    machine = pw.machine({"Latency ": "1.5 µs", "bandwidth": bandwidth, "flops": None})
    assert machine.figures == pytest.approx({"latency": 1.5e-6, "bandwidth": 12.5e9})
    assert machine.to_frame()["value"].isna().sum() == 4
    assert "not known" in repr(machine)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"latency": 1.5}, "means 1.5 s"),
        ({"bandwidth": 100}, "give its unit"),
        ({"bandwidth": "100 gb/s"}, "no positive number in B/s"),
        ({"latency": "1,5 us"}, "no positive number"),
        ({"latency": -1}, "no positive number"),
        ({"bandwith": 1e9}, 'Did you mean "bandwidth"'),
        ({"flops": "2 TFLOP/s"}, "has no cores"),
        ({"version": 2, "new": 1}, "Upgrade"),
        ({"measurements": [{"benchmark": "pingpong"}]}, "measurement 1"),
        ({}, "no figure"),
        ("absent.json", "Cannot read"),
        (3, "describes no machine"),
    ],
)
def test_a_doubtful_description_is_refused(source, message):
    with pytest.raises(pw.PerfwizardError, match=message):
        pw.machine(source)


def test_benchmark_output_joins_typed_figures(tmp_path, capsys):
    (tmp_path / "imb.txt").write_text(IMB)
    (tmp_path / "osu.txt").write_text(OSU.format(p=8))
    (tmp_path / "typed.json").write_text('{"bandwidth": "2 GB/s"}')
    files = [str(tmp_path / name) for name in ("imb.txt", "osu.txt", "typed.json")]
    assert main(["machine", *files, "-o", str(tmp_path / "machine.json")]) == 0
    assert "250 ns" in capsys.readouterr().out
    machine = pw.machine(tmp_path / "machine.json")
    assert machine.figures == pytest.approx({"latency": 0.25e-6, "bandwidth": 2e9})
    assert list(machine.curve("allreduce", 8)["value"]) == pytest.approx([8.5e-6, 18.5e-6])
    assert list(machine.curve("allreduce", 4)["value"]) == pytest.approx([2e-6])


def test_real_osu_output(shared_data):
    folder = shared_data / "formats" / "osu" / "csd3"
    machine = pw.machine([*folder.glob("Osu_latency/*"), *folder.glob("Osu_b*/*")])
    assert machine.figures == pytest.approx({"latency": 0.97e-6, "bandwidth": 12.3e9}, rel=0.01)
    with pytest.raises(pw.PerfwizardError, match="on how many ranks"):
        pw.machine([*folder.glob("Osu_alltoall/*")])
