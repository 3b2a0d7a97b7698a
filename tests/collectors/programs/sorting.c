/* Spends its time in libc. */
#include <stdlib.h>
#include <string.h>

static char words[20000][8];

__attribute__((noinline)) static void sort_often(void) {
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 20000; i++) words[i][0] = (char)('a' + (i * 7 + round) % 26);
        qsort(words, 20000, sizeof *words, (int (*)(const void *, const void *))strcmp);
    }
}

int main(void) {
    sort_often();
    return words[0][0] != 'a';
}
