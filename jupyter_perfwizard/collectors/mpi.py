"""The `mpi` collector: time, traffic and waiting of each MPI call, through PMPI."""

from __future__ import annotations

from jupyter_perfwizard.collectors.base import Attachment, Context
from jupyter_perfwizard.collectors.preloading import recorder


def attach(context: Context) -> Attachment:
    return recorder(context, mpi=True)
