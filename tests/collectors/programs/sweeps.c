/* Sweeps again and again over its share of an array: argv[1] KiB in argv[2] parts. */
#include <stdlib.h>

__attribute__((noinline)) void sweep(volatile char *data, long bytes) {
    for (long i = 0; i < bytes; i += 64) data[i]++;
}

int main(int argc, char **argv) {
    long bytes = 1024 * atol(argv[1]) / (argc > 2 ? atol(argv[2]) : 1);
    char *data = calloc(bytes, 1);
    for (long done = 0; done < 32 << 20; done += bytes) sweep(data, bytes);
    return 0;
}
