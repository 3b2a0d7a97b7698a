/* The OMPT tool. It follows the outermost teams that the main thread starts; a nested team is
 * computation of the thread that started it. */
#include "recorder.h"

#include <stdatomic.h>

/* The few parts of the OpenMP 5 tool interface that we use. GCC ships no omp-tools.h. */
typedef union {
    uint64_t value;
    void *ptr;
} Data;
typedef void (*Callback)(void);
typedef Callback (*Lookup)(const char *name);
typedef struct {
    int (*initialize)(Lookup lookup, int device, Data *tool);
    void (*finalize)(Data *tool);
    Data data;
} Tool;
enum { PARALLEL_BEGIN = 3, PARALLEL_END = 4, TASK_SCHEDULE = 6, IMPLICIT_TASK = 7 };
enum { SYNC_REGION_WAIT = 16, WORK = 20, MASKED = 21, MUTEX_ACQUIRE = 26, MUTEX_ACQUIRED = 27 };
enum { SCOPE_BEGIN = 1, TASK_INITIAL = 1, SINGLE_EXECUTOR = 3 };
enum { TASKWAIT = 5, TASKGROUP = 6, REDUCTION = 7 };
enum { CRITICAL = 5, ATOMIC = 6, ORDERED = 7 };

/* When a thread last ran out of work, and how much it had since the previous barrier. */
typedef struct {
    double time, work, serial;
} Arrival;

typedef struct {
    _Alignas(128) Thread *thread;
    Arrival arrivals[2]; /* by turns, as a fast thread may already be at the next barrier */
    int turn, outer_depth;
    bool waiting;
    double waited, work_before, serial, serial_since, lock_wanted;
} Member;

static struct {
    bool running;
    int node, size;
    double start;
    atomic_int last[2];
    Member members[MAX_THREADS];
} team;

static __thread Member *me;
static const char FORK_JOIN[] = "omp fork and join";

static bool active(void) { return (process.collectors & OPENMP) && !process.written; }

static void end_serial(Member *member, double time) {
    if (member->serial_since) member->serial += time - member->serial_since;
    member->serial_since = 0;
}

static void set_waiting(Member *member, bool waiting, double time) {
    Thread *thread = member->thread;
    if (member->waiting) {
        member->waited += time - thread->booked_until;
        thread->booked_until = time;
    } else {
        book_computation(thread, time);
    }
    if (waiting && !member->waiting) {
        end_serial(member, time);
        double work = thread->work - member->work_before;
        member->arrivals[member->turn] = (Arrival){time, work, member->serial};
        team.last[member->turn] = thread->id;
    }
    member->waiting = waiting;
}

/* Waiting is imbalance, or lack of parallelism, as far as the last thread's extra work explains
 * it. The reader takes the rest of the barrier as synchronization. */
static void book_waiting(Member *member, int node, double time) {
    int late = team.last[member->turn];
    Arrival own = member->arrivals[member->turn], last = team.members[late].arrivals[member->turn];
    double explained = clamp(last.work - own.work, 0, member->waited - (time - last.time));
    if (explained <= 0 || !process.measuring) return;
    double idle = own.work < NO_WORK * last.work ? explained
                                                 : clamp(last.serial - own.serial, 0, explained);
    double *value = thread_row(member->thread, WAITS, node, -2 - late, node)->value;
    value[IMBALANCE] += explained - idle;
    value[IDLE] += idle;
}

static void leave_barrier(Member *member, const char *name, int stack, double time) {
    Thread *thread = member->thread;
    int node = call_node(thread, SYNCHRONIZE, name, stack);
    set_waiting(member, false, time);
    book_call(thread, node, member->waited);
    if (team.size > 1) book_waiting(member, node, time);
    end_segment(thread, node);
    member->waited = member->serial = 0;
    member->work_before = thread->work;
    member->turn ^= 1;
}

static void parallel_begin(Data *task, const void *frame, Data *parallel, unsigned requested,
                           int flags, const void *code) {
    parallel->ptr = NULL;
    if (!active() || this_thread()->id != 0 || team.running) return;
    Thread *thread = this_thread();
    team.node = call_node(thread, PARALLEL, "omp parallel", current_stack(thread, CALLER));
    sample_resources(now());
    team.start = now();
    book_computation(thread, team.start);
    team.running = true;
    team.size = 0;
    parallel->ptr = &team;
}

static void join_team(int number) {
    Thread *thread = team_thread(number);
    double time = now();
    become(thread);
    me = &team.members[number];
    *me = (Member){.thread = thread, .outer_depth = thread->depth, .work_before = thread->work};
    thread->booked_until = time;
    enter_region(thread, team.node, time);
    if (process.measuring) {
        int node = call_node(thread, SYNCHRONIZE, FORK_JOIN, 0);
        thread_row(thread, TIMES, node, 0, 0)->value[INSIDE] += time - team.start;
    }
}

static void implicit_task(int endpoint, Data *parallel, Data *task, unsigned size, unsigned number,
                          int flags) {
    if (endpoint != SCOPE_BEGIN || (flags & TASK_INITIAL) || !active()) return;
    task->value = false;
    if (parallel->ptr == &team && number < MAX_THREADS) {
        if (number == 0) team.size = size < MAX_THREADS ? (int)size : MAX_THREADS;
        join_team((int)number);
    } else if (number > 0) {
        process.nested_teams += number == 1;
        me = NULL;
        become(NULL);
    }
}

/* A worker hears of the end of its last barrier only when the next team starts, so the main
 * thread closes the books of all. */
static void parallel_end(Data *parallel, Data *task, int flags, const void *code) {
    if (parallel->ptr != &team || !active()) return;
    double time = now();
    for (int i = 0; i < team.size; i++) {
        Member *member = &team.members[i];
        Thread *thread = member->thread;
        set_waiting(member, member->waiting, time);
        while (thread->depth > member->outer_depth + 1) leave_region(thread, time);
        leave_barrier(member, FORK_JOIN, 0, time);
        leave_region(thread, time);
    }
    if (process.measuring)
        thread_row(this_thread(), TEAMS, team.node, team.size, 0)->value[0] += time - team.start;
    team.running = false;
    me = NULL;
}

static void sync_region_wait(int kind, int endpoint, Data *parallel, Data *task, const void *code) {
    if (!me || !parallel || parallel->ptr != &team || kind == REDUCTION || !active()) return;
    task->value = endpoint == SCOPE_BEGIN;
    if (endpoint == SCOPE_BEGIN || kind == TASKWAIT || kind == TASKGROUP)
        set_waiting(me, endpoint == SCOPE_BEGIN, now());
    else
        leave_barrier(me, "omp barrier", address_node(me->thread, 0, (uintptr_t)code), now());
}

/* A thread at a barrier runs tasks meanwhile, which is work. A task's data says if it waits. */
static void task_schedule(Data *prior, int status, Data *next) {
    if (me && next && active() && me->waiting != (bool)next->value)
        set_waiting(me, next->value, now());
}

static void masked(int endpoint, Data *parallel, Data *task, const void *code) {
    if (!me || !parallel || parallel->ptr != &team) return;
    if (endpoint == SCOPE_BEGIN) me->serial_since = now();
    else end_serial(me, now());
}

static void work(int kind, int endpoint, Data *parallel, Data *task, uint64_t count,
                 const void *code) {
    if (kind == SINGLE_EXECUTOR) masked(endpoint, parallel, task, code);
}

static void mutex_acquire(int kind, unsigned hint, unsigned how, uint64_t lock, const void *code) {
    if (me) me->lock_wanted = now();
}

static void mutex_acquired(int kind, uint64_t lock, const void *code) {
    if (!me || !active() || me->lock_wanted < me->thread->booked_until) return;
    Thread *thread = me->thread;
    const char *name = kind == CRITICAL  ? "omp critical"
                       : kind == ATOMIC  ? "omp atomic"
                       : kind == ORDERED ? "omp ordered"
                                         : "omp lock";
    int node = call_node(thread, SYNCHRONIZE, name, address_node(thread, 0, (uintptr_t)code));
    book_computation(thread, me->lock_wanted);
    thread->booked_until = now();
    book_call(thread, node, thread->booked_until - me->lock_wanted);
}

static int initialize(Lookup lookup, int device, Data *tool) {
    int (*set)(int, Callback) = (int (*)(int, Callback))lookup("ompt_set_callback");
    set(PARALLEL_BEGIN, (Callback)parallel_begin);
    set(PARALLEL_END, (Callback)parallel_end);
    set(IMPLICIT_TASK, (Callback)implicit_task);
    set(SYNC_REGION_WAIT, (Callback)sync_region_wait);
    set(TASK_SCHEDULE, (Callback)task_schedule);
    set(WORK, (Callback)work);
    set(MASKED, (Callback)masked);
    set(MUTEX_ACQUIRE, (Callback)mutex_acquire);
    set(MUTEX_ACQUIRED, (Callback)mutex_acquired);
    return 1;
}

static void finalize(Data *tool) {}

/* A library's constructor may start the runtime before ours has run: ask the environment. */
EXPORT Tool *ompt_start_tool(unsigned version, const char *runtime) {
    static Tool tool = {initialize, finalize, {0}};
    const char *names = getenv("PERFWIZARD_RECORD");
    return names && strstr(names, "openmp") ? &tool : NULL;
}
