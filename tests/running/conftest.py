import getpass
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

SLURM_CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 State=UNKNOWN
PartitionName=debug Nodes={host} Default=YES State=UP
PartitionName=closed Nodes={host} State=DOWN
"""

WORLD_C = """\
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int rank, one = 1, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("world %d\\n", size);
    return MPI_Finalize();
}
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture(scope="session")
def findings():
    """An experiment's findings, less the one that depends on what else this machine is doing."""
    return lambda exp: [f for f in exp.findings if "competed for the cores" not in f.cause]


@pytest.fixture(scope="session")
def until():
    def until(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.05)

    return until


@pytest.fixture(scope="session")
def alive():
    """Whether the process whose number is in a file still runs."""

    def alive(path):
        try:
            return psutil.Process(int(Path(path).read_text())).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return alive


@pytest.fixture(scope="session")
def mpi_program(need, tmp_path_factory):
    """Builds, with one of these compilers, a program that prints the size of its world."""

    def build(*compilers):
        folder = tmp_path_factory.mktemp("mpi")
        (folder / "world.c").write_text(WORLD_C)
        subprocess.run([need(*compilers), "world.c", "-o", "world"], cwd=folder, check=True)
        return str(folder / "world")

    return build


def _free_ports(count):
    with ExitStack() as stack:
        servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(closing(server)).getsockname()[1] for server in servers]


def _stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(10)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()


@pytest.fixture(scope="module")
def slurm(need, lacking, until):
    """A real Slurm of one node on loopback, with all of its state in a temporary folder."""
    munged, controller, node = (
        need(name, f"/usr/sbin/{name}") for name in ("munged", "slurmctld", "slurmd")
    )
    need("sbatch")
    if os.geteuid():
        lacking("starting Slurm needs root")
    with ExitStack() as stack:
        # Not under pytest's folder, since the path of a socket must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(64))
        host = socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(
            SLURM_CONF.format(
                host=host, user=getpass.getuser(), folder=folder, ports=_free_ports(2)
            )
        )
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        log = stack.enter_context((folder / "log").open("w"))

        def start(*command):
            stack.callback(_stop, subprocess.Popen(command, stdout=log, stderr=log))

        def ask(*command):
            return subprocess.run(command, capture_output=True, text=True, check=False).stdout

        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        start(munged, "--foreground", *(f"--{key}={folder / name}" for key, name in files.items()))
        try:
            until((folder / "munge.socket").exists, 20)
            start(controller, "-D")
            start(node, "-D")
            until(lambda: "idle" in ask("sinfo", "-h", "-p", "debug", "-o", "%t").split(), 40)
        except AssertionError:
            lacking(f"Slurm does not start here: {(folder / 'log').read_text()[-1500:]}")
        yield ask
        ask("scancel", "--me")
        until(lambda: not ask("squeue", "-h"))
