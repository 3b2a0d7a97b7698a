/* Spends a known processor time in several kinds of code. With LIBRARY, it is the plug-in. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

#include "perfwizard.h"

static inline __attribute__((always_inline)) void spin(double seconds) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    double end = t.tv_sec + 1e-9 * t.tv_nsec + seconds;
    while (t.tv_sec + 1e-9 * t.tv_nsec < end) {
        for (volatile int i = 0; i < 100000; i++) continue; /* the hot line */
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    }
}

#ifdef LIBRARY
void plugged(void) { spin(0.1); }
#else
__attribute__((noinline)) void unwanted(void) { spin(0.1); }

__attribute__((noinline)) void *solve(void *unused) {
    spin(0.2);
    return unused;
}

int main(int argc, char **argv) {
    perfwizard_off("sample");
    unwanted();
    perfwizard_on("sample");
    pthread_t worker;
    pthread_create(&worker, NULL, solve, NULL);
    solve(NULL);
    pthread_join(worker, NULL);
    if (argc < 2) return 3;
    ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugged"))();
    return 0;
}
#endif
