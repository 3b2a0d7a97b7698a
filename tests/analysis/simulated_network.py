"""SimGrid's cluster with another latency and bandwidth, and the machine benchmarks run on it."""

import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from jupyter_perfwizard.collectors.compiling import build
from jupyter_perfwizard.running.machine import SOURCES, describe, read_samples
from tests.collectors import simulation


def platform(latency=1.0, bandwidth=1.0):
    links = f'bw="{bandwidth}GBps" lat="{5 * latency}us"'
    assert 'bw="1GBps" lat="5us"' in simulation.PLATFORM
    return simulation.PLATFORM.replace('bw="1GBps" lat="5us"', links)


def simulated_time(p, n, loss, **factors):
    with mock.patch.object(simulation, "PLATFORM", platform(**factors)):
        return simulation.simulate(p, n, loss, collector=False)[0]


def timed_part(result):
    """The seconds of each scenario without the two last calls, which the program does not time."""
    parts = result.parts().set_index("part").drop(columns="kind")
    return parts.drop(["main->MPI_Reduce", "main->MPI_Finalize"]).sum().to_numpy()


def simulated_machine(ranks=8, **factors):
    program = build("network", "smpicc", [SOURCES / "network.c"], ["-O2"], "Install SimGrid.")
    settings = [f"--cfg=smpi/{setting}" for setting in simulation.SETTINGS]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "platform.xml").write_text(platform(**factors))
        command = ["smpirun", "-np", str(ranks), "-platform", "platform.xml", *settings]
        printed = subprocess.run(
            [*command, program, str(2**20), "0"], cwd=scratch, capture_output=True, text=True
        ).stdout
    return describe(read_samples(printed), "simulated")
