/* Of five rounds of work, measuring is switched off for three. Valid as C and as C++. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perfwizard.h"

static void round_of_work(int rank) {
    int value = 0;
    usleep(40000);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    perfwizard_off("mpi");
    for (int i = 0; i < 2; i++) round_of_work(rank);
    perfwizard_on("all");
    double start = MPI_Wtime();
    char *volatile memory = (char *)memset(malloc(32 << 20), 1, 32 << 20);
    perfwizard_begin("steps");
    for (int i = 0; i < 2; i++) {
        perfwizard_iteration();
        round_of_work(rank);
    }
    perfwizard_end("steps");
    free(memory);
    if (rank == 0) printf("measured %f\n", MPI_Wtime() - start);
    MPI_Pcontrol(0);
    round_of_work(rank);
    MPI_Finalize();
}
