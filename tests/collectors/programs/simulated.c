/* simulated N LOSS: a solver on an N x N grid, for SimGrid, which simulates its computation.
 * It always exchanges halos and reduces a residual. LOSS adds "imbalance", "serial" or "transpose".
 * Rank 0 prints the simulated time. */
#include <dlfcn.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef REGION
#define REGION(what, name)
#define close_session()
#else
void *__real_dlsym(void *handle, const char *name);
void close_session(void);
void perfwizard_mark_v1(int what, const char *name, int length, const char *file, int line);

/* The collector needs these, and SimGrid does not implement them. */
int PMPI_Comm_get_parent(MPI_Comm *parent) { return *parent = MPI_COMM_NULL, MPI_SUCCESS; }

int PMPI_Get_elements_x(MPI_Status *status, MPI_Datatype type, MPI_Count *count) {
    int small, result = PMPI_Get_count(status, type, &small);
    return *count = small, result;
}

/* SimGrid's MPI_Iallreduce sends p * p messages, so the collector gets the blocking one. */
static int iallreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                      MPI_Comm comm, MPI_Request *request) {
    __typeof__(&MPI_Allreduce) allreduce = __real_dlsym(RTLD_NEXT, "PMPI_Allreduce");
    return *request = MPI_REQUEST_NULL, allreduce(in, out, count, type, op, comm);
}

static int test(MPI_Request *request, int *done, MPI_Status *status) {
    __typeof__(&MPI_Test) real = __real_dlsym(RTLD_NEXT, "PMPI_Test");
    return *request == MPI_REQUEST_NULL ? (*done = 1, MPI_SUCCESS) : real(request, done, status);
}

void *__wrap_dlsym(void *handle, const char *name) {
    if (!strcmp(name, "PMPI_Test")) return test;
    return strcmp(name, "PMPI_Iallreduce") ? __real_dlsym(handle, name) : (void *)iallreduce;
}
#endif

enum { STEPS = 4 };
static int rank, size;
static char *in, *out;

static void compute(const char *name, double flops) {
    REGION(1, name);
    smpi_execute_flops(flops);
    REGION(2, name);
}

static void halo(int side, int bytes) {
    int row = rank / side, column = rank % side;
    int neighbours[] = {row * side + (column + 1) % side, row * side + (column + side - 1) % side,
                        (row + 1) % side * side + column, (row + side - 1) % side * side + column};
    MPI_Request requests[8];
    for (int i = 0; i < 4; i++) {
        MPI_Irecv(in, bytes, MPI_BYTE, neighbours[i], i ^ 1, MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(out, bytes, MPI_BYTE, neighbours[i], i, MPI_COMM_WORLD, &requests[4 + i]);
    }
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

static void transpose(MPI_Comm row) {
    MPI_Alltoall(out, 4096, MPI_BYTE, in, 4096, MPI_BYTE, row);
}

int main(int argc, char **argv) {
    MPI_Comm row;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int side = lround(sqrt(size));
    double n = atof(argv[1]), residual = 0, sum, start = MPI_Wtime();
    in = SMPI_SHARED_MALLOC(1 << 22);
    out = SMPI_SHARED_MALLOC(1 << 22);
    if (!strcmp(argv[2], "transpose")) MPI_Comm_split(MPI_COMM_WORLD, rank / side, rank, &row);
    for (int step = 0; step < STEPS; step++) {
        compute("stencil", 20 * n * n / size);
        if (!strcmp(argv[2], "imbalance")) /* the first row of ranks holds the boundary */
            compute("boundary", (rank < side ? 2000 : 10) * n / side);
        halo(side, 64 * n / side);
        if (!strcmp(argv[2], "transpose")) transpose(row);
        MPI_Allreduce(&residual, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (strcmp(argv[2], "serial")) continue;
        if (rank == 0) compute("output", 0.05 * n * n);
        MPI_Bcast(&sum, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    double took = MPI_Wtime() - start, longest;
    MPI_Reduce(&took, &longest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%.9f\n", longest);
    close_session(); /* SimGrid allows no communication from inside MPI_Finalize */
    MPI_Finalize();
    return 0;
}
