/* A hash table whose rows keep their address. */
#include "recorder.h"

void *allocate(size_t size) {
    void *memory = calloc(1, size ? size : 1);
    if (!memory) {
        fputs("perfwizard: the collector is out of memory\n", stderr);
        abort();
    }
    return memory;
}

uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
    return hash ^ (hash >> 29);
}

uint64_t hash_text(const char *text, size_t length) {
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++) hash = mix(hash, (uint64_t)(unsigned char)text[i] << 16);
    return hash;
}

static Row **bucket_of(const Table *table, Key key) {
    uint64_t hash = mix((uint64_t)key.kind << 32, (uint32_t)key.thread);
    hash = mix(mix(hash, (uint64_t)key.node << 32 | (uint32_t)key.a), (uint64_t)key.b);
    return &table->buckets[(hash >> 8) & (table->capacity - 1)];
}

static void link_row(Table *table, Row *row) {
    Row **bucket = bucket_of(table, row->key);
    row->next = *bucket;
    *bucket = row;
}

static void grow(Table *table) {
    Table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 64;
    table->buckets = allocate(table->capacity * sizeof(Row *));
    for (size_t i = 0; i < old.capacity; i++)
        for (Row *row = old.buckets[i], *next; row; row = next) {
            next = row->next;
            link_row(table, row);
        }
    free(old.buckets);
}

Row *table_find(const Table *table, Key key) {
    if (!table->capacity) return NULL;
    Row *row = *bucket_of(table, key);
    while (row && memcmp(&row->key, &key, sizeof key)) row = row->next;
    return row;
}

Row *table_row(Table *table, Key key) {
    Row *row = table_find(table, key);
    if (row) return row;
    if (table->count++ >= table->capacity) grow(table);
    row = allocate(sizeof *row);
    row->key = key;
    link_row(table, row);
    return row;
}

void table_clear(Table *table) {
    EACH_ROW(row, table) memset(row->value, 0, sizeof row->value);
}
