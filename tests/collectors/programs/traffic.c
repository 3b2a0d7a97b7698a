/* traffic ROUNDS [monitored]: uses many ways of communicating, checks every result, and prints
 * "correct". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    if (!(condition)) fprintf(stderr, "wrong on line %d\n", __LINE__), MPI_Abort(MPI_COMM_WORLD, 3)

static int rank, size, next, previous;
static int in[4096], out[4096];

static void blocking(MPI_Comm comm) {
    MPI_Status status;
    int own, count, value = rank;
    MPI_Comm_rank(comm, &own);
    int to = (own + 1) % size, from = (own + size - 1) % size;
    MPI_Sendrecv(&own, 1, MPI_INT, to, 1, in, 9, MPI_INT, MPI_ANY_SOURCE, 1, comm, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(in[0] == from && status.MPI_SOURCE == from && count == 1);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 2, previous, 2, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    CHECK(value == previous);
    MPI_Send(out, 5, MPI_INT, MPI_PROC_NULL, 0, comm);
    MPI_Recv(in, 5, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);
}

static void many_requests(int round) {
    enum { N = 40 };
    MPI_Request requests[2 * N];
    int indices[2 * N], index, flag = 0, done = 0;
    for (int i = 0; i < N; i++) {
        out[i] = rank + i;
        MPI_Irecv(&in[i], 1, MPI_INT, previous, 3, MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(&out[i], 1, MPI_INT, next, 3, MPI_COMM_WORLD, &requests[N + i]);
    }
    if (round % 4 == 0) MPI_Waitall(2 * N, requests, MPI_STATUSES_IGNORE);
    if (round % 4 == 1)
        for (int i = 0; i < 2 * N; i++) MPI_Waitany(2 * N, requests, &index, MPI_STATUS_IGNORE);
    while (round % 4 == 2 && done != MPI_UNDEFINED)
        MPI_Waitsome(2 * N, requests, &done, indices, MPI_STATUSES_IGNORE);
    while (round % 4 == 3 && !flag) MPI_Testall(2 * N, requests, &flag, MPI_STATUSES_IGNORE);
    for (int i = 0; i < N; i++) CHECK(in[i] == previous + i);
}

static void unusual_requests(void) {
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Datatype strided;
    int cancelled;
    MPI_Type_vector(1000, 3, 4, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Issend(out, 1, strided, next, 4, MPI_COMM_WORLD, &request);
    MPI_Type_free(&strided);
    MPI_Mprobe(previous, 4, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 3000, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isend(&rank, 1, MPI_INT, next, 5, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(in[0] == previous);
    MPI_Irecv(in, 1, MPI_INT, previous, 99, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
}

static void persistent(int rounds) {
    MPI_Request requests[2];
    MPI_Recv_init(in, 16, MPI_INT, previous, 6, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(out, 16, MPI_INT, next, 6, MPI_COMM_WORLD, &requests[1]);
    for (out[0] = 0; out[0] < rounds; out[0]++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(in[0] == out[0]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void collectives(MPI_Comm comm) {
    int sum = 1, value = rank;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    in[rank] = rank;
    MPI_Allgather(MPI_IN_PLACE, 7, MPI_DATATYPE_NULL, in, 1, MPI_INT, MPI_COMM_WORLD);
    CHECK(sum == size && value == 0 && in[next] == next);
}

/* Rank 1 starts its barriers only after a message that rank 0 sends once it has started all. */
static void barriers_ahead(void) {
    enum { N = 300 };
    MPI_Request requests[N];
    if (rank == 1) MPI_Recv(in, 0, MPI_INT, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++) MPI_Ibarrier(MPI_COMM_WORLD, &requests[i]);
    if (rank == 0) MPI_Send(out, 0, MPI_INT, 1, 8, MPI_COMM_WORLD);
    MPI_Waitall(N, requests, MPI_STATUSES_IGNORE);
}

static void between_groups(void) {
    MPI_Comm half, inter;
    int one = 1, sum;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 9, &inter);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK(sum == (size + rank % 2) / 2);
    if (rank == 0) MPI_Send(out, 25, MPI_INT, 0, 0, inter);
    if (rank == 1) MPI_Recv(in, 25, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    MPI_Comm_free(&inter);
}

/* Rank 0 communicates from inside MPI_Finalize, with ranks that have not got there yet. */
static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    return MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    MPI_Comm reversed;
    int key, rounds = atoi(argv[1]), monitored = argc > 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    for (int round = 0; round < rounds; round++) {
        blocking(reversed);
        many_requests(round);
        unusual_requests();
        collectives(reversed);
    }
    if (!monitored) { /* Open MPI's monitoring counts neither of these */
        persistent(rounds);
        between_groups();
    }
    barriers_ahead();
    MPI_Comm_free(&reversed);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    if (rank == 0) MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    else MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank == 0) puts("correct");
}
