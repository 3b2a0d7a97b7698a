/* planted_openmp LOSS SECONDS [spin]: as planted_mpi, for threads. With -DHYBRID, the threads of
 * each rank do the same, and then all ranks wait for rank 0. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef HYBRID
#include <mpi.h>
#endif

#include "perfwizard.h"

enum { STEPS = 4 };
static int spin, threads;
static double unit, planted;

static double work(const char *region, double seconds) {
    perfwizard_begin(region);
    double start = omp_get_wtime();
    if (spin) while (omp_get_wtime() - start < seconds) continue;
    else usleep(seconds * 1e6);
    perfwizard_end(region);
    return omp_get_wtime() - start;
}

static double uneven_work(void) {
    int last = omp_get_thread_num() == threads - 1;
    double took = work("assemble", 1.2 * unit) + work("refine", last ? 1.2 * unit : 0.2 * unit);
    return last ? (threads - 1) * took : -took;
}

static double in_team(const char *loss) {
    double lost = 0;
    if (!strcmp(loss, "join")) return uneven_work();
    if (!strcmp(loss, "barrier")) {
        lost = uneven_work();
#pragma omp barrier
    } else if (!strcmp(loss, "critical")) { /* each thread waits while each other one is inside */
#pragma omp critical
        lost = (threads - 1) * work("update", unit / threads);
    } else if (!strcmp(loss, "single")) {
        work("assemble", unit);
#pragma omp barrier
#pragma omp single
        lost = (threads - 1) * work("output", unit);
    } else if (!strcmp(loss, "tasks")) { /* no loss: the threads at the barrier run them */
#pragma omp single
        for (int i = 0; i < 8 * threads; i++) {
#pragma omp task
            work("task", unit / 8);
        }
    } else {
        work("assemble", unit);
    }
    return lost;
}

static void step(const char *loss) {
    if (!strcmp(loss, "serial")) planted += (threads - 1) * work("output", unit);
#pragma omp parallel reduction(+ : planted)
    planted += in_team(loss);
    if (strcmp(loss, "small_team")) return;
#pragma omp parallel num_threads(1)
    planted += (threads - 1) * work("output", unit);
}

int main(int argc, char **argv) {
    int rank = 0, size = 1;
#ifdef HYBRID
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
#endif
    double start = omp_get_wtime();
    threads = omp_get_max_threads();
    unit = atof(argv[2]) / STEPS;
    spin = argc > 3;
    for (int i = 0; i < STEPS; i++) step(argv[1]);
#ifdef HYBRID
    double late = 0;
    MPI_Barrier(MPI_COMM_WORLD);
#pragma omp parallel reduction(+ : late)
    late += work("boundary", (rank == 0 ? 6 : 2) * unit) * (rank == 0 ? 1 : -1);
    planted += late;
    MPI_Allreduce(MPI_IN_PLACE, &planted, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
    if (rank == 0)
        printf("planted %f of %f\n", planted, size * threads * (omp_get_wtime() - start));
#ifdef HYBRID
    MPI_Finalize();
#endif
}
