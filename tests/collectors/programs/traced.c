/* argv[1] steps, in each of which rank 0 sends late, on a communicator in reverse order. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include "perfwizard.h"

int main(int argc, char **argv) {
    int rank, steps = atoi(argv[1]);
    double data[100] = {0};
    MPI_Comm reversed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    for (int step = -1; step < steps; step++) {
        MPI_Pcontrol(step >= 0);
        perfwizard_begin("step");
        if (rank == 0) {
            usleep(400000 / steps);
            MPI_Send(data, 100, MPI_DOUBLE, 0, 7, reversed);
        } else {
            MPI_Recv(data, 100, MPI_DOUBLE, 1, 7, reversed, MPI_STATUS_IGNORE);
        }
        MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        perfwizard_end("step");
    }
    return MPI_Finalize();
}
