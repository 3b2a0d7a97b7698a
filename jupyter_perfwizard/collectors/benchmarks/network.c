/* network BYTES SECONDS: the times of MPI messages up to BYTES, and of collectives.
 * Prints "benchmark processors bytes value" for each sample, which lasts about SECONDS.
 * Messages go between the first and the last rank, which are the likeliest to be on two nodes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 7, WINDOW = 4, MOST_REPEATS = 1 << 16 };
static char *in, *out;
static double seconds;
static MPI_Comm comm;
static int me, size;

/* Each of these returns the seconds of one operation. */
static double pingpong(int n) {
    double start = MPI_Wtime();
    for (int turn = 0; turn < 8; turn++)
        if (turn % 2 == me) MPI_Send(out, n, MPI_BYTE, 1 - me, 0, comm);
        else MPI_Recv(in, n, MPI_BYTE, 1 - me, 0, comm, MPI_STATUS_IGNORE);
    return (MPI_Wtime() - start) / 8;
}

/* Programs send what they have just written, so the partner's cache must not have it yet. */
static double exchange(int n, int count) {
    static char fresh;
    MPI_Request requests[2 * WINDOW];
    memset(out, fresh++, (size_t)n * count);
    MPI_Barrier(comm);
    double start = MPI_Wtime();
    for (int i = 0; i < count; i++)
        MPI_Irecv(in + (size_t)i * n, n, MPI_BYTE, 1 - me, i, comm, &requests[i]);
    for (int i = 0; i < count; i++)
        MPI_Isend(out + (size_t)i * n, n, MPI_BYTE, 1 - me, i, comm, &requests[count + i]);
    MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
    return MPI_Wtime() - start;
}

static double sendrecv(int n) { return exchange(n, 1); }
static double window(int n) { return exchange(n, WINDOW); }

#define COLLECTIVE(name, call)      \
    static double name(int n) {     \
        MPI_Barrier(comm);          \
        double start = MPI_Wtime(); \
        call;                       \
        return MPI_Wtime() - start; \
    }
COLLECTIVE(barrier, MPI_Barrier(comm))
COLLECTIVE(allreduce, MPI_Allreduce(out, in, n / 8, MPI_DOUBLE, MPI_SUM, comm))
COLLECTIVE(bcast, MPI_Bcast(out, n, MPI_BYTE, 0, comm))
COLLECTIVE(allgather, MPI_Allgather(out, n, MPI_BYTE, in, n, MPI_BYTE, comm))
COLLECTIVE(alltoall, MPI_Alltoall(out, n, MPI_BYTE, in, n, MPI_BYTE, comm))

/* The mean over the ranks. All of them see the same sum, so they agree on the repeats. */
static void measure(const char *name, double (*operation)(int), int n) {
    operation(n);
    for (int samples = 0, repeats = 1; samples < SAMPLES;) {
        double sums[2] = {0, -MPI_Wtime()};
        for (int r = 0; r < repeats; r++) sums[0] += operation(n);
        sums[1] += MPI_Wtime();
        MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, comm);
        if (sums[1] / size < seconds && repeats < MOST_REPEATS) {
            repeats *= 2;
            continue;
        }
        if (me == 0) printf("%s %d %d %.6g\n", name, size, n, sums[0] / size / repeats);
        samples++;
    }
}

static int join(int member) {
    MPI_Comm_split(MPI_COMM_WORLD, member ? 0 : MPI_UNDEFINED, 0, &comm);
    if (member) MPI_Comm_rank(comm, &me), MPI_Comm_size(comm, &size);
    return member;
}

static void messages(int largest) {
    char names[2][MPI_MAX_PROCESSOR_NAME] = {""}, name[MPI_MAX_PROCESSOR_NAME] = "";
    int length;
    MPI_Get_processor_name(name, &length);
    MPI_Allgather(name, sizeof name, MPI_CHAR, names, sizeof name, MPI_CHAR, comm);
    if (me == 0) printf("nodes 2 0 %d\n", strcmp(names[0], names[1]) ? 2 : 1);
    /* Two sizes for each doubling, since the time jumps where the protocol changes. */
    for (int n = 8; n <= largest; n += n % 3 ? n / 2 : n / 3) {
        measure("pingpong", pingpong, n);
        measure("sendrecv", sendrecv, n);
        measure("window", window, n);
    }
}

static void collectives(int largest) {
    memset(out, 0, largest); /* Left-over bytes could be slow numbers to add. */
    measure("barrier", barrier, 0);
    for (int n = 8; n <= largest / 2; n *= 8) {
        measure("allreduce", allreduce, n);
        measure("bcast", bcast, n);
        if ((long)n * size > (long)WINDOW * largest) continue;
        measure("allgather", allgather, n);
        measure("alltoall", alltoall, n);
    }
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int largest = argc == 3 ? atoi(argv[1]) : 0;
    in = calloc(WINDOW, largest), out = calloc(WINDOW, largest);
    if (ranks < 2 || !largest || !in || !out) {
        fprintf(stderr, "The benchmark needs 2 ranks, and the launcher gave it %d.\n", ranks);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    seconds = atof(argv[2]);
    if (join(rank == 0 || rank == ranks - 1)) messages(largest);
    for (int count = ranks, sizes = 0; count >= 2 && sizes < 3; count /= 4, sizes++)
        if (join(rank < count)) collectives(largest);
    MPI_Finalize();
    return 0;
}
