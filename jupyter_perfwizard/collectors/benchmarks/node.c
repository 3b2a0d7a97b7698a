/* node THREADS BYTES SECONDS: what the threads of one node deliver together.
 * Prints "benchmark processors bytes value" for each sample: the floating-point rate, and the
 * bandwidth of a triad over working sets up to BYTES. A sample lasts about SECONDS. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SAMPLES = 5, CHAINS = 12, ROUNDS = 4096, SMALLEST = 16 << 10 };
#if defined(__AVX512F__)
enum { LANES = 8 };
#elif defined(__AVX__)
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif
typedef double Vector __attribute__((vector_size(8 * LANES)));

static long threads, largest, repeats;
static double seconds, started;
static pthread_barrier_t barrier;
static cpu_set_t allowed;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

/* Returns the bytes that it names, as STREAM counts them. */
static double triad(double *data, long n) {
    double *restrict a = data, *restrict b = data + n, *restrict c = data + 2 * n;
    for (long i = 0; i < n; i++) a[i] = b[i] + 0.5 * c[i];
    __asm__ volatile("" : : "r"(data) : "memory");
    return 24.0 * n;
}

/* Independent chains of multiply-adds that stay in registers. Returns their operations. */
static double multiply_add(double *data, long unused) {
    Vector x[CHAINS];
    for (int j = 0; j < CHAINS; j++) x[j] = (Vector){0} + data[j + 1];
    for (int i = 0; i < ROUNDS; i++)
#pragma GCC unroll 12
        for (int j = 0; j < CHAINS; j++) x[j] = x[j] * 0.999999 + 1e-6;
    for (int j = 1; j < CHAINS; j++) x[0] += x[j];
    for (int lane = 0; lane < LANES; lane++) data[0] += x[0][lane];
    __asm__ volatile("" : : "r"(data) : "memory");
    return 2.0 * ROUNDS * CHAINS * LANES;
}

/* Thread 0 keeps the time, and doubles the repeats until a sample is long enough. */
static void measure(long me, const char *name, double (*kernel)(double *, long), double *data,
                    long n) {
    static int samples;
    pthread_barrier_wait(&barrier);
    if (me == 0) repeats = 1, samples = 0;
    for (;;) {
        if (me == 0) started = now();
        pthread_barrier_wait(&barrier);
        if (samples == SAMPLES) return;
        double work = 0;
        for (long r = repeats; r > 0; r--) work += kernel(data, n);
        pthread_barrier_wait(&barrier);
        if (me) continue;
        double took = now() - started;
        if (took < seconds) {
            repeats *= 2;
            continue;
        }
        printf("%s %ld %ld %.6g\n", name, threads, 24 * n * threads, threads * work / took);
        samples++;
    }
}

static void pin(long place) {
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && place-- == 0) CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

/* Each thread fills its own arrays, so that they lie in the memory next to it. */
static void *work(void *argument) {
    long me = (long)argument, most = largest / threads / 192 * 8;
    if (threads > 1) pin(me);
    double *data = aligned_alloc(64, 24 * most);
    if (!data) perror("node"), exit(1);
    for (long i = 0; i < 3 * most; i++) data[i] = 1 + i % 16;
    measure(me, "flops", multiply_add, data, 0);
    for (long n = most; 24 * n >= SMALLEST; n = n / 16 * 8) measure(me, "memory", triad, data, n);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    threads = atol(argv[1]), largest = atol(argv[2]), seconds = atof(argv[3]);
    pthread_t team[threads];
    sched_getaffinity(0, sizeof allowed, &allowed);
    pthread_barrier_init(&barrier, NULL, threads);
    for (long i = 0; i < threads; i++)
        if (pthread_create(&team[i], NULL, work, (void *)i)) return perror("node"), 1;
    for (long i = 0; i < threads; i++) pthread_join(team[i], NULL);
    return 0;
}
