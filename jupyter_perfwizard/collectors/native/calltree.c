/* The nodes of the call tree, shared by all threads and looked up without a lock. */
#include "recorder.h"

#include <pthread.h>

Node nodes[MAX_NODES];
int node_count = 1;

static Table known;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static Key node_key(int parent, int stack, uint64_t identity) {
    return (Key){LOOKUP, 0, parent, stack, (int64_t)identity};
}

int find_node(Thread *thread, int parent, int stack, uint64_t identity) {
    Row *row = table_find(&thread->lookups, node_key(parent, stack, identity));
    return row ? row->node : 0;
}

static const char *copy(const char *text) { return text ? strdup(text) : NULL; }

/* Frames and regions may fill only half of the tree, and then yield their parent. That leaves
 * room for the calls, whose kind decides the category. */
int add_node(Thread *thread, Node node, uint64_t identity) {
    bool is_call = node.kind != FRAME && node.kind != REGION;
    Key key = node_key(node.parent, is_call ? node.stack : 0, identity);
    pthread_mutex_lock(&lock);
    Row *row = table_find(&known, key);
    if (!row && node_count < (is_call ? MAX_NODES : MAX_NODES / 2)) {
        node.name = copy(node.name);
        node.file = copy(node.file);
        nodes[node_count] = node;
        row = table_row(&known, key);
        row->node = node_count++;
    }
    pthread_mutex_unlock(&lock);
    if (!row) return node.parent;
    return table_row(&thread->lookups, key)->node = row->node;
}

int address_node(Thread *thread, int caller, uintptr_t address) {
    int node = find_node(thread, caller, 0, address);
    if (node || !address) return node;
    return add_node(thread, (Node){FRAME, caller, .address = address}, address);
}

int call_node(Thread *thread, NodeKind kind, const char *name, int stack) {
    int region = current_region(thread), node = find_node(thread, region, stack, (uintptr_t)name);
    if (node) return node;
    return add_node(thread, (Node){kind, region, stack, .name = name}, (uintptr_t)name);
}

int region_node(Thread *thread, const char *name, int length, const char *file, int line) {
    uint64_t identity = hash_text(name, (size_t)length);
    int parent = current_region(thread), node = find_node(thread, parent, 0, identity);
    if (node) return node;
    char text[MAX_NAME];
    snprintf(text, sizeof text, "%.*s", length, name);
    int stack = current_stack(thread, CALLER);
    return add_node(thread, (Node){REGION, parent, stack, line, text, file, 0}, identity);
}
