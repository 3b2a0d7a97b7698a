/* Four threads of each of two ranks communicate at once, on communicators of their own. */
#include <mpi.h>
#include <pthread.h>

enum { THREADS = 4, ROUNDS = 140 };
static MPI_Comm comms[THREADS];
static int rank;

static void *talk(void *argument) {
    MPI_Comm *comm = argument;
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request requests[3];
        int got, sum;
        MPI_Irecv(&got, 1, MPI_INT, 1 - rank, i, *comm, &requests[0]);
        MPI_Isend(&i, 1, MPI_INT, 1 - rank, i, *comm, &requests[1]);
        MPI_Iallreduce(&i, &sum, 1, MPI_INT, MPI_SUM, *comm, &requests[2]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        if (got != i || sum != 2 * i) MPI_Abort(MPI_COMM_WORLD, 3);
    }
    MPI_Comm_free(comm);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, talk, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_Finalize();
}
