/* Point-to-point messages. Both ends of a message make a note of when they were ready, and the
 * notes travel in parcels on our own communicator. They are matched as MPI matches messages: in
 * order, by communicator and tag. */
#include "mpi_collector.h"

enum { NOTE_TAG = 2, PARCEL = 32, MOST_UNMATCHED = 4096 };

typedef struct {
    uint64_t key; /* its lowest bit says if the note's writer was the sender */
    Stamp posted, resumed;
} Note;

typedef struct Entry {
    struct Entry *next;
    Note note;
    Waiter *waiter, *probe;
} Entry;

typedef struct {
    Entry *first, *last;
    int length;
    long given_up; /* entries dropped from a full queue, whose counterparts are to be skipped */
} Queue;

typedef struct Parcel {
    struct Parcel *next;
    MPI_Request request;
    int count;
    Note notes[PARCEL];
} Parcel;

typedef struct {
    Queue own, theirs;
    Parcel *filling;
} Peer;

static Peer **peers;
static Parcel *under_way, **end_of_way = &under_way;
static __thread Waiter *last_probe;

void start_messages(void) { peers = allocate((size_t)process.size * sizeof(Peer *)); }

static Peer *peer_of(int rank) {
    if (!peers[rank]) peers[rank] = allocate(sizeof(Peer));
    return peers[rank];
}

/* A large message moves only while both sides are in MPI. So a partner that posted early and
 * went on computing was ready when it `resumed`. */
static void settle(const Entry *own, const Note *theirs) {
    Waiter *waiters[] = {own->waiter, own->probe};
    for (int i = 0; i < 2; i++) {
        if (theirs) {
            offer_stamp(waiters[i], theirs->posted, theirs->key & 1);
            if (theirs->resumed.ready > theirs->posted.ready)
                offer_stamp(waiters[i], theirs->resumed, false);
        }
        release_waiter(waiters[i], theirs != NULL);
    }
}

static Entry *take(Queue *queue, uint64_t key) {
    Entry *before = NULL, *entry = queue->first;
    for (; entry && entry->note.key != key; entry = entry->next) before = entry;
    if (!entry) return NULL;
    *(before ? &before->next : &queue->first) = entry->next;
    if (entry == queue->last) queue->last = before;
    queue->length--;
    return entry;
}

static void give_up_oldest(Queue *queue) {
    Entry *oldest = take(queue, queue->first->note.key);
    settle(oldest, NULL);
    free(oldest);
    queue->given_up++;
}

static void match(Queue *same_side, Queue *other_side, Entry entry, bool own) {
    if (other_side->given_up) {
        other_side->given_up--;
        settle(&entry, NULL);
        return;
    }
    Entry *other = take(other_side, entry.note.key ^ 1);
    if (other) {
        settle(own ? &entry : other, own ? &other->note : &entry.note);
        free(other);
        return;
    }
    Entry *kept = allocate(sizeof *kept);
    *kept = entry;
    *(same_side->last ? &same_side->last->next : &same_side->first) = kept;
    same_side->last = kept;
    if (++same_side->length > MOST_UNMATCHED) give_up_oldest(same_side);
}

static void receive_parcels(void) {
    for (;;) {
        Note notes[PARCEL];
        MPI_Status status;
        int arrived, bytes;
        REAL(Iprobe)(MPI_ANY_SOURCE, NOTE_TAG, own_world, &arrived, &status);
        if (!arrived) return;
        int rank = status.MPI_SOURCE;
        REAL(Recv)(notes, sizeof notes, MPI_BYTE, rank, NOTE_TAG, own_world, &status);
        PMPI_Get_count(&status, MPI_BYTE, &bytes);
        Peer *peer = peer_of(rank);
        for (size_t i = 0; i < (size_t)bytes / sizeof(Note); i++)
            match(&peer->theirs, &peer->own, (Entry){.note = notes[i]}, false);
    }
}

static void free_delivered(void) {
    while (under_way) {
        Parcel *parcel = under_way;
        int delivered;
        REAL(Test)(&parcel->request, &delivered, MPI_STATUS_IGNORE);
        if (!delivered) return;
        under_way = parcel->next;
        free(parcel);
    }
    end_of_way = &under_way;
}

static Parcel *parcel_for(Peer *peer) {
    if (!peer->filling) peer->filling = allocate(sizeof(Parcel));
    return peer->filling;
}

static void send_parcel(int rank, bool last) {
    Parcel *parcel = parcel_for(peers[rank]);
    peers[rank]->filling = NULL;
    (last ? REAL(Issend) : REAL(Isend))(parcel->notes, parcel->count * (int)sizeof(Note), MPI_BYTE,
                                        rank, NOTE_TAG, own_world, &parcel->request);
    *end_of_way = parcel;
    end_of_way = &parcel->next;
}

/* `call` is the one that completed the message, or NULL if none had to wait for it. */
void message_done(Call *call, const Communicator *comm, int rank, int tag, bool sent,
                  Stamp posted) {
    int partner = world_rank(comm, rank);
    if (partner == NOBODY && rank != MPI_PROC_NULL) release_waiter(hold_waiter(call), false);
    if (partner == NOBODY || partner == process.rank) return;
    Note note = {mix(comm->signature, (uint64_t)tag << 32) << 1 | sent, posted,
                 call ? stamp_after_computing() : posted};
    Entry entry = {.note = note, .waiter = hold_waiter(call)};
    if (!sent) {
        entry.probe = last_probe;
        last_probe = NULL;
    }
    if (call) waited_for(call, partner);
    Peer *peer = peer_of(partner);
    match(&peer->own, &peer->theirs, entry, true);
    Parcel *parcel = parcel_for(peer);
    parcel->notes[parcel->count++] = note;
    if (parcel->count < PARCEL) return;
    send_parcel(partner, false);
    receive_parcels();
    free_delivered();
}

void sent(Call *call, MPI_Comm handle, int rank, int tag, uint64_t bytes) {
    const Communicator *comm = communicator(handle);
    int partner = world_rank(comm, rank);
    if (partner != NOBODY) count_traffic(call, SEND, comm, partner, tag, bytes);
    message_done(call, comm, rank, tag, true, stamp_at_entry(call));
}

void received(Call *call, const Communicator *comm, const MPI_Status *status, Stamp posted) {
    int partner = world_rank(comm, status->MPI_SOURCE);
    if (partner != NOBODY) {
        MPI_Count bytes = 0;
        PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
        count_traffic(call, RECEIVE, comm, partner, status->MPI_TAG, (uint64_t)bytes);
    }
    message_done(call, comm, status->MPI_SOURCE, status->MPI_TAG, false, posted);
}

/* A probe waited for the message that the thread receives next. */
void probed(Call *call, bool found) {
    call->found_nothing = !found;
    if (!found || call->nested) return;
    release_waiter(last_probe, false);
    last_probe = hold_waiter(call);
}

/* Once a rank's last parcels have been received it enters a barrier, and goes on receiving until
 * all have entered. */
void finish_messages(void) {
    MPI_Request barrier;
    for (int rank = 0; rank < process.size; rank++)
        if (peers[rank]) send_parcel(rank, true);
    while (under_way) {
        receive_parcels();
        free_delivered();
    }
    REAL(Ibarrier)(own_world, &barrier);
    for (int done = 0; !done; REAL(Test)(&barrier, &done, MPI_STATUS_IGNORE)) receive_parcels();
    for (int rank = 0; rank < process.size; rank++)
        while (peers[rank] && peers[rank]->own.first) give_up_oldest(&peers[rank]->own);
    release_waiter(last_probe, false);
}
