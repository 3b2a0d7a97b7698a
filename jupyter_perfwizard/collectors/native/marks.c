/* What the marks of perfwizard.h do. */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { BEGIN = 1, END, ITERATION, ON, OFF };
enum { PERF_ANSWER_MS = 1000 };

/* Opened for reading and writing, a FIFO neither blocks nor raises SIGPIPE if perf has gone. */
static int open_fifo(const char *variable) {
    const char *path = getenv(variable);
    return path ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
}

static void switch_perf(bool on) {
    int control = open_fifo("PERFWIZARD_PERF_CONTROL"), answer = open_fifo("PERFWIZARD_PERF_ACK");
    const char *command = on ? "enable\n" : "disable\n";
    if (control >= 0 && write(control, command, strlen(command)) > 0 && answer >= 0) {
        char text[64];
        struct pollfd wanted = {answer, POLLIN, 0};
        if (poll(&wanted, 1, PERF_ANSWER_MS) > 0)
            while (read(answer, text, sizeof text) > 0) continue;
    }
    if (control >= 0) close(control);
    if (answer >= 0) close(answer);
}

/* The mpi and openmp collectors share one ledger: with half of it, the categories would be wrong.
 * So switching off either of them pauses both. */
void switch_collectors(int collectors, bool on) {
    if (!process.collectors || process.written) return;
    collectors &= process.collectors;
    double time = now();
    book_computation(this_thread(), time);
    if (collectors & SAMPLE) switch_perf(on);
    process.switched_off =
        on ? process.switched_off & ~collectors : process.switched_off | collectors;
    bool measuring = !(process.switched_off & (MPI | OPENMP));
    if (measuring && !process.measuring) process.paused += time - process.paused_since;
    if (!measuring && process.measuring) process.paused_since = time;
    process.measuring = measuring;
}

static bool is_named(const char *text, const char *name, int length) {
    return !strncmp(text, name, (size_t)length) && !text[length];
}

static int collectors_named(const char *name, int length) {
    static const char *const names[] = {"mpi", "openmp", "trace", "sample"};
    for (int i = 0; i < 4; i++)
        if (is_named(names[i], name, length)) return 1 << i;
    if (is_named("all", name, length)) return ~0;
    fprintf(stderr, "perfwizard: there is no collector \"%.*s\" to switch. "
                    "Use all, mpi, openmp, sample or trace.\n", length, name);
    return 0;
}

/* Regions left open inside the one that ends, as by an early return, end with it. */
static void end_region(Thread *thread, const char *name, int length, double time) {
    int depth = thread->depth;
    for (; depth && !thread->too_deep; depth--) {
        const Node *node = &nodes[thread->open[depth].times->key.node];
        if (node->kind != REGION) depth = 1;
        else if (is_named(node->name, name, length)) break;
    }
    if (depth != thread->depth || !depth) process.unmatched_ends++;
    if (thread->too_deep) leave_region(thread, time);
    else while (depth && thread->depth >= depth) leave_region(thread, time);
}

EXPORT void perfwizard_mark_v1(int what, const char *name, int length, const char *file, int line) {
    if (!process.collectors || process.written) return;
    int saved_errno = errno;
    Thread *thread = this_thread();
    if (length > MAX_NAME - 1) length = MAX_NAME - 1;
    if (what == ITERATION) {
        thread->open[thread->depth].times->value[ITERATIONS] += process.measuring;
    } else if (what == ON || what == OFF) {
        switch_collectors(collectors_named(name, length), what == ON);
    } else {
        double time = now();
        book_computation(thread, time);
        if (what == BEGIN)
            enter_region(thread, region_node(thread, name, length, file, line), time);
        else end_region(thread, name, length, time);
    }
    errno = saved_errno;
}
