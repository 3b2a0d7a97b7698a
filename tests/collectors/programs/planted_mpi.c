/* planted_mpi LOSS SECONDS [spin]: an MPI program with one kind of loss, of known size.
 *
 * Work is sleep, which a busy machine disturbs little, or with "spin" a loop on the clock. Rank 0
 * prints the planted loss and the total in processor-seconds, from the times that the work
 * really took. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perfwizard.h"

enum { STEPS = 4, LARGE = 8 << 20 };
static int rank, size, spin;
static double unit, planted;
static char in[LARGE], out[LARGE];

static double work(const char *region, double seconds) {
    perfwizard_begin(region);
    double start = MPI_Wtime();
    if (spin) while (MPI_Wtime() - start < seconds) continue;
    else usleep(seconds * 1e6);
    perfwizard_end(region);
    return MPI_Wtime() - start;
}

/* The last rank has more to do in "refine", while the longer "assemble" is balanced. */
static void uneven_work(void) {
    double took = work("assemble", 1.2 * unit);
    took += work("refine", rank == size - 1 ? 1.2 * unit : 0.2 * unit);
    planted += rank == size - 1 ? (size - 1) * took : -took;
}

static void halo(int bytes, int polling) {
    MPI_Request requests[2];
    MPI_Irecv(in, bytes, MPI_BYTE, (rank + 1) % size, 7, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, bytes, MPI_BYTE, (rank + size - 1) % size, 7, MPI_COMM_WORLD, &requests[1]);
    if (!polling) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* the halo's wait */
    for (int done = !polling; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
}

static void one_way(int from, int bytes, int probing) {
    if (rank == from) MPI_Send(out, bytes, MPI_BYTE, 1 - from, 0, MPI_COMM_WORLD);
    if (rank == from) return;
    if (probing) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void for_a_while(int bytes) {
    double start = MPI_Wtime();
    for (int more = 1; more; MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
        for (int i = 0; i < 8; i++) {
            if (bytes) one_way(i % 2, bytes, 0);
            else for (int j = 0; j < (spin ? 256 : 8); j++) MPI_Barrier(MPI_COMM_WORLD);
        }
        more = MPI_Wtime() - start < unit;
    }
    planted += MPI_Wtime() - start;
}

static void wait_in(const char *call) {
    MPI_Request request;
    MPI_Comm reversed;
    if (!strcmp(call, "barrier")) MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(call, "allreduce")) MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!strcmp(call, "halo")) halo(1024, 0);
    if (!strcmp(call, "polling")) halo(1024, 1);
    if (!strcmp(call, "late_sender")) one_way(1, 8, 0);
    if (!strcmp(call, "probe")) one_way(1, 8, 1);
    if (!strcmp(call, "late_receiver")) one_way(0, 1 << 17, 0);
    if (!strcmp(call, "iallreduce")) {
        MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (!strcmp(call, "split")) {
        MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
        uneven_work();
        MPI_Bcast(out, 1, MPI_INT, 0, reversed);
        MPI_Comm_free(&reversed);
    }
}

static void step(const char *loss) {
    if (!strcmp(loss, "serial")) {
        work("assemble", unit);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) planted += (size - 1) * work("output", unit);
        MPI_Bcast(out, 1, MPI_INT, 0, MPI_COMM_WORLD);
    } else if (!strcmp(loss, "serial_tail")) {
        work("assemble", unit);
        if (rank == 0) planted += (size - 1) * work("output", unit);
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (!strcmp(loss, "transfer") || !strcmp(loss, "barriers")) {
        for_a_while(!strcmp(loss, "transfer") ? LARGE : 0);
    } else if (!strcmp(loss, "slowdown")) { /* as if a shared resource gave out */
        planted += work("assemble", (size > 1 ? 3 : 2) * unit / size) - 2 * unit / size;
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        uneven_work();
        wait_in(loss);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    unit = atof(argv[2]) / STEPS;
    spin = argc > 3;
    double start = MPI_Wtime();
    for (int i = 0; i < STEPS; i++) step(argv[1]);
    double total;
    MPI_Allreduce(&planted, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("planted %f of %f\n", total, size * (MPI_Wtime() - start));
    MPI_Finalize();
}
