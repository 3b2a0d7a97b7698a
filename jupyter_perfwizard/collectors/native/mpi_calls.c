/* The timing of one MPI call, and the rules that split it into waiting and transfer. */
#include "mpi_collector.h"

/* Shorter gaps between calls are the program's bookkeeping and not a computation to wait for. */
#define SHORTEST_COMPUTATION 5e-6
/* A gap as short as this is mostly our own return and entry. */
#define SHORTEST_GAP 1e-7
/* After so many tests in a row, a gap is the operating system's and not a computation. */
enum { TIGHT_LOOP = 1000 };

struct Waiter {
    int references, thread, node;
    bool barrier, unanswered, has_partner;
    double enter, exit, seconds;
    double work, work_since_unblocked, computed;
    Stamp partner;
};

static __thread struct {
    int depth, after;
    double left, blocked, unblocked, work, work_since_unblocked, recent_work;
    Stamp computed;
    int polled_node; /* a run of failed tests is one wait, which the successful test ends */
    long tight_polls;
    double polled_since, polled_seconds;
} phase;

static Stamp stamp(double time, int cause) {
    return (Stamp){time + clock_offset, phase.blocked, phase.unblocked + clock_offset, phase.after,
                   (float)phase.work, cause, process.rank};
}

Stamp stamp_at_entry(const Call *call) { return stamp(call->enter, phase.computed.cause); }

Stamp stamp_after_computing(void) { return phase.computed; }

static void note_computation(const Call *call, double seconds) {
    phase.work += seconds;
    phase.work_since_unblocked += seconds;
    phase.recent_work += seconds;
    if (phase.recent_work < SHORTEST_COMPUTATION) return;
    phase.recent_work = 0;
    phase.computed = stamp(call->enter, call->node);
}

/* A call from inside another one, by the library or a callback, is not timed. It still takes part
 * in the exchange of stamps, since its partner may be an ordinary call. */
bool begin_call(Call *call, const char *name, NodeKind kind, void *frame, void *return_address) {
    if (!session_open || !process.collectors) return false;
    double time = now();
    *call = (Call){.nested = phase.depth++ > 0, .waited_for = NOBODY, .begin = time, .enter = time};
    if (call->nested) return true;
    Thread *thread = call->thread = this_thread();
    if (!phase.left) phase.left = phase.unblocked = process.started, phase.after = EVERYBODY;
    call->node = call_node(thread, kind, name, current_stack(thread, frame, return_address));
    call->recorded = process.measuring;
    call->traced = tracing();
    bool polling = call->node == phase.polled_node;
    bool tight = time - phase.left < (polling ? SHORTEST_COMPUTATION : SHORTEST_GAP);
    bool interrupted = polling && phase.tight_polls > TIGHT_LOOP;
    phase.tight_polls = polling && tight ? phase.tight_polls + 1 : 0;
    if (tight || interrupted) {
        call->begin = thread->booked_until;
    } else {
        book_computation(thread, time);
        end_segment(thread, call->node);
        if (thread->id == 0) sample_resources(time);
        call->enter = now();
        note_computation(call, time - phase.left);
    }
    if (!polling) phase.polled_since = call->begin, phase.polled_seconds = 0;
    if (call->traced) trace_visit(thread, ENTER, call->node, call->enter);
    return true;
}

void returned(Call *call) {
    call->exit = now();
    lock_session();
}

void waited_for(Call *call, int partner) {
    call->waited_for =
        call->waited_for == NOBODY || call->waited_for == partner ? partner : SEVERAL;
}

static void note_return(const Call *call) {
    phase.polled_node = call->found_nothing ? call->node : 0;
    phase.polled_seconds += phase.left - call->begin;
    if (call->waited_for == NOBODY) return;
    phase.after = call->waited_for;
    phase.blocked = phase.computed.ready;
    phase.unblocked = call->exit;
    phase.work_since_unblocked = phase.recent_work = 0;
    if (call->waited_for == EVERYBODY) phase.work = 0;
}

/* The call's time is what the program sees, with our own part in it. That part is also summed
 * apart, so that the reader can warn when it matters. */
void end_call(Call *call) {
    if (call->waiter) release_waiter(call->waiter, true);
    unlock_session();
    phase.depth--;
    if (call->nested) return;
    if (call->traced) trace_visit(call->thread, LEAVE, call->node, call->exit);
    phase.left = call->thread->booked_until = now();
    note_return(call);
    if (!call->recorded) return;
    book_call(call->thread, call->node, phase.left - call->begin);
    if (call->thread->id == 0 && !call->found_nothing)
        process.overhead += (call->enter - call->begin) + (phase.left - call->exit);
}

Waiter *hold_waiter(Call *call) {
    if (!call || !call->recorded) return NULL;
    if (!call->waiter) {
        call->waiter = allocate(sizeof(Waiter));
        *call->waiter = (Waiter){.references = 1,
                                 .thread = call->thread->id,
                                 .node = call->node,
                                 .barrier = call->barrier,
                                 .enter = phase.polled_since + clock_offset,
                                 .exit = call->exit + clock_offset,
                                 .seconds = phase.polled_seconds + call->exit - call->begin,
                                 .work = phase.work,
                                 .work_since_unblocked = phase.work_since_unblocked,
                                 .computed = phase.computed.ready};
    }
    call->waiter->references++;
    return call->waiter;
}

/* A partner that was ready only after the call had returned was not waited for, unless the call
 * `needed` it: then the clocks are a little apart. */
void offer_stamp(Waiter *waiter, Stamp stamp, bool needed) {
    if (!waiter || stamp.rank == process.rank || (stamp.ready > waiter->exit && !needed)) return;
    if (waiter->has_partner && stamp.ready <= waiter->partner.ready) return;
    waiter->partner = stamp;
    waiter->has_partner = true;
}

/* The part of a wait for which this rank had no work: all of it if it had none since the ranks
 * last met, or else the partner's last computation if that had no counterpart here. */
static double idle_part(const Waiter *waiter, double wait) {
    const Stamp *partner = &waiter->partner;
    if (waiter->work < NO_WORK * partner->work) return wait;
    double alone = partner->ready - partner->unblocked;
    bool no_counterpart = waiter->work_since_unblocked < NO_WORK * alone &&
                          waiter->computed < partner->unblocked + NO_WORK * alone;
    return no_counterpart ? clamp(alone, 0, wait) : 0;
}

static double *wait_row(const Waiter *waiter, int partner, int cause) {
    Key key = {WAITS, waiter->thread, waiter->node, partner, cause};
    return table_row(&process.shared_rows, key)->value;
}

/* While the partner was still busy with a transfer that we had a part in, as in a ping-pong, it
 * was not its work that we waited for. */
static double time_waited(const Waiter *waiter) {
    const Stamp *partner = &waiter->partner;
    double ready = clamp(partner->ready, waiter->enter, waiter->exit), wait = ready - waiter->enter;
    if (partner->after != process.rank && partner->after != EVERYBODY) return wait;
    if (partner->work < SHORTEST_COMPUTATION) return 0;
    return wait - (clamp(partner->unblocked, waiter->enter, ready) -
                   clamp(partner->blocked, waiter->enter, ready));
}

static void book_waiting(const Waiter *waiter) {
    double span = waiter->exit - waiter->enter, waited = 0;
    double wait = waiter->has_partner ? time_waited(waiter) : 0;
    if (wait > 0) {
        double idle = idle_part(waiter, wait), imbalance = wait - idle;
        if (waiter->barrier) imbalance = clamp(waiter->partner.work - waiter->work, 0, imbalance);
        double inside = waiter->seconds / span; /* below 1 if it computed between tests */
        double *value = wait_row(waiter, waiter->partner.rank, waiter->partner.cause);
        value[IMBALANCE] += inside * imbalance;
        value[IDLE] += inside * idle;
        waited = inside * wait;
    }
    if (waiter->unanswered) wait_row(waiter, NOBODY, 0)[UNSPLIT] += waiter->seconds - waited;
}

void release_waiter(Waiter *waiter, bool answered) {
    if (!waiter) return;
    waiter->unanswered |= !answered;
    if (--waiter->references) return;
    book_waiting(waiter);
    free(waiter);
}

uint64_t bytes_of(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) PMPI_Type_size_x(type, &size);
    return (uint64_t)count * (uint64_t)size;
}

void count_traffic(const Call *call, EventKind kind, const Communicator *comm, int partner, int tag,
                   uint64_t bytes) {
    if (call->traced)
        trace((Event){kind == SEND ? call->enter : call->exit, bytes, (uint32_t)call->node,
                      comm->signature, partner, tag, kind, (uint32_t)call->thread->id});
    if (!call->recorded) return;
    int with = kind == COLLECTIVE ? NOBODY : partner;
    double *value = thread_row(call->thread, TRAFFIC, call->node, with, 0)->value;
    if (kind == RECEIVE) value += 2;
    value[0] += kind != COLLECTIVE;
    value[1] += (double)bytes;
    if (kind != SEND) return;
    int bits = bytes ? 64 - __builtin_clzll(bytes) : 0;
    value = thread_row(call->thread, SIZES, call->node, bits, 0)->value;
    value[0] += 1;
    value[1] += (double)bytes;
}
