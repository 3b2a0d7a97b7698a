/* exchanges ROWS BYTES STEPS [halo]: a periodic 2-D halo exchange on a grid of ROWS rows, and
 * unless "halo" is given also a ring, a tree and two all-to-alls. Each message has BYTES.
 * With "halo", it prints the seconds in the exchanges, as the mean over the ranks. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWN_FRAME __attribute__((noinline))
#define WORLD MPI_COMM_WORLD

static int rank, size, bytes;
static char *in, *out;
static double seconds;

OWN_FRAME void halo(int rows, int step) {
    int columns = size / rows, row = rank / columns, first = row * columns;
    int neighbours[] = {first + (rank + 1) % columns, first + (rank + columns - 1) % columns,
                        (rank + columns) % size, (rank + size - columns) % size};
    int count = 0;
    MPI_Request requests[8];
    memset(out, step, 4 * bytes);
    seconds -= MPI_Wtime();
    for (int i = 0; i < 4; i++)
        if (neighbours[i] != rank)
            MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, neighbours[i], i ^ 1, WORLD,
                      &requests[count++]);
    for (int i = 0; i < 4; i++)
        if (neighbours[i] != rank)
            MPI_Isend(out + i * bytes, bytes, MPI_BYTE, neighbours[i], i, WORLD,
                      &requests[count++]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    seconds += MPI_Wtime();
}

#define shift(by)                                                              \
    MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + by) % size, 0, in, bytes, MPI_BYTE, \
                 (rank + size - by) % size, 0, WORLD, MPI_STATUS_IGNORE)

OWN_FRAME void ring(void) { shift(1); }

OWN_FRAME void everyone(void) {
    for (int by = 1; by < size; by++) shift(by);
}

OWN_FRAME void tree(void) {
    if (rank) MPI_Recv(in, bytes, MPI_BYTE, (rank - 1) / 2, 0, WORLD, MPI_STATUS_IGNORE);
    for (int child = 2 * rank + 1; child <= 2 * rank + 2 && child < size; child++)
        MPI_Send(out, bytes, MPI_BYTE, child, 0, WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    bytes = atoi(argv[2]);
    in = calloc(size + 4, bytes), out = calloc(size + 4, bytes);
    for (int step = 0; step < atoi(argv[3]); step++) {
        halo(atoi(argv[1]), step);
        if (argc > 4) continue;
        ring();
        everyone();
        tree();
        MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
    }
    if (argc > 4) {
        PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, WORLD);
        if (rank == 0) printf("seconds %g\n", seconds / size);
    }
    MPI_Finalize();
    return 0;
}
