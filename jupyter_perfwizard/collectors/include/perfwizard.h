/* Marks for programs that jupyter-perfwizard measures: regions, loops, and switches.
 *
 * Copy this file into your project. There is no library to link (a glibc older than 2.34
 * needs -ldl). When nothing measures, a mark costs one test of a pointer; with
 * -DPERFWIZARD_DISABLE it costs nothing. Fortran programs use perfwizard.f90.
 *
 *     perfwizard_off("all");            "all", "mpi", "openmp", "sample" or "trace"
 *     read_input();
 *     perfwizard_on("all");
 *     perfwizard_begin("time steps");
 *     for (int step = 0; step < steps; step++) {
 *         perfwizard_iteration();       makes the innermost region a loop, and counts
 *         ...
 *     }
 *     perfwizard_end("time steps");
 */
#ifndef PERFWIZARD_H
#define PERFWIZARD_H

#if defined(PERFWIZARD_DISABLE) || !defined(__linux__)

#define PERFWIZARD_MARK_(what, name) ((void)sizeof(name))

#else

#include <dlfcn.h>
#include <string.h>

#define PERFWIZARD_MARK_(what, name) perfwizard_mark_(what, name, __FILE__, __LINE__)

static __inline__ void perfwizard_mark_(int what, const char *name, const char *file, int line) {
    static __thread void (*hook)(int, const char *, int, const char *, int);
    static __thread int searched;
    if (!searched) {
        void *found = dlsym((void *)0, "perfwizard_mark_v1");
        memcpy(&hook, &found, sizeof hook);
        searched = 1;
    }
    if (hook) hook(what, name, (int)strlen(name), file, line);
}

#endif

#define perfwizard_begin(name) PERFWIZARD_MARK_(1, name)
#define perfwizard_end(name) PERFWIZARD_MARK_(2, name)
#define perfwizard_iteration() PERFWIZARD_MARK_(3, "")
#define perfwizard_on(collector) PERFWIZARD_MARK_(4, collector)
#define perfwizard_off(collector) PERFWIZARD_MARK_(5, collector)

#endif
