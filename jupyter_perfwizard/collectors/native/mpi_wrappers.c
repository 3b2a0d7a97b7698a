/* The measured MPI functions, except those that complete requests or free communicators. */
#include "mpi_collector.h"

#define LIST(...) __VA_ARGS__
#define IGNORED_STATUS                                                                             \
    MPI_Status own_status;                                                                         \
    if (status == MPI_STATUS_IGNORE) status = &own_status
#define RECEIVED received(&call, communicator(comm), status, stamp_at_entry(&call))

#define TIMED(name, kind, parameters, arguments)                                                   \
    WRAP(name, LIST parameters) { MEASURE(name, kind, arguments, ); }

/* `bytes` is what this rank contributes. It may use `c`, and is evaluated only after success and
 * within one group, since MPI leaves arguments undefined that a rank has no use for. */
#define COLLECTIVE_DONE(shape, root, bytes, request)                                               \
    Communicator *c = result ? NULL : communicator(comm);                                          \
    collective_done(&call, result, comm, shape, root, c && !c->inter ? (bytes) : 0, request)

#define BOTH_FORMS(blocking, immediate, shape, root, bytes, parameters, arguments)                 \
    WRAP(N(blocking), LIST parameters, MPI_Comm comm) {                                            \
        MEASURE(N(blocking), TRANSFER, (LIST arguments, comm),                                     \
                COLLECTIVE_DONE(shape, root, bytes, NULL));                                        \
    }                                                                                              \
    WRAP(N(immediate), LIST parameters, MPI_Comm comm, MPI_Request *request) {                     \
        MEASURE(N(immediate), TRANSFER, (LIST arguments, comm, request),                           \
                COLLECTIVE_DONE(shape, root, bytes, request));                                     \
    }

/* Open MPI builds MPI_Sendrecv_replace from PMPI_Sendrecv, which must not count a second time. */
static __thread bool replacing;

#define N(name) name
#define Count int
#define Offset int
#include "mpi_counted_wrappers.h"

#if MPI_VERSION >= 4 && !defined(OPEN_MPI) || MPI_VERSION >= 5 || OMPI_MAJOR_VERSION >= 6
#undef N
#undef Count
#undef Offset
#define N(name) name##_c
#define Count MPI_Count
#define Offset MPI_Aint
#include "mpi_counted_wrappers.h"
#endif

WRAP(Barrier, MPI_Comm comm) {
    MEASURE(Barrier, SYNCHRONIZE, (comm), call.barrier = true;
            COLLECTIVE_DONE(ALL_TO_ALL, 0, 0, NULL));
}

WRAP(Ibarrier, MPI_Comm comm, MPI_Request *request) {
    MEASURE(Ibarrier, SYNCHRONIZE, (comm, request), COLLECTIVE_DONE(ALL_TO_ALL, 0, 0, request));
}

WRAP(Probe, int rank, int tag, MPI_Comm comm, MPI_Status *status) {
    MEASURE(Probe, TRANSFER, (rank, tag, comm, status), probed(&call, !result));
}

WRAP(Iprobe, int rank, int tag, MPI_Comm comm, int *flag, MPI_Status *status) {
    MEASURE(Iprobe, TRANSFER, (rank, tag, comm, flag, status), probed(&call, !result && *flag));
}

/* A matched probe takes the message, so it counts as the receive. */
WRAP(Mprobe, int rank, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) {
    IGNORED_STATUS;
    MEASURE(Mprobe, TRANSFER, (rank, tag, comm, message, status), if (!result) RECEIVED);
}

WRAP(Improbe, int rank, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
     MPI_Status *status) {
    IGNORED_STATUS;
    MEASURE(Improbe, TRANSFER, (rank, tag, comm, flag, message, status),
            call.found_nothing = result || !*flag;
            if (!call.found_nothing) RECEIVED);
}

#define CONSTRUCTOR(name, parameters, arguments)                                                   \
    WRAP(name, MPI_Comm comm, LIST parameters) {                                                   \
        MEASURE(name, TRANSFER, (comm, LIST arguments), COLLECTIVE_DONE(PARTIAL, 0, 0, NULL));     \
    }

CONSTRUCTOR(Comm_dup, (MPI_Comm *made), (made))
CONSTRUCTOR(Comm_create, (MPI_Group group, MPI_Comm *made), (group, made))
CONSTRUCTOR(Comm_split, (int color, int key, MPI_Comm *made), (color, key, made))
CONSTRUCTOR(Comm_split_type, (int type, int key, MPI_Info info, MPI_Comm *made),
            (type, key, info, made))
CONSTRUCTOR(Cart_create,
            (int n, const int sizes[], const int periods[], int reorder, MPI_Comm *made),
            (n, sizes, periods, reorder, made))
CONSTRUCTOR(Cart_sub, (const int kept[], MPI_Comm *made), (kept, made))

TIMED(Win_lock, SYNCHRONIZE, (int type, int rank, int mode, MPI_Win win), (type, rank, mode, win))
TIMED(Win_lock_all, SYNCHRONIZE, (int mode, MPI_Win win), (mode, win))
TIMED(Win_flush, TRANSFER, (int rank, MPI_Win win), (rank, win))
TIMED(Win_flush_all, TRANSFER, (MPI_Win win), (win))
TIMED(Win_flush_local, TRANSFER, (int rank, MPI_Win win), (rank, win))
TIMED(Win_flush_local_all, TRANSFER, (MPI_Win win), (win))
TIMED(Fetch_and_op, TRANSFER,
      (const void *in, void *out, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op, MPI_Win win),
      (in, out, type, rank, at, op, win))
TIMED(Compare_and_swap, TRANSFER,
      (const void *in, const void *old, void *out, MPI_Datatype type, int rank, MPI_Aint at,
       MPI_Win win),
      (in, old, out, type, rank, at, win))

/* In these, waiting and transfer are not told apart. */
TIMED(Win_unlock, OPAQUE, (int rank, MPI_Win win), (rank, win))
TIMED(Win_unlock_all, OPAQUE, (MPI_Win win), (win))
TIMED(Win_fence, OPAQUE, (int mode, MPI_Win win), (mode, win))
TIMED(Win_start, OPAQUE, (MPI_Group group, int mode, MPI_Win win), (group, mode, win))
TIMED(Win_complete, OPAQUE, (MPI_Win win), (win))
TIMED(Win_wait, OPAQUE, (MPI_Win win), (win))
TIMED(Win_free, OPAQUE, (MPI_Win *win), (win))
TIMED(Win_create, OPAQUE,
      (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *win),
      (base, size, unit, info, comm, win))
TIMED(Win_allocate, OPAQUE,
      (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win),
      (size, unit, info, comm, base, win))
TIMED(Win_allocate_shared, OPAQUE,
      (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win),
      (size, unit, info, comm, base, win))
TIMED(Comm_create_group, OPAQUE, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made),
      (comm, group, tag, made))
TIMED(Intercomm_create, OPAQUE,
      (MPI_Comm comm, int leader, MPI_Comm bridge, int other, int tag, MPI_Comm *made),
      (comm, leader, bridge, other, tag, made))
TIMED(Intercomm_merge, OPAQUE, (MPI_Comm comm, int high, MPI_Comm *made), (comm, high, made))
TIMED(File_open, OPAQUE, (MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file),
      (comm, name, mode, info, file))
TIMED(File_close, OPAQUE, (MPI_File *file), (file))
TIMED(File_sync, OPAQUE, (MPI_File file), (file))
TIMED(File_set_view, OPAQUE,
      (MPI_File file, MPI_Offset at, MPI_Datatype unit, MPI_Datatype view, const char *form,
       MPI_Info info),
      (file, at, unit, view, form, info))
