"""The metrics that count waiting. They have Scalasca's names, whichever file they come from."""

from __future__ import annotations

LATE_SENDER = "mpi_latesender"
BARRIER_WAIT = "mpi_barrier_wait"
ALL_TO_ALL_WAIT = "mpi_wait_nxn"
LATE_BROADCAST = "mpi_latebroadcast"
EARLY_REDUCE = "mpi_earlyreduce"
EARLY_SCAN = "mpi_earlyscan"

# Those that are found in an OTF2 trace.
REPLAYED_WAIT_STATES = (
    LATE_SENDER,
    BARRIER_WAIT,
    ALL_TO_ALL_WAIT,
    LATE_BROADCAST,
    EARLY_REDUCE,
    EARLY_SCAN,
)
# Each is a part of `time`, and no two overlap.
MPI_WAIT_STATES = (*REPLAYED_WAIT_STATES, "mpi_latereceiver", "mpi_finalize_wait")
OPENMP_WAIT_STATES = ("omp_ibarrier_wait", "omp_ebarrier_wait")
