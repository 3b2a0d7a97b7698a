/* Heat diffusion on an n x n grid, cut into strips of rows, one for each MPI rank.
 *
 *     mpicc -O2 -g heat.c -o heat && mpirun -n 2 ./heat 1024 200
 *
 * Rank 0 prints a line "CALLPATH,SECONDS" for each phase, as the mean over the ranks.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAIN, SETUP, STEP, STENCIL, HALO, ALLREDUCE, OUTPUT, GATHER, PHASES };
static const char *const phase_names[PHASES] = {
    "main", "main->setup", "main->step", "main->step->stencil", "main->step->halo",
    "main->step->MPI_Allreduce", "main->output", "main->output->MPI_Gather"};

#define TIMED(phase, ...) do {                 \
    double start_##phase = MPI_Wtime();        \
    __VA_ARGS__;                               \
    seconds[phase] += MPI_Wtime() - start_##phase; \
} while (0)

/* Rows 0 and rows + 1 are copies of the neighbours' edges. */
typedef struct {
    int rank, ranks, n, rows;
    double *now, *next;
} Strip;

static void setup(Strip *strip) {
    size_t cells = (size_t)(strip->rows + 2) * strip->n;
    strip->now = malloc(cells * sizeof(double));
    strip->next = malloc(cells * sizeof(double));
    if (!strip->now || !strip->next) MPI_Abort(MPI_COMM_WORLD, 1);
    for (size_t i = 0; i < cells; i++) strip->now[i] = strip->next[i] = 1 + sin(1e-3 * i);
}

static void halo(Strip *strip) {
    int n = strip->n;
    int up = strip->rank > 0 ? strip->rank - 1 : MPI_PROC_NULL;
    int down = strip->rank < strip->ranks - 1 ? strip->rank + 1 : MPI_PROC_NULL;
    double *first = strip->now + n, *last = strip->now + (size_t)strip->rows * n;
    MPI_Sendrecv(first, n, MPI_DOUBLE, up, 0, last + n, n, MPI_DOUBLE, down, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(last, n, MPI_DOUBLE, down, 1, first - n, n, MPI_DOUBLE, up, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* One Jacobi sweep. Returns the sum of the squared changes. */
static double stencil(Strip *strip) {
    size_t n = strip->n;
    double change = 0, *now = strip->now, *next = strip->next;
    for (size_t row = 1; row <= (size_t)strip->rows; row++)
        for (size_t i = row * n + 1; i < (row + 1) * n - 1; i++) {
            next[i] = 0.25 * (now[i - 1] + now[i + 1] + now[i - n] + now[i + n]);
            change += (next[i] - now[i]) * (next[i] - now[i]);
        }
    strip->now = next;
    strip->next = now;
    return change;
}

static void step(Strip *strip, double *seconds) {
    double change, total;
    TIMED(HALO, halo(strip));
    TIMED(STENCIL, change = stencil(strip));
    TIMED(ALLREDUCE, MPI_Allreduce(&change, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
}

/* Rank 0 collects one row of every strip, and all wait until it has them. */
static void output(Strip *strip, double *seconds) {
    double *rows = strip->rank ? NULL : malloc((size_t)strip->ranks * strip->n * sizeof(double));
    TIMED(GATHER, MPI_Gather(strip->now + strip->n, strip->n, MPI_DOUBLE, rows, strip->n,
                             MPI_DOUBLE, 0, MPI_COMM_WORLD);
          MPI_Barrier(MPI_COMM_WORLD));
    free(rows);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    Strip strip = {.n = argc > 1 ? atoi(argv[1]) : 1024};
    int steps = argc > 2 ? atoi(argv[2]) : 100;
    MPI_Comm_rank(MPI_COMM_WORLD, &strip.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &strip.ranks);
    strip.rows = strip.n / strip.ranks + (strip.rank < strip.n % strip.ranks);

    double seconds[PHASES] = {0}, sums[PHASES];
    TIMED(MAIN, TIMED(SETUP, setup(&strip)); for (int i = 1; i <= steps; i++) {
        TIMED(STEP, step(&strip, seconds));
        if (i % 10 == 0) TIMED(OUTPUT, output(&strip, seconds));
    });

    MPI_Reduce(seconds, sums, PHASES, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    for (int phase = 0; phase < PHASES && strip.rank == 0; phase++)
        printf("%s,%.6g\n", phase_names[phase], sums[phase] / strip.ranks);
    free(strip.now);
    free(strip.next);
    MPI_Finalize();
    return 0;
}
