/* The area of the Mandelbrot set, from an n x n picture of its upper half.
 *
 *     mpicc -O2 -g mandelbrot.c -o mandelbrot && mpirun -n 2 ./mandelbrot 400 blocks
 *
 * With "blocks" each rank gets neighbouring rows, and with "cyclic" they are dealt out in turn.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "perfwizard.h"

static int inside(double re, double im) {
    double x = 0, y = 0;
    for (int i = 0; i < 2000; i++) {
        double next = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next;
        if (x * x + y * y > 4) return 0;
    }
    return 1;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int n = argc > 1 ? atoi(argv[1]) : 400;
    int cyclic = argc > 2 && strcmp(argv[2], "cyclic") == 0;
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    long mine = 0, all;
    perfwizard_begin("rows");
    for (long row = 0; row < n; row++) {
        int owner = cyclic ? row % ranks : row * ranks / n;
        for (int column = 0; owner == rank && column < n; column++)
            mine += inside(-2 + 2.5 * (column + 0.5) / n, (row + 0.5) / n);
    }
    perfwizard_end("rows");
    MPI_Allreduce(&mine, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);

    if (rank == 0) printf("area %.3f\n", 2 * 2.5 * all / n / n);
    MPI_Finalize();
    return 0;
}
